//! Lets a program see how deep it has recursed.
//!
//! Natively every call takes stack, so a program can guard its depth by the address of a local and
//! `getrlimit`, as PostgreSQL does. Here a function without a frame takes only the engine's stack,
//! which ends in a trap, and a large one takes far more of that than of ours. So in a program that asks for
//! its limits, large functions take more, and so does one on each cycle of direct calls.
//!
//! ```text
//! BODY   becomes   __stack_pointer -= 64;  BODY;  __stack_pointer += 64
//! ```

use super::{BodyPass, Subject};
use crate::analysis::CallGraph;
use crate::error::Result;
use crate::lind;
use crate::wasm::{FunctionId, GlobalId, IdSet, Module, Op};

/// PostgreSQL allows itself 100 KiB, so a cycle must take a fifth of what it takes of the engine's 512 KiB.
const FOR_CYCLE: i32 = 128;
const FOR_LARGE_FUNCTION: i32 = 64;
/// A function of this many operators has about 200 bytes of the engine's stack.
const LARGE_FUNCTION: u32 = 200;

pub struct RecursionFrames {
    stack_pointer: GlobalId,
    large: IdSet<FunctionId>,
    on_cycles: IdSet<FunctionId>,
}

impl RecursionFrames {
    pub fn prepare(module: &Module, graph: &CallGraph, excluded: &IdSet<FunctionId>) -> Option<Self> {
        module.exported_function(lind::START)?;
        ["getrlimit", "getrlimit64"].into_iter().find_map(|name| module.find_function(name))?;
        let mut large =
            graph.functions_where(|node| node.summary.size >= LARGE_FUNCTION && node.summary.makes_calls());
        let (_, mut on_cycles) = graph.postorder();
        large.remove_all(excluded);
        on_cycles.remove_all(excluded);
        Some(Self { stack_pointer: module.find_global(lind::STACK_POINTER)?, large, on_cycles })
    }
}

impl BodyPass for RecursionFrames {
    fn applies_to(&self, function: &Subject) -> bool {
        self.large.contains(function.id) || self.on_cycles.contains(function.id)
    }

    fn run(&self, function: &mut Subject) -> Result<()> {
        let size = if self.on_cycles.contains(function.id) { FOR_CYCLE } else { FOR_LARGE_FUNCTION };
        let pointer = self.stack_pointer;
        let step =
            |amount| [Op::GlobalGet(pointer), Op::I32Const(amount), Op::I32_ADD, Op::GlobalSet(pointer)];
        function.body.surround(&step(-size), &step(size));
        Ok(())
    }
}
