//! Follows values from the operators that make them, through locals, the operand stack and the
//! slots of the stack frame, to the operators that use them.
//!
//! It goes by control flow, so it does not matter how the compiler laid the code out or which
//! variables share a local. The function must have no legacy exceptions.

use std::collections::BTreeMap;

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
            body,
            graph: &graph,
            evaluate,
            values: Self {
                results: vec![None; body.instrs.len()],
                sources: Sources::find(module, body),
                locals_after: BTreeMap::new(),
            },
            live: live_after_blocks(body, &graph),
            on_entry: IdVec::filled(None, graph.last.len()),
            locals: BTreeMap::new(),
            slots: BTreeMap::new(),
            has_changed: true,
        };
        tracer.on_entry[Block::ENTRY] = Some(BTreeMap::new());
        // The edges of the graph carry locals only, so operands and slots may take another round.
        let mut worklist = Worklist::new(Direction::Forward);
        while std::mem::take(&mut tracer.has_changed) {
            graph.last.ids().for_each(|block| worklist.add(block));
            worklist.solve(&graph, &mut tracer);
        }
        tracer.values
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

/// A local that is missing has the default fact.
type Locals<F> = BTreeMap<Local, F>;

struct Tracer<'t, F, Evaluate> {
    body: &'t Body,
    graph: &'t FlowGraph,
    evaluate: Evaluate,
    values: Values<F>,
    live: IdVec<Block, LocalSet>,
    /// `None` until control is known to reach the block.
    on_entry: IdVec<Block, Option<Locals<F>>>,
    /// Those of the block being visited.
    locals: Locals<F>,
    /// What has been stored at each constant offset from any address.
    slots: BTreeMap<u32, F>,
    has_changed: bool,
}

impl<F: Fact, Evaluate: Fn(usize, Op, &[F]) -> F> Tracer<'_, F, Evaluate> {
    fn run(&mut self, position: usize, operands: &[F]) -> F {
        match self.body.instrs[position].op {
            Op::LocalGet(local) => self.locals.get(&local).copied().unwrap_or_default(),
            Op::LocalSet(local) | Op::LocalTee(local) => {
                self.locals.insert(local, operands[0]);
                operands[0]
            }
            Op::End => operands.iter().copied().reduce(F::join).unwrap_or_default(),
            Op::I32_SELECT => operands[0].join(operands[1]),
            op @ Op::Memory { offset, .. } if op.is_like(Op::load(I32, offset)) => {
                self.slots.get(&offset).copied().unwrap_or_default()
            }
            op @ Op::Memory { offset, .. } if op.is_like(Op::store(I32, offset)) => {
                let slot = self.slots.entry(offset).or_default();
                let joined = slot.join(operands[1].through_memory());
                self.has_changed |= std::mem::replace(slot, joined) != joined;
                F::default()
            }
            op => (self.evaluate)(position, op, operands),
        }
    }
}

impl<F: Fact, Evaluate: Fn(usize, Op, &[F]) -> F> Problem for Tracer<'_, F, Evaluate> {
    fn visit(&mut self, block: Block) {
        let Some(on_entry) = &self.on_entry[block] else { return };
        self.locals.clone_from(on_entry);
        let mut operands = Vec::new();
        for position in self.graph.positions(block) {
            operands.clear();
            operands.extend(self.values.operands(position));
            let new = self.run(position, &operands);
            let result = &mut self.values.results[position];
            let joined = result.map_or(new, |old| old.join(new));
            self.has_changed |= result.replace(joined).is_some_and(|old| old != joined);
        }
        self.locals.retain(|&local, fact| self.live[block].contains(local) && *fact != F::default());
        self.values.locals_after.insert(self.graph.last[block] as usize, self.locals.clone());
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
