//! Keeps a signal handler off the stack frame of the function that it interrupts.
//!
//! An LLVM function that calls nothing does not move `__stack_pointer` for its frame, if the fixed
//! part is at most 128 bytes, and never for `alloca` or a variable-length array. Handlers start
//! 128 bytes lower, and a function that may reach further is made to publish how far:
//!
//! ```text
//! bottom - size   becomes   new = bottom - size;  if it is a new bottom: __stack_pointer = new
//! ```
//!
//! The code does not tell a bottom from a pointer to the lowest variable, so the test at run time
//! lets only those results pass that an allocation could have.

use super::{BodyPass, Subject};
use crate::analysis::{CallGraph, Node, STACK_ALIGNMENT, lowers_bottom, trace_frame};
use crate::error::{Result, refuse};
use crate::lind::{self, RED_ZONE};
use crate::wasm::{Body, Code, FunctionId, GlobalId, I32, IdSet, Local, Module, Op};

pub struct LeafFrames {
    stack_pointer: GlobalId,
    /// The functions that a handler may interrupt once they have a frame.
    interrupted: IdSet<FunctionId>,
}

impl LeafFrames {
    pub fn prepare(module: &Module, graph: &CallGraph, excluded: &IdSet<FunctionId>) -> Option<Self> {
        let mut interrupted = graph.functions_where(Node::has_unbounded_loop);
        interrupted.remove_all(excluded);
        Some(Self { stack_pointer: module.find_global(lind::STACK_POINTER)?, interrupted })
    }

    /// The positions of the operators that may move the bottom into a handler's way.
    fn find_growths(&self, module: &Module, body: &Body) -> Vec<usize> {
        let addresses = trace_frame(module, body, self.stack_pointer);
        let operators = || body.ops().enumerate();
        let fixed_frame = operators()
            .filter(|&(_, op)| op == Op::GlobalSet(self.stack_pointer))
            .filter_map(|(position, _)| addresses.operands(position).next()?.offset())
            .fold(0, i32::min);
        let is_growth = |&(position, op): &(usize, Op)| {
            let result = addresses.result(position);
            let is_covered =
                result.offset().is_some_and(|offset| offset >= fixed_frame.saturating_sub(RED_ZONE));
            lowers_bottom(op, result) && !is_covered
        };
        operators().filter(is_growth).map(|(position, _)| position).collect()
    }

    /// Writes `op`, and publishes its result if that is a new bottom.
    fn write_growth(
        &self,
        body: &mut Body,
        code: &mut Code,
        op: Op,
        [on_entry, old, amount, new]: [Local; 4],
    ) {
        let published = Op::GlobalGet(self.stack_pointer);
        code.extend([Op::LocalSet(amount), Op::LocalTee(old), Op::LocalGet(amount), op]);
        code.extend([Op::LocalTee(new), published, Op::I32_LT_U]);
        code.begin_if(body);
        // A bottom is aligned, and is worked out from one within the frame.
        code.extend([Op::LocalGet(new), Op::I32Const(STACK_ALIGNMENT - 1), Op::I32_AND, Op::I32_EQZ]);
        code.extend([Op::LocalGet(on_entry), Op::LocalGet(old), Op::I32_GE_U, Op::I32_AND]);
        code.extend([
            Op::LocalGet(old),
            Op::I32Const(RED_ZONE),
            Op::I32_ADD,
            published,
            Op::I32_GE_U,
            Op::I32_AND,
        ]);
        if op == Op::I32_SUB {
            // Taking away an address in the frame gives a distance.
            code.extend([
                Op::LocalGet(amount),
                Op::I32Const(RED_ZONE),
                Op::I32_ADD,
                published,
                Op::I32_LT_U,
                Op::I32_AND,
            ]);
        }
        code.begin_if(body);
        code.extend([
            Op::LocalGet(new),
            Op::GlobalSet(self.stack_pointer),
            Op::End,
            Op::End,
            Op::LocalGet(new),
        ]);
    }
}

impl BodyPass for LeafFrames {
    fn applies_to(&self, function: &Subject) -> bool {
        let has = |wanted: Op| function.body.ops().any(|op| op == wanted);
        let publishes_all = || function.summary().makes_calls() && has(Op::GlobalSet(self.stack_pointer));
        self.interrupted.contains(function.id) && !publishes_all() && has(Op::GlobalGet(self.stack_pointer))
    }

    fn run(&self, function: &mut Subject) -> Result<()> {
        if function.summary().has_legacy_try {
            refuse!(
                "its stack frame cannot be kept from signal handlers until its exceptions are translated"
            );
        }
        let Subject { module, body, .. } = function;
        let growths = self.find_growths(module, body);
        if growths.is_empty() {
            return Ok(());
        }
        let locals @ [on_entry, ..] = [(); 4].map(|()| body.new_local(I32));
        body.rewrite_at(|body, code, position, op| {
            if growths.binary_search(&position).is_ok() {
                self.write_growth(body, code, op, locals);
            } else {
                code.push(op);
            }
        });
        body.surround(
            &[Op::GlobalGet(self.stack_pointer), Op::LocalSet(on_entry)],
            &[Op::LocalGet(on_entry), Op::GlobalSet(self.stack_pointer)],
        );
        Ok(())
    }
}
