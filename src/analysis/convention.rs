//! What a function's WebAssembly signature hides about the way to call it.

use super::OperandStack;
use super::variadic_traces::has_traces_of_va_start;
use crate::lind::{self, shim};
use crate::wasm::{Body, FunctionId, I32, Instr, Local, Module, Op};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Convention {
    #[default]
    Plain,
    /// The last parameter points to the variable arguments, which lie in memory.
    Variadic,
    /// It lacks the mark, but its code or its name is like that of a variadic function.
    MayBeVariadic,
    /// The first parameter may be where a structure is returned. It certainly takes all of its
    /// parameters, so a call with one less is wrong either way.
    MayReturnStructure,
}

impl Convention {
    /// What a variadic function has in its code.
    pub const MARK: [Op; 2] = [Op::I32Const(shim::VA_START_MARK), Op::DROP];

    /// What the code shows.
    pub fn of(module: &Module, body: &Body) -> Self {
        let as_pointer = |param: Option<Local>| param.filter(|&param| body.locals[param] == I32);
        let (first, last) = (as_pointer(body.params().next()), as_pointer(body.params().last()));
        let is_mark = |pair: &[Instr]| {
            matches!(pair[0].op, Op::I32Const(shim::VA_START_MARK)) && pair[1].op == Op::DROP
        };
        let has_mark = || body.instrs.windows(2).any(is_mark);
        if last.is_some() && has_mark() {
            Self::Variadic
        } else if last.is_some_and(|list| has_traces_of_va_start(module, body, list)) {
            Self::MayBeVariadic
        } else if first.is_some() && body.results().is_empty() && fills_first_param(module, body) {
            Self::MayReturnStructure
        } else {
            Self::Plain
        }
    }

    /// What the name shows, since the C library is built without the mark.
    pub fn or_by_name(self, module: &Module, function: FunctionId) -> Self {
        let Some(symbol) = module.symbol(function) else { return self };
        let params = module.function_type(function).params();
        let Some(known) = lind::variadic_in_libc(symbol).filter(|known| params == vec![I32; known.fixed + 1])
        else {
            return self;
        };
        // A program may have an `open` of its own, but none with a reserved name.
        let is_from_library = symbol.starts_with("__") || module.function_import(function).is_some();
        if self != Self::Variadic && (is_from_library || self == Self::MayBeVariadic) {
            Self::of_library_function(known)
        } else {
            self
        }
    }

    /// For a function of another module that has the name of `known`.
    pub fn of_library_function(known: lind::Variadic) -> Self {
        if known.name == lind::VariadicName::Common { Self::MayBeVariadic } else { Self::Variadic }
    }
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
