//! Mends a call of a variadic function that was compiled without its prototype.
//!
//! `open(path, flags, 0644)` then has the very signature of `open`, whose last parameter is the
//! address of its variable arguments. No tool objects, and `open` reads the mode at address 0644.
//!
//! ```text
//! call $open   becomes   store the last operand on the stack;  call $open with that address
//! ```
//!
//! A call is changed only if it is certain to pass no list.

use super::{ROOM_FOR_LIST_OF_ONE, write_list_of_one};
use crate::analysis::{CallGraph, Convention, calls_with_list};
use crate::error::Result;
use crate::lind;
use crate::passes::{BodyPass, Subject};
use crate::wasm::{Body, Callee, FunctionId, FunctionSource, GlobalId, I32, IdSet, Module, Op};

pub struct UnprototypedCalls {
    stack_pointer: GlobalId,
    variadic: IdSet<FunctionId>,
}

impl UnprototypedCalls {
    pub fn prepare(module: &Module, graph: &CallGraph) -> Option<Self> {
        let may_lack_prototype = |&function: &FunctionId| {
            let known = || lind::variadic_in_libc(module.symbol(function)?);
            graph.convention(module, function) == Convention::Variadic
                && known().is_none_or(|known| known.name != lind::VariadicName::Builtin)
        };
        let variadic = module.function_indices().filter(may_lack_prototype).collect();
        Some(Self { stack_pointer: module.find_global(lind::STACK_POINTER)?, variadic })
    }

    /// The positions of the calls that need a list.
    fn find_calls(&self, module: &Module, body: &Body) -> Vec<usize> {
        let is_variadic_call = |&(position, op): &(usize, Op)| match op {
            Op::Call(Callee::Direct(callee)) | Op::TailCall(Callee::Direct(callee)) => {
                // Null is how LLVM passes no arguments, so it is left to the callee's guard.
                let passes_null =
                    body.instrs[..position].last().is_some_and(|last| last.op == Op::I32Const(0));
                self.variadic.contains(callee) && !passes_null
            }
            _ => false,
        };
        let mut calls: Vec<usize> =
            body.ops().enumerate().filter(is_variadic_call).map(|call| call.0).collect();
        let proper = calls_with_list(module, body, self.stack_pointer, &calls);
        calls.retain(|call| proper.binary_search(call).is_err());
        calls
    }
}

impl BodyPass for UnprototypedCalls {
    fn applies_to(&self, function: &Subject) -> bool {
        matches!(function.module.functions[function.id].source, FunctionSource::Input(..))
            && function.summary().callees.iter().any(|&callee| self.variadic.contains(callee))
            && !self.find_calls(function.module, &function.body).is_empty()
    }

    fn run(&self, Subject { module, body, .. }: &mut Subject) -> Result<()> {
        body.demote_tail_calls(
            module,
            |_, _, callee| matches!(callee, Callee::Direct(callee) if self.variadic.contains(callee)),
        );
        let calls = self.find_calls(module, body);
        let argument = body.new_local(I32);
        body.rewrite_at(|_, code, position, op| {
            if calls.binary_search(&position).is_err() {
                return code.push(op);
            }
            code.push(Op::LocalSet(argument));
            write_list_of_one(code, self.stack_pointer, argument);
            code.push(op);
            code.add_to_global(self.stack_pointer, ROOM_FOR_LIST_OF_ONE);
        });
        Ok(())
    }
}
