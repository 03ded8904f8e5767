//! Reads the symbol table that LLVM appends to bitcode for linkers (`llvm/Object/IRSymtab.h`).
//!
//! Blocks at the top level state their length, so no module has to be decoded to reach it.

use super::symbol_table::Entry;
use crate::repair::find_blob;

const STRING_TABLE_BLOCK: u64 = 23;
const SYMBOL_TABLE_BLOCK: u64 = 25;

/// Counted in words: where the header has the symbols' offset and count, and the size of one.
const SYMBOLS_FIELD: usize = 7;
const SYMBOL_WORDS: usize = 6;

const VISIBILITY: u32 = 0b11;
const HIDDEN: u32 = 1;
const UNDEFINED: u32 = 1 << 3;
const WEAK: u32 = 1 << 4;
const THREAD_LOCAL: u32 = 1 << 8;
const GLOBAL: u32 = 1 << 10;
/// Intrinsics and the like.
const FORMAT_SPECIFIC: u32 = 1 << 11;
const EXECUTABLE: u32 = 1 << 13;
const NO_COMDAT: u32 = u32::MAX;

pub fn read_symbols(file: &[u8]) -> Option<Vec<Entry>> {
    let strings = find_blob(file, STRING_TABLE_BLOCK)?;
    let (table, _) = find_blob(file, SYMBOL_TABLE_BLOCK)?.as_chunks();
    let table: Vec<u32> = table.iter().copied().map(u32::from_le_bytes).collect();
    let &[offset, count] = table.get(SYMBOLS_FIELD..)?.first_chunk()?;
    let (symbols, _) = table.get(offset as usize / 4..)?.as_chunks::<SYMBOL_WORDS>();

    let mut entries = Vec::new();
    for &[name, length, _, _, comdat, flags] in symbols.get(..count as usize)? {
        if flags & GLOBAL == 0 || flags & FORMAT_SPECIFIC != 0 {
            continue;
        }
        entries.push(Entry {
            name: String::from_utf8_lossy(strings.get(name as usize..)?.get(..length as usize)?).into_owned(),
            is_defined: flags & UNDEFINED == 0,
            is_weak: flags & WEAK != 0,
            is_hidden: flags & VISIBILITY == HIDDEN,
            is_function: flags & EXECUTABLE != 0,
            is_thread_local: flags & THREAD_LOCAL != 0,
            is_in_comdat: comdat != NO_COMDAT,
            ..Entry::default()
        });
    }
    Some(entries)
}
