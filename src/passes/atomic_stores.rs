//! Turns atomic stores into exchanges, which order memory no less.
//!
//! ```text
//! i32.atomic.store   becomes   i32.atomic.rmw.xchg  drop
//! ```
//!
//! Lind's engine follows each atomic store with a fence, which is far slower than x86's exchange.
//! WebAssembly has no relaxed stores, so even glibc's `free` pays for one.

use crate::wasm::{Body, Effect, I32, I64, Op, ValType};

/// The stores and the exchanges are numbered alike, by the type and the width of their value.
const FIRST_STORE: u8 = 0x17;
const FIRST_EXCHANGE: u8 = 0x41;
const TYPES: [ValType; 7] = [I32, I64, I32, I32, I64, I64, I64];

pub fn run(body: &mut Body) {
    body.rewrite(|_, code, op| {
        if let Op::Atomic { opcode, align, offset, .. } = op
            && let Some(&ty) = TYPES.get(usize::from(opcode.wrapping_sub(FIRST_STORE)))
        {
            let (opcode, effect) =
                (opcode - FIRST_STORE + FIRST_EXCHANGE, Effect { pops: 2, push: Some(ty) });
            code.extend([Op::Atomic { opcode, align, offset, effect }, Op::DROP]);
        } else {
            code.push(op);
        }
    });
}
