//! Mends the miscast calls of a variadic function that its callers cannot.
//!
//! One in another module knows nothing of its callee. Its call traps, unless it has one `i32` in the
//! place of the list. And null may be the argument zero as well as no list at all. A real list is
//! aligned and lies in the caller's frame, so the function begins with:
//!
//! ```text
//! if list is not aligned, or is below __stack_pointer:  store it on the stack;  list = that address
//! ```

use super::write_list_of_one;
use crate::analysis::{CallGraph, Convention, STACK_ALIGNMENT};
use crate::error::Result;
use crate::lind;
use crate::passes::{BodyPass, Subject};
use crate::wasm::{Code, FunctionId, FunctionSource, GlobalId, I32, IdSet, Local, Module, Op};

pub struct ListGuards {
    stack_pointer: GlobalId,
    guarded: IdSet<FunctionId>,
}

impl ListGuards {
    pub fn prepare(module: &Module, graph: &CallGraph) -> Option<Self> {
        let needs_guard = |&function: &FunctionId| {
            matches!(module.functions[function].source, FunctionSource::Input(..))
                && graph.convention(module, function) == Convention::Variadic
        };
        let guarded = module.function_indices().filter(needs_guard).collect();
        Some(Self { stack_pointer: module.find_global(lind::STACK_POINTER)?, guarded })
    }
}

impl BodyPass for ListGuards {
    fn applies_to(&self, function: &Subject) -> bool {
        self.guarded.contains(function.id)
    }

    fn run(&self, Subject { module, body, .. }: &mut Subject) -> Result<()> {
        // The callee of a tail call may get the list, as `vfprintf` does.
        body.demote_tail_calls(module, |_, _, _| true);
        let (list, on_entry) = (Local(body.param_count as u32 - 1), body.new_local(I32));
        let mut guard = Code::default();
        guard.extend([
            Op::LocalGet(list),
            Op::GlobalGet(self.stack_pointer),
            Op::LocalTee(on_entry),
            Op::I32_LT_U,
        ]);
        guard.extend([Op::LocalGet(list), Op::LocalGet(on_entry), Op::I32_SUB]);
        guard.extend([Op::I32Const(STACK_ALIGNMENT - 1), Op::I32_AND, Op::I32_OR]);
        guard.begin_if(body);
        write_list_of_one(&mut guard, self.stack_pointer, list);
        guard.extend([Op::LocalSet(list), Op::End]);
        let guard: Vec<Op> = guard.instrs.iter().map(|instr| instr.op).collect();
        body.surround(&guard, &[Op::LocalGet(on_entry), Op::GlobalSet(self.stack_pointer)]);
        Ok(())
    }
}
