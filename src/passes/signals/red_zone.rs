//! Keeps a signal handler off the stack frame of the function that it interrupts.
//!
//! An LLVM function that calls nothing does not move `__stack_pointer` for its frame, if the
//! fixed part is at most 128 bytes, and never for `alloca`. Handlers therefore start 128 bytes
//! lower, and a function that reaches further by `alloca` or realignment is made to publish it.

use crate::analysis::stack_effect;
use crate::wasm::{Body, Code, I32, Module, Op};

const RED_ZONE: i32 = 128;
const STACK_ALIGNMENT: i32 = 16;

/// Calls `callee` with the stack pointer below the red zone.
pub fn call_below(code: &mut Code, stack_pointer: Option<u32>, callee: u32) {
    let shift = |by| {
        stack_pointer
            .into_iter()
            .flat_map(move |sp| [Op::GlobalGet(sp), Op::I32Const(by), Op::I32_ADD, Op::GlobalSet(sp)])
    };
    code.extend(shift(-RED_ZONE).chain([Op::call(callee)]).chain(shift(RED_ZONE)));
}

pub fn publish_large_frame(module: &Module, body: &mut Body, sp: u32) {
    let moves_pointer = body.ops().any(|op| op == Op::GlobalSet(sp));
    let publishes_all = moves_pointer && body.ops().any(|op| matches!(op, Op::Call(_)));
    if publishes_all || !body.ops().any(|op| op == Op::GlobalGet(sp)) {
        return;
    }
    let growths = find_growths(module, body, sp);
    // A prologue that moves the pointer covers the first growth, but not an `alloca` after it.
    if growths.len() <= usize::from(moves_pointer) {
        return;
    }
    let mut growths = growths.into_iter().peekable();
    let [entry_value, amount, lowered] = [(); 3].map(|()| body.new_local(I32));
    let mut position = 0;
    body.rewrite(|body, code, op| {
        if growths.next_if_eq(&position).is_none() {
            code.push(op);
        } else {
            code.extend([Op::LocalTee(amount), op, Op::LocalTee(lowered), Op::GlobalGet(sp), Op::I32_LT_U]);
            if op == Op::I32_SUB {
                // Taking away an address gives a distance, not a new frame.
                code.extend([Op::LocalGet(amount), Op::GlobalGet(sp), Op::I32_LT_U, Op::I32_AND]);
            }
            code.extend([Op::If(body.plain_label()), Op::LocalGet(lowered), Op::I32Const(-STACK_ALIGNMENT)]);
            code.extend([Op::I32_AND, Op::GlobalSet(sp), Op::End, Op::LocalGet(lowered)]);
        }
        position += 1;
    });
    body.surround(
        &[Op::GlobalGet(sp), Op::LocalSet(entry_value)],
        &[Op::LocalGet(entry_value), Op::GlobalSet(sp)],
    );
}

#[derive(Clone, Copy, PartialEq)]
enum Value {
    /// The stack pointer as it was on entry.
    EntryPointer,
    /// A bottom of the frame.
    FramePointer,
    Constant(i32),
    Other,
}

/// The positions of the operators that may move the frame's bottom beyond the red zone.
/// One pass in code order is enough: the compiler defines these values before it uses them.
fn find_growths(module: &Module, body: &Body, sp: u32) -> Vec<usize> {
    use Value::{Constant, EntryPointer, FramePointer, Other};
    let mut locals = vec![Other; body.locals.len()];
    let mut stack: Vec<Value> = Vec::new();
    let mut growths = Vec::new();
    for (position, op) in body.ops().enumerate() {
        let (pops, pushes) = stack_effect(module, body, &op, |_| false);
        let operands = stack.split_off(stack.len().saturating_sub(pops));
        let result = match (op, &operands[..]) {
            (Op::GlobalGet(global), _) if global == sp => EntryPointer,
            (Op::I32Const(value), _) => Constant(value),
            (Op::LocalGet(local), _) => locals[local as usize],
            (Op::LocalSet(local) | Op::LocalTee(local), _) => {
                locals[local as usize] = operands.first().copied().unwrap_or(Other);
                locals[local as usize]
            }
            (Op::I32_SUB, [EntryPointer, Constant(0..=RED_ZONE)]) => FramePointer,
            (Op::I32_SUB, [EntryPointer | FramePointer, Constant(0..) | Other])
            | (Op::I32_ADD | Op::I32_AND, [EntryPointer | FramePointer, Constant(..0)]) => {
                growths.push(position);
                FramePointer
            }
            _ => Other,
        };
        match op.opens().is_some() || op.closes() {
            true => stack.clear(),
            false => stack.extend(pushes.iter().map(|_| result)),
        }
    }
    growths
}
