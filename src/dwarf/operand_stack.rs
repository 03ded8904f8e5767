//! Finds where the passes changed the operand stack, on which DWARF places some variables.
//!
//! Passes take values off the stack but never swap them, so equal heights mean equal stacks.

use crate::analysis::OperandStack;
use crate::wasm::{Body, Instr, Module};

/// The origin of each input operator that meets operands, and how many it meets.
pub struct StackHeights(Vec<(u32, u32)>);

impl StackHeights {
    pub fn before_passes(module: &Module, body: &Body) -> Self {
        let mut heights = Vec::with_capacity(body.instrs.len());
        let mut stack = OperandStack::new(body);
        for instr in &body.instrs {
            if stack.height() > 0 {
                heights.push((instr.origin, stack.height() as u32));
            }
            stack.step(module, body, instr.op, |_| ());
        }
        Self(heights)
    }

    /// The origins at which the stack is different now, or has added code working on it.
    pub fn changes(self, module: &Module, body: &Body) -> Vec<u32> {
        let mut changes = Vec::new();
        let mut before = &self.0[..];
        let mut stack = OperandStack::new(body);
        for group in body.instrs.chunk_by(|a, b| a.origin == b.origin) {
            let Instr { origin, .. } = group[0];
            // Operators that are gone count too, since they may be all that a range began with.
            while let [(old_origin, height), later @ ..] = before
                && *old_origin <= origin
            {
                if (*old_origin, *height, 1) != (origin, stack.height() as u32, group.len()) {
                    changes.push(*old_origin);
                }
                before = later;
            }
            group.iter().for_each(|instr| stack.step(module, body, instr.op, |_| ()));
        }
        changes.shrink_to_fit();
        changes
    }
}
