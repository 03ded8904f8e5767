//! Moves operands that lie beneath a site into locals, so that a rewind can branch to the site.
//!
//! ```text
//! i32.load; call $f; i32.add   becomes   i32.load; local.set $t; call $f;
//!                                        local.set $u; local.get $t; local.get $u; i32.add
//! ```
//!
//! Afterwards, for every construct that holds a site: it is a `block`, `loop` or `try_table`, it
//! has no parameters, and the stack is empty where it begins. At a site the stack holds just the
//! call's operands, and those that a rewind must repeat come from locals.

use rustc_hash::FxHashMap;

use super::Asyncify;
use crate::analysis::{Nesting, OperandStack, stack_effect};
use crate::error::{Result, refuse};
use crate::wasm::{BlockType, Body, Callee, Code, IdSet, Instr, Label, Local, Module, Op, ValType};

/// Values deeper than this are not traced back to a local, which bounds the cost of a write.
const TRACED_DEPTH: usize = 8;

/// Returns the labels of the constructs that hold a site.
pub fn normalize(module: &Module, asyncify: &Asyncify, body: &mut Body) -> Result<IdSet<Label>> {
    let holders = find_holders(asyncify, body);
    let input = std::mem::take(&mut body.instrs);
    let mut state = Normalizer {
        loops: IdSet::default(),
        nesting: Nesting::new(body, Kind::Plain),
        stack: OperandStack::new(body),
        code: Code::replacing(&input),
        module,
        body,
        holders,
        parked: 0,
        temporaries: FxHashMap::default(),
    };
    let mut instrs = input.iter();
    while let Some(&Instr { op, origin }) = instrs.next() {
        state.code.origin = origin;
        match op {
            Op::Else => state.begin_else()?,
            Op::End => state.end()?,
            Op::Call(callee) if asyncify.can_suspend(callee) => {
                state.site(callee, asyncify.kept_operands(module, callee))?;
            }
            _ => match op.opens() {
                Some(label) if state.holders.contains(label) => state.begin(op, label)?,
                Some(_) => state.copy_construct(op, &mut instrs)?,
                None => state.plain(op)?,
            },
        }
    }
    state.finish_arm()?;
    state.body.instrs = state.code.instrs;
    Ok(state.holders)
}

fn find_holders(asyncify: &Asyncify, body: &Body) -> IdSet<Label> {
    let mut holders = IdSet::default();
    // For each open construct, whether a site has been seen in it.
    let mut nesting = Nesting::new(body, false);
    for op in body.ops() {
        let closed_holder = nesting.step(op, |_| false).filter(|closed| closed.data);
        if closed_holder.is_some() || asyncify.is_site(op) {
            nesting.innermost_mut().data = true;
            holders.extend(closed_holder.map(|closed| closed.label));
        }
    }
    holders
}

#[derive(Clone, Copy)]
struct Value {
    ty: ValType,
    /// An operator that yields the value again. Every parked value has one.
    source: Option<Op>,
    /// Where in the output `source` put the value on the stack.
    position: usize,
}

impl Value {
    /// One that only the stack holds.
    fn computed(ty: ValType) -> Self {
        Self { ty, source: None, position: 0 }
    }
}

enum Kind {
    Plain,
    /// The first arm of an `if`.
    Then,
    /// A loop with parameters, which now come through locals.
    LoopWithParams {
        head: Label,
        exit: Label,
        locals: Vec<Local>,
    },
}

struct Normalizer<'n, 'a> {
    module: &'n Module<'a>,
    body: &'n mut Body,
    code: Code,
    holders: IdSet<Label>,
    loops: IdSet<Label>,
    nesting: Nesting<Kind>,
    /// The input's operand stack. Its lowest `parked` values are not on the output's.
    stack: OperandStack<Value>,
    parked: usize,
    /// By stack height and type.
    temporaries: FxHashMap<(usize, ValType), Local>,
}

impl Normalizer<'_, '_> {
    #[inline]
    fn plain(&mut self, op: Op) -> Result<()> {
        if let Op::LocalSet(local) | Op::LocalTee(local) = op {
            self.stop_tracing(|traced| traced == local)?;
        }
        // Otherwise the operands are on the stack, and the step takes them.
        if self.parked > 0 || matches!(op, Op::BrIf(_)) || op.opens().is_some() {
            self.unpark_operands(op)?;
        }
        let repeatable = match op {
            Op::I32Const(_) => true,
            Op::LocalGet(_) => self.stack.height() < TRACED_DEPTH,
            _ => false,
        };
        let (source, position) = (repeatable.then_some(op), self.code.instrs.len());
        self.stack.step(self.module, self.body, op, |ty| Value { ty, source, position });
        self.code.push(op);
        Ok(())
    }

    /// Copies a construct that holds no site.
    fn copy_construct(&mut self, start: Op, instrs: &mut std::slice::Iter<Instr>) -> Result<()> {
        self.stop_tracing(|_| true)?;
        self.plain(start)?;
        self.step(Op::End);
        let mut depth = 1;
        let inside = instrs.as_slice().iter().position(|instr| {
            depth += i32::from(instr.op.opens().is_some()) - i32::from(instr.op.closes());
            depth == 0
        });
        let (construct, following) = instrs.as_slice().split_at(inside.expect("it has an `end`") + 1);
        self.code.instrs.extend_from_slice(construct);
        *instrs = following.iter();
        Ok(())
    }

    fn site(&mut self, callee: Callee, kept: usize) -> Result<()> {
        let call = Op::Call(callee);
        if let Callee::Ref { .. } = callee {
            refuse!("it can be suspended in a call through a function reference, which cannot be saved");
        }
        let beneath = self.stack.height() - self.stack.operands(self.module, self.body, call).len();
        let on_stack = &self.stack.values()[self.parked.min(beneath)..beneath];
        if kept <= 1 && self.parked <= beneath && on_stack.iter().all(|value| value.source.is_some()) {
            on_stack.iter().for_each(|value| self.code.instrs[value.position].op = Op::Nop);
            self.parked = beneath;
        } else {
            self.park_all()?;
        }
        self.unpark_operands(call)?;
        let from_local = matches!(
            self.code.instrs.last(),
            Some(Instr { op: Op::LocalGet(_) | Op::LocalTee(_) | Op::I32Const(_), .. })
        );
        if kept == 1 && !from_local {
            let local = self.temporary(self.stack.height() - 1)?;
            self.code.push(Op::LocalTee(local));
        }
        self.code.push(call);
        self.step(call);
        Ok(())
    }

    fn begin(&mut self, op: Op, label: Label) -> Result<()> {
        self.park_all()?;
        // The condition is read at once, so it needs no temporary.
        let condition =
            self.stack.operands(self.module, self.body, op).first().and_then(|value| value.source);
        if condition.is_some() {
            self.stack.values_mut().last_mut().expect("the condition is on the stack").source = None;
        }
        self.stop_tracing(|_| true)?;
        self.step(op);
        self.parked = self.stack.height();
        let ty = self.body.labels[label].clone();
        self.body.labels[label] = BlockType::new(&[], ty.results());
        let kind = match (op, condition) {
            (_, Some(condition)) => {
                let then = self.new_holder(&[]);
                self.code.extend([Op::Block(label), Op::Block(then), condition, Op::I32_EQZ, Op::BrIf(then)]);
                Kind::Then
            }
            (Op::Loop(_), _) if !ty.params().is_empty() => self.begin_loop_with_params(label, &ty)?,
            _ => {
                if let Op::Loop(_) = op {
                    self.loops.insert(label);
                }
                self.code.push(op);
                Kind::Plain
            }
        };
        self.nesting.step(op, |_| kind);
        Ok(())
    }

    /// The loop's label becomes a block, after which the values go to locals and the loop repeats.
    fn begin_loop_with_params(&mut self, label: Label, ty: &BlockType) -> Result<Kind> {
        let locals: Vec<Local> = ty.params().iter().map(|&ty| self.body.new_local(ty)).collect();
        self.unpark(locals.len())?;
        for &local in locals.iter().rev() {
            self.plain(Op::LocalSet(local))?;
        }
        let (exit, head) = (self.new_holder(ty.results()), self.new_holder(ty.results()));
        self.body.labels[label] = BlockType::new(&[], ty.params());
        self.code.extend([Op::Block(exit), Op::Loop(head), Op::Block(label)]);
        for &local in &locals {
            self.plain(Op::LocalGet(local))?;
        }
        Ok(Kind::LoopWithParams { head, exit, locals })
    }

    fn new_holder(&mut self, results: &[ValType]) -> Label {
        let label = self.body.new_label(&[], results);
        self.holders.insert(label);
        label
    }

    fn begin_else(&mut self) -> Result<()> {
        self.finish_arm()?;
        let frame = self.nesting.innermost_mut();
        self.code.push_if_reachable(Op::Br(frame.label));
        self.code.push(Op::End);
        frame.data = Kind::Plain;
        self.step(Op::Else);
        self.parked = self.stack.height();
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        if let Kind::Then = self.nesting.innermost().data {
            self.begin_else()?;
        }
        self.finish_arm()?;
        let closed = self.nesting.close();
        if let Kind::LoopWithParams { head, exit, locals } = closed.data {
            self.code.push_if_reachable(Op::Br(exit));
            self.code.push(Op::End);
            self.code.extend(locals.iter().rev().map(|&local| Op::LocalSet(local)));
            self.code.extend([Op::Br(head), Op::End]);
            // The stack takes the loop's results from its label, which has the parameters by now.
            let results = self.body.labels[exit].clone();
            let block = std::mem::replace(&mut self.body.labels[closed.label], results);
            self.step(Op::End);
            self.body.labels[closed.label] = block;
        } else {
            self.step(Op::End);
        }
        self.code.push(Op::End);
        Ok(())
    }

    /// Leaves the innermost construct's results on the output's stack.
    fn finish_arm(&mut self) -> Result<()> {
        if self.code.falls_through() {
            self.unpark(self.stack.reachable().len())?;
        }
        self.parked = self.stack.nesting().innermost().data.base;
        Ok(())
    }

    /// Moves past an operator whose results cannot be had again.
    fn step(&mut self, op: Op) {
        self.stack.step(self.module, self.body, op, Value::computed);
    }

    /// Includes the values that `op` carries along a branch or into a construct.
    #[inline]
    fn unpark_operands(&mut self, op: Op) -> Result<()> {
        self.unpark(stack_effect(self.module, self.body, &op, |label| self.loops.contains(label)).0)
    }

    /// Makes sure that the top `count` values are really on the stack, and stay there.
    #[inline]
    fn unpark(&mut self, count: usize) -> Result<()> {
        let first = self.stack.height() - count;
        if first < self.parked {
            self.park_all()?;
            self.code.extend(self.stack.values()[first..].iter().filter_map(|value| value.source));
            self.parked = first;
        }
        self.stack.values_mut()[first..].iter_mut().for_each(|value| value.source = None);
        Ok(())
    }

    fn park_all(&mut self) -> Result<()> {
        for height in (self.parked..self.stack.height()).rev() {
            match self.stack.values()[height] {
                Value { source: Some(_), position, .. } => self.code.instrs[position].op = Op::Nop,
                Value { source: None, .. } => self.move_to_temporary(height)?,
            }
        }
        self.parked = self.stack.height();
        Ok(())
    }

    /// Stops values from standing for the locals that `changes` picks.
    #[inline]
    fn stop_tracing(&mut self, changes: impl Fn(Local) -> bool) -> Result<()> {
        for height in 0..self.stack.height().min(TRACED_DEPTH) {
            let Value { source: Some(Op::LocalGet(local)), ty, .. } = self.stack.values()[height] else {
                continue;
            };
            if !changes(local) {
                continue;
            }
            if height >= self.parked {
                self.stack.values_mut()[height].source = None;
            } else if self.temporaries.get(&(height, ty)) != Some(&local) {
                self.code.push(Op::LocalGet(local));
                self.move_to_temporary(height)?;
            }
        }
        Ok(())
    }

    fn move_to_temporary(&mut self, height: usize) -> Result<()> {
        let local = self.temporary(height)?;
        self.code.push(Op::LocalSet(local));
        self.stack.values_mut()[height].source = Some(Op::LocalGet(local));
        Ok(())
    }

    fn temporary(&mut self, height: usize) -> Result<Local> {
        let ty = self.stack.values()[height].ty;
        if ty.as_reference_type().is_some_and(|ty| ty.is_concrete_type_ref() || !ty.is_nullable()) {
            refuse!("a typed reference is on the stack where the function can be suspended");
        }
        Ok(*self.temporaries.entry((height, ty)).or_insert_with(|| self.body.new_local(ty)))
    }
}
