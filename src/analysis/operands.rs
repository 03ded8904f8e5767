//! What each operator takes from the operand stack, and the types that it leaves there.

use crate::wasm::{Body, Callee, I32, Label, Module, Op, ValType};

/// The number of operands of `op`, and the types of its results.
///
/// A construct counts as one operator, from its start to its `end`. `is_loop` tells which
/// labels take parameters rather than results when branched to.
#[inline]
pub fn stack_effect<'r>(
    module: &'r Module,
    body: &'r Body,
    op: &'r Op,
    is_loop: impl Fn(Label) -> bool,
) -> (usize, &'r [ValType]) {
    use std::slice::from_ref;
    let carried = |label: Label| match is_loop(label) {
        true => body.labels[label].params(),
        false => body.labels[label].results(),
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
        &Op::LocalGet(local) => (0, from_ref(&body.locals[local as usize])),
        &Op::LocalTee(local) => (1, from_ref(&body.locals[local as usize])),
        &Op::GlobalGet(global) => (0, from_ref(&module.globals[global as usize].ty.content_type)),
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
        | Op::SignalCheck
        | Op::Nop => (0, &[]),
    }
}
