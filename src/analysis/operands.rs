//! The operand stack: what each operator takes from it and leaves there, and a model to walk with.

use super::Nesting;
use crate::wasm::{Body, Callee, I32, Label, Module, Op, ValType};

/// The number of operands of `op`, and the types of its results.
///
/// A construct counts as one operator, from its start to its `end`. `is_loop` tells which
/// labels take parameters rather than results when branched to.
#[inline(always)]
pub fn stack_effect<'r>(
    module: &'r Module,
    body: &'r Body,
    op: &'r Op,
    is_loop: impl Fn(Label) -> bool,
) -> (usize, &'r [ValType]) {
    use std::slice::from_ref;
    let carried = |label: Label| {
        if is_loop(label) { body.labels[label].params() } else { body.labels[label].results() }
    };
    let operands = |callee| {
        module.callee_type(callee).params().len() + usize::from(!matches!(callee, Callee::Direct(_)))
    };
    match op {
        Op::Simple { effect, .. }
        | Op::Indexed { effect, .. }
        | Op::Memory { effect, .. }
        | Op::Atomic { effect, .. }
        | Op::Verbatim { effect, .. } => (effect.pops.into(), effect.push.as_slice()),
        &Op::LocalGet(local) => (0, from_ref(&body.locals[local])),
        &Op::LocalTee(local) => (1, from_ref(&body.locals[local])),
        &Op::GlobalGet(global) => (0, from_ref(&module.globals[global].ty.content_type)),
        Op::LocalSet(_) | Op::GlobalSet(_) | Op::ThrowRef => (1, &[]),
        Op::MemoryInit(_) | Op::MemoryCopy | Op::MemoryFill => (3, &[]),
        Op::I32Const(_) => (0, &[I32]),
        Op::Zero(ty) => (0, from_ref(ty)),
        Op::RefFunc(_) => (0, &[ValType::FUNCREF]),
        &Op::Call(callee) => (operands(callee), module.callee_type(callee).results()),
        &Op::TailCall(callee) => (operands(callee), &[]),
        &Op::Throw(tag) => (module.payload(tag).len(), &[]),
        Op::Return => (body.results().len(), &[]),
        &Op::Br(label) => (carried(label).len(), &[]),
        &Op::BrIf(label) => (carried(label).len() + 1, carried(label)),
        Op::BrTable(_) => (carried(body.branch_targets(op)[0]).len() + 1, &[]),
        &(Op::Block(label) | Op::Loop(label) | Op::Try(label) | Op::TryTable(label, _)) => {
            (body.labels[label].params().len(), body.labels[label].results())
        }
        &Op::If(label) => (body.labels[label].params().len() + 1, body.labels[label].results()),
        Op::Else
        | Op::End
        | Op::Catch(_)
        | Op::CatchAll
        | Op::Delegate(_)
        | Op::Rethrow(_)
        | Op::Unreachable
        | Op::SignalCheck(_)
        | Op::Nop => (0, &[]),
    }
}

/// The operand stack during a walk in code order, with a `V` in place of each value.
///
/// A walk may begin at any construct that takes no values from outside the walk.
pub struct OperandStack<V> {
    values: Vec<V>,
    nesting: Nesting<Frame<V>>,
}

pub struct Frame<V> {
    /// The height of the stack beneath the construct.
    pub base: usize,
    /// The parameters of an `if`, which its second arm gets too.
    params: Vec<V>,
}

impl<V: Clone> OperandStack<V> {
    pub fn new(body: &Body) -> Self {
        Self { values: Vec::new(), nesting: Nesting::new(body, Frame { base: 0, params: Vec::new() }) }
    }

    pub fn height(&self) -> usize {
        self.values.len()
    }

    /// All values, the lowest first.
    pub fn values(&self) -> &[V] {
        &self.values
    }

    pub fn values_mut(&mut self) -> &mut [V] {
        &mut self.values
    }

    pub fn nesting(&self) -> &Nesting<Frame<V>> {
        &self.nesting
    }

    /// The values that the innermost construct can reach.
    pub fn reachable(&self) -> &[V] {
        &self.values[self.nesting.innermost().data.base..]
    }

    /// The values that `op`, the next operator, works on. Those that a branch only carries do not count.
    #[inline]
    pub fn operands(&self, module: &Module, body: &Body, op: Op) -> &[V] {
        &self.values[self.values.len() - own_effect(module, body, &op).0..]
    }

    /// Moves past `op`. `new_value` makes each value that it leaves, a construct's results included.
    #[inline(always)]
    pub fn step(&mut self, module: &Module, body: &Body, op: Op, new_value: impl Fn(ValType) -> V) {
        if op.ends_arm() {
            return self.end_arm(module, body, op, new_value);
        }
        let (pops, pushes) = own_effect(module, body, &op);
        self.values.truncate(self.values.len() - pops);
        for &ty in pushes {
            self.values.push(new_value(ty));
        }
        if let Some(label) = op.opens() {
            let base = self.values.len() - body.labels[label].params().len();
            let params = if let Op::If(_) = op { self.values[base..].to_vec() } else { Vec::new() };
            self.nesting.step(op, |_| Frame { base, params });
        }
    }

    fn end_arm(&mut self, module: &Module, body: &Body, op: Op, new_value: impl Fn(ValType) -> V) {
        let frame = &mut self.nesting.innermost_mut().data;
        self.values.truncate(frame.base);
        let types = match op {
            Op::Else => return self.values.append(&mut frame.params),
            Op::Catch(tag) => module.payload(tag),
            Op::CatchAll => &[],
            _ => body.labels[self.nesting.close().label].results(),
        };
        self.values.extend(types.iter().copied().map(new_value));
    }
}

/// Like [`stack_effect`], but without the values that only pass into a construct or along a branch.
#[inline(always)]
fn own_effect<'r>(module: &'r Module, body: &'r Body, op: &'r Op) -> (usize, &'r [ValType]) {
    match op {
        Op::If(_) | Op::BrIf(_) | Op::BrTable(_) => (1, &[]),
        Op::Block(_) | Op::Loop(_) | Op::Try(_) | Op::TryTable(..) | Op::Br(_) => (0, &[]),
        _ => stack_effect(module, body, op, |_| false),
    }
}
