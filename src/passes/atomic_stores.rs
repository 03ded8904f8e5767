//! Turns atomic stores into exchanges, which order memory no less.
//!
//! ```text
//! i32.atomic.store   becomes   i32.atomic.rmw.xchg  drop
//! ```
//!
//! Lind's engine follows each atomic store with a fence, which is far slower than x86's exchange.
//! WebAssembly has no relaxed stores, so even glibc's `free` pays for one.

use super::{BodyPass, Subject};
use crate::analysis::CallGraph;
use crate::error::Result;
use crate::wasm::{Effect, FunctionId, I32, I64, IdSet, Op, ValType};

/// The stores and the exchanges are numbered alike, by the type and the width of their value.
const FIRST_STORE: u8 = 0x17;
const FIRST_EXCHANGE: u8 = 0x41;
const TYPES: [ValType; 7] = [I32, I64, I32, I32, I64, I64, I64];

pub struct AtomicStores {
    functions: IdSet<FunctionId>,
}

impl AtomicStores {
    pub fn prepare(graph: &CallGraph, excluded: &IdSet<FunctionId>) -> Self {
        let mut functions = graph.functions_where(|node| node.summary.uses_atomics);
        functions.remove_all(excluded);
        Self { functions }
    }
}

impl BodyPass for AtomicStores {
    fn applies_to(&self, function: &Subject) -> bool {
        self.functions.contains(function.id)
    }

    fn run(&self, function: &mut Subject) -> Result<()> {
        function.body.rewrite(|_, code, op| {
            if let Op::Atomic { opcode, align, offset, .. } = op
                && let Some(&ty) = TYPES.get(usize::from(opcode.wrapping_sub(FIRST_STORE)))
            {
                let opcode = opcode - FIRST_STORE + FIRST_EXCHANGE;
                let effect = Effect { pops: 2, push: Some(ty) };
                code.extend([Op::Atomic { opcode, align, offset, effect }, Op::DROP]);
            } else {
                code.push(op);
            }
        });
        Ok(())
    }
}
