//! Updates what `DW_OP_WASM_location` names. Globals are renumbered; a local that was is given up.

use gimli::{Encoding, Operation};

use super::{Context, Reader, patch};
use crate::wasm::{GlobalId, Local};

const WASM_LOCATION: u8 = gimli::DW_OP_WASM_location.0;
const LOCAL: u8 = 0;
const GLOBAL: u8 = 1;
const FIXED_WIDTH_GLOBAL: u8 = 3;

/// Where a rewritten expression is true.
pub enum Validity {
    Everywhere,
    /// It reads the operand stack.
    WithSameStack,
    Nowhere,
}

/// Whether an expression may name anything that changed. Most do not, and need no parsing.
#[inline]
pub(super) fn may_change(expression: &[u8], context: &Context) -> bool {
    let first = if context.addresses.first_moved_local.is_some() { LOCAL } else { GLOBAL };
    expression
        .windows(2)
        .any(|pair| pair[0] == WASM_LOCATION && (first..=FIXED_WIDTH_GLOBAL).contains(&pair[1]))
}

/// Patches `copy`, which holds the bytes of `expression`.
pub(super) fn rewrite(
    expression: Reader,
    copy: &mut [u8],
    encoding: Encoding,
    context: &Context,
) -> Validity {
    let mut validity = Validity::Everywhere;
    let mut unread = expression;
    while !unread.is_empty() {
        let start = expression.len() - unread.len();
        match Operation::parse(&mut unread, encoding) {
            Ok(Operation::WasmGlobal { index }) => {
                // An index that is out of range is the linker's tombstone.
                let new = context.numbering.globals.get(GlobalId(index)).unwrap_or(index);
                let fits = match &mut copy[start + 1..expression.len() - unread.len()] {
                    [FIXED_WIDTH_GLOBAL, field @ ..] => patch::set_fixed(field, new),
                    operands => patch::set_unsigned(&mut operands[1..], new),
                };
                if !fits {
                    return Validity::Nowhere;
                }
            }
            Ok(Operation::WasmLocal { index })
                if context.addresses.first_moved_local.is_some_and(|first| Local(index) >= first) =>
            {
                return Validity::Nowhere;
            }
            Ok(Operation::WasmStack { .. }) => validity = Validity::WithSameStack,
            Ok(Operation::EntryValue { expression }) if may_change(&expression, context) => {
                return Validity::Nowhere;
            }
            Ok(_) => {}
            Err(_) => return Validity::Nowhere,
        }
    }
    validity
}
