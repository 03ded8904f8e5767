//! Updates what `DW_OP_WASM_location` names. Locals keep their indices; globals do not.

use gimli::{Encoding, Operation};

use super::{Reader, patch};
use crate::wasm::Numbering;

const WASM_LOCATION: u8 = gimli::DW_OP_WASM_location.0;
const GLOBAL: u8 = 1;
const FIXED_WIDTH_GLOBAL: u8 = 3;

/// Where a rewritten expression is true.
pub enum Validity {
    Everywhere,
    /// It reads the operand stack.
    WithSameStack,
    Nowhere,
}

/// Whether an expression may name a global or an operand. Most do not, and need no parsing.
#[inline]
pub fn may_change(expression: &[u8]) -> bool {
    expression.windows(2).any(|pair| matches!(pair, [WASM_LOCATION, GLOBAL..=FIXED_WIDTH_GLOBAL]))
}

/// Patches `copy`, which holds the bytes of `expression`.
pub fn rewrite(expression: Reader, copy: &mut [u8], encoding: Encoding, numbering: &Numbering) -> Validity {
    let mut validity = Validity::Everywhere;
    let mut rest = expression;
    while !rest.is_empty() {
        let start = expression.len() - rest.len();
        match Operation::parse(&mut rest, encoding) {
            Ok(Operation::WasmGlobal { index }) => {
                // An index that is out of range is the linker's tombstone.
                let new = numbering.globals.get(index).unwrap_or(index);
                let fits = match &mut copy[start + 1..expression.len() - rest.len()] {
                    [FIXED_WIDTH_GLOBAL, field @ ..] => patch::set_fixed(field, new),
                    operands => patch::set_unsigned(&mut operands[1..], new),
                };
                if !fits {
                    return Validity::Nowhere;
                }
            }
            Ok(Operation::WasmStack { .. }) => validity = Validity::WithSameStack,
            Ok(Operation::EntryValue { expression }) if may_change(&expression) => return Validity::Nowhere,
            Ok(_) => {}
            Err(_) => return Validity::Nowhere,
        }
    }
    validity
}
