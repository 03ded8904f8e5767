//! What a function's WebAssembly signature hides about the way to call it.

use super::OperandStack;
use crate::lind::{self, shim};
use crate::wasm::{Body, FunctionId, I32, Instr, Local, Module, Op};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Convention {
    #[default]
    Plain,
    /// The last parameter points to the variable arguments, which lie in memory.
    Variadic,
    /// The first parameter may be where a structure is returned. It certainly takes all of its
    /// parameters, so a call with one less is wrong either way.
    MayReturnStructure,
}

impl Convention {
    /// What the code shows.
    pub fn of(module: &Module, body: &Body) -> Self {
        let takes = |param: Option<Local>| param.is_some_and(|param| body.locals[param] == I32);
        let is_mark = |pair: &[_]| matches!(pair, [first, second] if is_va_start_mark(first, second));
        if takes(body.params().last()) && body.instrs.windows(2).any(is_mark) {
            Self::Variadic
        } else if takes(body.params().next()) && body.results().is_empty() && fills_first_param(module, body)
        {
            Self::MayReturnStructure
        } else {
            Self::Plain
        }
    }

    /// What the name shows, since the C library is built without the mark.
    pub fn or_by_name(self, module: &Module, function: FunctionId) -> Self {
        let params = module.function_type(function).params();
        let known = module.symbol(function).and_then(lind::variadic_in_libc);
        if known.is_some_and(|known| params == vec![I32; known.fixed + 1]) { Self::Variadic } else { self }
    }
}

fn is_va_start_mark(first: &Instr, second: &Instr) -> bool {
    matches!(first.op, Op::I32Const(shim::VA_START_MARK)) && second.op == Op::DROP
}

/// Whether the function writes through its first parameter before it reads through it, and reads
/// its last. Even at `-O0` LLVM leaves the address of a result in its local, unlike an argument.
fn fills_first_param(module: &Module, body: &Body) -> bool {
    const FIRST: Local = Local(0);
    let mut stack = OperandStack::new(body);
    for op in body.ops() {
        if let Op::Memory { .. } | Op::MemoryCopy | Op::MemoryFill = op
            && stack.operands(module, body, op)[0]
        {
            let last = body.params().last().map(Op::LocalGet);
            return !op.is_load() && body.ops().any(|op| Some(op) == last);
        }
        if let Op::LocalSet(FIRST) | Op::LocalTee(FIRST) = op {
            break;
        }
        stack.step(module, body, op, |_| matches!(op, Op::LocalGet(FIRST)));
    }
    false
}
