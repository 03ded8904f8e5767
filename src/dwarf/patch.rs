//! Writes numbers, at the end of a section or over old ones.

use gimli::leb128::write::Leb128;

use super::{Fault, Result, WORD};

pub fn push_word(bytes: &mut Vec<u8>, value: u32) {
    bytes.extend_from_slice(&value.to_le_bytes());
}

#[inline]
pub fn push_unsigned(bytes: &mut Vec<u8>, value: u64) {
    match value {
        0..0x80 => bytes.push(value as u8),
        _ => bytes.extend_from_slice(Leb128::unsigned(value).bytes()),
    }
}

/// Overwrites an address or a section offset.
pub fn set_word(bytes: &mut [u8], position: usize, value: usize) -> Result<()> {
    let field = bytes.get_mut(position..).and_then(|tail| tail.get_mut(..WORD));
    let field = field.ok_or(Fault::Inconsistent("an offset lies outside its section"))?;
    let value = u32::try_from(value).map_err(|_| Fault::Unsupported("a section of over 4 GiB"))?;
    field.copy_from_slice(&value.to_le_bytes());
    Ok(())
}

/// Fills in the length with which the contribution at `start`, the last so far, begins.
pub fn set_length(bytes: &mut [u8], start: usize) -> Result<()> {
    set_word(bytes, start, bytes.len() - start - WORD)
}

/// Fills `field` with a little-endian number, and returns whether it fits.
pub fn set_fixed(field: &mut [u8], mut value: u32) -> bool {
    for byte in field {
        (*byte, value) = (value as u8, value >> 8);
    }
    value == 0
}

/// Fills `field` with a padded LEB128 number, and returns whether it fits.
pub fn set_unsigned(field: &mut [u8], mut value: u32) -> bool {
    for (remaining, byte) in (0..field.len()).rev().zip(field) {
        (*byte, value) = (value as u8 & 0x7f | if remaining > 0 { 0x80 } else { 0 }, value >> 7);
    }
    value == 0
}
