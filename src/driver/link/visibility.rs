//! In ELF a symbol is hidden if any object says so, even in a declaration. wasm-ld goes by the
//! definition alone: it would export the symbol, and give the declaring object a wrong address for it.

use anyhow::Result;
use wasmparser::SymbolFlags;

use super::operands::Edits;
use super::resolution::Resolution;
use super::symbol_table::Entry;

pub fn merge(symbols: &Resolution, edits: &mut Edits) -> Result<()> {
    let is_too_visible =
        |entry: &&Entry| entry.is_defined && !entry.is_hidden && symbols.is_hidden(&entry.name);
    for unit in symbols.units.iter().filter(|unit| !unit.symbols.is_bitcode) {
        for entry in unit.symbols.entries.iter().filter(is_too_visible) {
            let object = edits.of(unit)?;
            for symbol in object.symbols.iter_mut().filter(|symbol| symbol.definition() == Some(&entry.name))
            {
                symbol.flags.insert(SymbolFlags::VISIBILITY_HIDDEN);
            }
        }
    }
    Ok(())
}
