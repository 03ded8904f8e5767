//! Recognises variadic functions that were compiled without our `<stdarg.h>`.
//!
//! `va_start` stores the last parameter in the frame, and `va_arg` steps it on there. At `-O0` that is
//! the very code of `*pointer++`, so this is grounds for refusing a miscast call, but not for adapting it.

use super::OperandStack;
use crate::wasm::{Body, Callee, I32, IdVec, Local, Module, Op};

#[derive(Clone, Copy, PartialEq)]
enum Value {
    Other,
    Constant(i32),
    Global,
    InFrame,
    /// The last parameter.
    List,
    /// That plus the sizes of some arguments.
    Stepped,
    /// That plus anything else, as when a loop has been optimised.
    Indexed,
}

/// What the function does with its last parameter.
#[derive(Default)]
struct Traces {
    /// The offset in the frame at which it is stored.
    slot: Option<u32>,
    is_stepped_in_slot: bool,
    is_read_through: bool,
    is_passed: bool,
    /// To `vfprintf` or the like.
    is_passed_as_list: bool,
    slot_may_be_read: bool,
}

pub fn has_traces_of_va_start(module: &Module, body: &Body, list: Local) -> bool {
    use Value::{Constant, Global, InFrame, Indexed, List, Other, Stepped};
    if !deserves_a_look(module, body, list) {
        return false;
    }
    let mut traces = Traces::default();
    let mut stack = OperandStack::new(body);
    let mut locals = IdVec::filled(Other, body.locals.len());
    locals[list] = List;
    for op in body.ops() {
        let operands = stack.operands(module, body, op);
        let result = match (op, operands) {
            (Op::LocalGet(local), _) => locals[local],
            (Op::LocalSet(local) | Op::LocalTee(local), &[value]) => {
                locals[local] = value;
                value
            }
            (Op::I32Const(value), _) => Constant(value),
            (Op::GlobalGet(_), _) => Global,
            (Op::I32_SUB, [Global, _]) | (Op::I32_ADD | Op::I32_OR | Op::I32_AND, [InFrame, _]) => InFrame,
            // The odd steps round up to an argument's alignment.
            (Op::I32_ADD, [List | Stepped, Constant(4 | 7 | 8 | 15 | 16)])
            | (Op::I32_AND, [Stepped, Constant(-8 | -16)]) => Stepped,
            (
                Op::I32_ADD | Op::I32_SELECT,
                [List | Stepped | Indexed, ..] | [_, List | Stepped | Indexed, ..],
            ) => Indexed,
            (Op::Memory { offset, .. }, &[InFrame, value @ (List | Stepped | Indexed)]) => {
                traces.is_stepped_in_slot |= *traces.slot.get_or_insert(offset) == offset && value == Stepped;
                Other
            }
            (Op::Memory { offset, .. }, [InFrame]) if traces.slot == Some(offset) => {
                traces.slot_may_be_read = true;
                List
            }
            (Op::Memory { .. }, [List | Stepped | Indexed]) => {
                traces.is_read_through = true;
                Other
            }
            (Op::Memory { .. }, [_, InFrame]) => {
                traces.slot_may_be_read = true;
                Other
            }
            (Op::Call(callee) | Op::TailCall(callee), _) => {
                traces.slot_may_be_read |= operands.contains(&InFrame);
                if traces.slot.is_some() && operands.contains(&List) {
                    traces.is_passed = true;
                    traces.is_passed_as_list |= takes_list(module, callee);
                }
                Other
            }
            _ => Other,
        };
        stack.step(module, body, op, |_| result);
    }
    // Optimised code uses the parameter itself, and only `va_start` keeps the store alive.
    let is_slot_dead = traces.slot.is_some() && !traces.slot_may_be_read;
    traces.is_stepped_in_slot && traces.is_read_through
        || traces.is_passed_as_list
        || is_slot_dead && (traces.is_read_through || traces.is_passed)
}

/// Passes over nearly every plain function, in a fraction of the time.
fn deserves_a_look(module: &Module, body: &Body, list: Local) -> bool {
    /// How far apart the operators of one step can lie at `-O0`.
    const STEP: usize = 5;
    let is_store = |op: Op| op.is_like(Op::store(I32, 0));
    let has_frame = body.ops().take(STEP).any(|op| matches!(op, Op::GlobalGet(_)));
    let first_use = || body.ops().position(|op| matches!(op, Op::LocalGet(local) if local == list));
    let Some(first_use) = has_frame.then(first_use).flatten() else { return false };
    let later = &body.instrs[first_use + 1..];
    match later.first().map(|instr| instr.op) {
        Some(spill @ Op::Memory { offset: slot, .. }) if is_store(spill) => {
            (1..later.len()).any(|at| match later[at].op {
                Op::LocalGet(local) => local == list,
                Op::Call(callee) | Op::TailCall(callee) => takes_list(module, callee),
                op @ Op::Memory { offset, .. } if offset == slot && is_store(op) => {
                    later[..at].iter().rev().take(STEP).any(|instr| instr.op == Op::I32_ADD)
                }
                _ => false,
            })
        }
        Some(Op::I32Const(_)) if later.iter().take(STEP).any(|instr| is_store(instr.op)) => true,
        _ => !body.ops().any(|op| matches!(op, Op::Call(_))),
    }
}

fn takes_list(module: &Module, callee: Callee) -> bool {
    let Callee::Direct(callee) = callee else { return false };
    let name = module.symbol(callee).unwrap_or_default();
    let takes_format = |word: &str| word.ends_with("printf") || word.ends_with("scanf") || word == "vsyslog";
    name.contains('v') && name.split('_').any(|word| word.starts_with('v') && takes_format(word))
}
