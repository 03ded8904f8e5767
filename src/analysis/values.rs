//! Follows values from the operators that make them, through locals, the operand stack and the
//! slots of the stack frame, to the operators that use them.
//!
//! A *trace* goes by control flow, so it does not matter which variables share a local. A *sketch* has
//! one fact for each local. It is far cheaper, and as sharp where each local is set once, as at `-O0`.
//! The function must have no legacy exceptions.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::dataflow::{Direction, Problem, Worklist};
use super::flow::{Block, FlowGraph};
use super::{Liveness, LocalSet, OperandStack};
use crate::wasm::{Body, I32, IdVec, Label, Local, Module, Op};

/// What an analysis knows about a value. The default is for the values that it has no interest in.
pub trait Fact: Copy + Default + PartialEq {
    /// What holds for a value that may be either. Joining must come to rest after a few steps.
    fn join(self, other: Self) -> Self;

    /// What holds for the value once it has been stored and loaded again. Memory is told apart by
    /// the constant offset of an access alone, so it may well be another value.
    fn through_memory(self) -> Self;
}

/// "The value may be one of those that we follow."
impl Fact for bool {
    fn join(self, other: Self) -> Self {
        self || other
    }

    fn through_memory(self) -> Self {
        self
    }
}

/// A fact about the result of each operator.
pub struct Values<F> {
    /// By position. `None` where control never arrives.
    results: Vec<Option<F>>,
    sources: Sources,
    /// By the position of a block's last operator.
    locals_after: BTreeMap<usize, Locals<F>>,
}

impl<F: Fact> Values<F> {
    /// `evaluate` gets the position, the operator and its operands, for each that computes a value.
    pub fn trace(module: &Module, body: &Body, evaluate: impl Fn(usize, Op, &[F]) -> F) -> Self {
        let graph = FlowGraph::new(body);
        let mut tracer = Tracer {
            evaluator: Evaluator::new(module, body, evaluate),
            graph: &graph,
            live: live_after_blocks(body, &graph),
            on_entry: IdVec::filled(None, graph.last.len()),
            locals: BTreeMap::new(),
        };
        tracer.on_entry[Block::ENTRY] = Some(BTreeMap::new());
        // The edges of the graph carry locals only, so operands and slots may take another round.
        let mut worklist = Worklist::new(Direction::Forward);
        while std::mem::take(&mut tracer.evaluator.has_changed) {
            graph.last.ids().for_each(|block| worklist.add(block));
            worklist.solve(&graph, &mut tracer);
        }
        tracer.evaluator.values
    }

    /// Like [`Self::trace`], but all code counts as reached, and there are no [`Self::locals_after`].
    pub fn sketch(module: &Module, body: &Body, evaluate: impl Fn(usize, Op, &[F]) -> F) -> Self {
        let mut evaluator = Evaluator::new(module, body, evaluate);
        let mut locals = IdVec::filled(Cell::default(), body.locals.len());
        body.params().for_each(|param| locals[param].fact = Some(F::default()));
        while std::mem::take(&mut evaluator.has_changed) {
            evaluator.run(0..body.instrs.len(), &mut locals);
        }
        evaluator.values
    }

    pub fn result(&self, position: usize) -> F {
        self.results[position].unwrap_or_default()
    }

    /// The facts about the operands of the operator at `position`.
    pub fn operands(&self, position: usize) -> impl DoubleEndedIterator<Item = F> {
        self.sources.of(position).iter().map(|&source| self.result(source as usize))
    }

    pub fn is_reached(&self, position: usize) -> bool {
        self.results[position].is_some()
    }

    /// The live locals that have a fact other than the default, after the call at `position`.
    pub fn locals_after(&self, position: usize) -> impl Iterator<Item = (Local, F)> {
        self.locals_after.get(&position).into_iter().flatten().map(|(&local, &fact)| (local, fact))
    }
}

/// For each operator, the positions of those that made its operands. The result of a construct is
/// made by its `end`, whose operands are all the values that can arrive there last on the stack.
struct Sources {
    starts: Vec<u32>,
    positions: Vec<u32>,
}

impl Sources {
    fn find(module: &Module, body: &Body) -> Self {
        let mut sources = Self { starts: vec![0], positions: Vec::new() };
        let mut stack = OperandStack::new(body);
        let mut arriving: IdVec<Label, Vec<u32>> = IdVec::filled(Vec::new(), body.labels.len());
        let mut falls_through = true;
        for (position, op) in (0..).zip(body.ops()) {
            let operands = stack.operands(module, body, op);
            let innermost = [stack.nesting().innermost().label];
            let left = if op.ends_arm() && falls_through { &innermost } else { body.branch_targets(&op) };
            for &label in left.iter().filter(|&&label| !body.labels[label].results().is_empty()) {
                arriving[label].extend(stack.reachable().iter().rev().nth(operands.len()));
            }
            sources.positions.extend(if op.closes() { &arriving[innermost[0]] } else { operands });
            sources.starts.push(sources.positions.len() as u32);
            stack.step(module, body, op, |_| position);
            falls_through = !op.diverges();
        }
        sources
    }

    fn of(&self, position: usize) -> &[u32] {
        &self.positions[self.starts[position] as usize..self.starts[position + 1] as usize]
    }
}

/// The locals that are live after each block. At `-O0` they are a small part of all.
fn live_after_blocks(body: &Body, graph: &FlowGraph) -> IdVec<Block, LocalSet> {
    let mut liveness = Liveness::new(body, |_| true);
    let live_after = |&last: &u32| {
        let ends_function = last as usize == body.instrs.len();
        if ends_function { LocalSet::default() } else { liveness.take_after(last as usize) }
    };
    graph.last.iter().map(live_after).collect()
}

/// Where the facts about locals are kept.
trait Store<F> {
    fn read(&mut self, local: Local) -> F;

    /// Returns whether this makes an earlier `read` wrong.
    fn write(&mut self, local: Local, fact: F) -> bool;
}

/// The locals at one point. One that is missing has the default fact.
type Locals<F> = BTreeMap<Local, F>;

impl<F: Fact> Store<F> for Locals<F> {
    fn read(&mut self, local: Local) -> F {
        self.get(&local).copied().unwrap_or_default()
    }

    fn write(&mut self, local: Local, fact: F) -> bool {
        self.insert(local, fact);
        false
    }
}

/// What holds for all that is ever put in one place.
#[derive(Clone, Copy, Default)]
struct Cell<F> {
    fact: Option<F>,
    is_read: bool,
}

impl<F: Fact> Cell<F> {
    fn read(&mut self) -> F {
        self.is_read = true;
        *self.fact.get_or_insert_default()
    }

    /// Returns whether this makes an earlier `read` wrong.
    fn write(&mut self, fact: F) -> bool {
        let joined = self.fact.map_or(fact, |old| old.join(fact));
        self.fact.replace(joined) != Some(joined) && self.is_read
    }
}

impl<F: Fact> Store<F> for IdVec<Local, Cell<F>> {
    fn read(&mut self, local: Local) -> F {
        self[local].read()
    }

    fn write(&mut self, local: Local, fact: F) -> bool {
        self[local].write(fact)
    }
}

/// Works out the results of operators.
struct Evaluator<'e, F, Evaluate> {
    body: &'e Body,
    evaluate: Evaluate,
    values: Values<F>,
    /// What has been stored at each constant offset from any address.
    slots: FxHashMap<u32, Cell<F>>,
    has_changed: bool,
}

impl<'e, F: Fact, Evaluate: Fn(usize, Op, &[F]) -> F> Evaluator<'e, F, Evaluate> {
    fn new(module: &Module, body: &'e Body, evaluate: Evaluate) -> Self {
        let values = Values {
            results: vec![None; body.instrs.len()],
            sources: Sources::find(module, body),
            locals_after: BTreeMap::new(),
        };
        Self { body, evaluate, values, slots: FxHashMap::default(), has_changed: true }
    }

    fn run(&mut self, positions: Range<usize>, locals: &mut impl Store<F>) {
        let mut operands = Vec::new();
        for position in positions {
            operands.clear();
            operands.extend(self.values.operands(position));
            let new = self.result(position, &operands, locals);
            let result = &mut self.values.results[position];
            let joined = result.map_or(new, |old| old.join(new));
            self.has_changed |= result.replace(joined).is_some_and(|old| old != joined);
        }
    }

    #[inline]
    fn result(&mut self, position: usize, operands: &[F], locals: &mut impl Store<F>) -> F {
        match self.body.instrs[position].op {
            Op::LocalGet(local) => locals.read(local),
            Op::LocalSet(local) | Op::LocalTee(local) => {
                self.has_changed |= locals.write(local, operands[0]);
                operands[0]
            }
            Op::End => operands.iter().copied().reduce(F::join).unwrap_or_default(),
            Op::I32_SELECT => operands[0].join(operands[1]),
            op @ Op::Memory { offset, .. } if op.is_like(Op::load(I32, offset)) => {
                self.slots.entry(offset).or_default().read()
            }
            op @ Op::Memory { offset, .. } if op.is_like(Op::store(I32, offset)) => {
                self.has_changed |= self.slots.entry(offset).or_default().write(operands[1].through_memory());
                F::default()
            }
            op => (self.evaluate)(position, op, operands),
        }
    }
}

struct Tracer<'t, F, Evaluate> {
    evaluator: Evaluator<'t, F, Evaluate>,
    graph: &'t FlowGraph,
    live: IdVec<Block, LocalSet>,
    /// `None` until control is known to reach the block.
    on_entry: IdVec<Block, Option<Locals<F>>>,
    /// Those of the block being visited.
    locals: Locals<F>,
}

impl<F: Fact, Evaluate: Fn(usize, Op, &[F]) -> F> Problem for Tracer<'_, F, Evaluate> {
    fn visit(&mut self, block: Block) {
        let Some(on_entry) = &self.on_entry[block] else { return };
        self.locals.clone_from(on_entry);
        self.evaluator.run(self.graph.positions(block), &mut self.locals);
        self.locals.retain(|&local, fact| self.live[block].contains(local) && *fact != F::default());
        self.evaluator.values.locals_after.insert(self.graph.last[block] as usize, self.locals.clone());
    }

    fn flow(&mut self, from: Block, to: Block) -> bool {
        if self.on_entry[from].is_none() {
            return false;
        }
        let Some(known) = &mut self.on_entry[to] else {
            self.on_entry[to] = Some(self.locals.clone());
            return true;
        };
        for &local in self.locals.keys() {
            known.entry(local).or_default();
        }
        let mut has_grown = false;
        for (local, fact) in known {
            let joined = fact.join(self.locals.get(local).copied().unwrap_or_default());
            has_grown |= std::mem::replace(fact, joined) != joined;
        }
        has_grown
    }
}
