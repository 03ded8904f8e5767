//! Finds where the passes changed the operand stack, on which DWARF places some variables.
//!
//! Passes take values off the stack but never swap them, so equal heights mean equal stacks.

use crate::analysis::stack_effect;
use crate::wasm::{Body, Instr, Module, Op};

/// The origin of each input operator that meets operands, and how many it meets.
pub struct StackHeights(Vec<(u32, u32)>);

impl StackHeights {
    pub fn before_passes(module: &Module, body: &Body) -> Self {
        let mut heights = Vec::with_capacity(body.instrs.len());
        let mut stack = Stack::default();
        for instr in &body.instrs {
            heights.extend((stack.height > 0).then_some((instr.origin, stack.height)));
            stack.step(module, body, &instr.op);
        }
        Self(heights)
    }

    /// The origins at which the stack is different now, or has added code working on it.
    pub fn changes(self, module: &Module, body: &Body) -> Vec<u32> {
        let mut changes = Vec::new();
        let mut before = &self.0[..];
        let mut stack = Stack::default();
        for group in body.instrs.chunk_by(|a, b| a.origin == b.origin) {
            let Instr { origin, .. } = group[0];
            // Operators that are gone count too, since they may be all that a range began with.
            while let [(old_origin, height), rest @ ..] = before
                && *old_origin <= origin
            {
                if (*old_origin, *height, 1) != (origin, stack.height, group.len()) {
                    changes.push(*old_origin);
                }
                before = rest;
            }
            group.iter().for_each(|instr| stack.step(module, body, &instr.op));
        }
        changes.shrink_to_fit();
        changes
    }
}

#[derive(Default)]
struct Stack {
    height: u32,
    /// For each open construct: the height beneath it, at the start of an arm, and after it.
    open: Vec<[u32; 3]>,
}

impl Stack {
    #[inline(always)]
    fn step(&mut self, module: &Module, body: &Body, op: &Op) {
        // Loops matter only to what a branch takes away, after which the height is set anew.
        let (pops, pushes) = stack_effect(module, body, op, |_| false);
        let beneath = self.height.wrapping_sub(pops as u32);
        let after = beneath.wrapping_add(pushes.len() as u32);
        let innermost = || self.open.last().copied().unwrap_or_default();
        self.height = match (*op, op.opens()) {
            (Op::Else, _) => innermost()[1],
            (Op::Catch(tag), _) => innermost()[0] + module.payload(tag).len() as u32,
            (Op::CatchAll, _) => innermost()[0],
            (Op::End | Op::Delegate(_), _) => self.open.pop().unwrap_or_default()[2],
            (_, Some(label)) => {
                let inside = beneath + body.labels[label].params().len() as u32;
                self.open.push([beneath, inside, after]);
                inside
            }
            (_, None) => after,
        };
    }
}
