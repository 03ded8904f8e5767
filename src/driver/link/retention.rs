//! Keeps what wasm-ld would drop as unused, and GNU ld would not.
//!
//! A table between `__start_NAME` and `__stop_NAME` has entries that nothing else refers to. With
//! `--no-gc-sections` everything of the user's stays; wasm-ld's own flag would keep the C library's
//! dead code too, which does not link.

use anyhow::Result;
use wasmparser::SymbolFlags;

use super::operands::Edits;
use super::resolution::Resolution;
use crate::toolchain::object::Object;

pub fn keep(symbols: &Resolution, keeps_everything: bool, edits: &mut Edits) -> Result<()> {
    let is_table =
        |section: &str| ["__start_", "__stop_"].iter().any(|end| symbols.lacks(&format!("{end}{section}")));
    for (number, unit) in symbols.units.iter().enumerate() {
        // Neither bitcode nor a damaged object has sections here. The latter has no entries either.
        let is_editable = !unit.symbols.is_bitcode && !unit.symbols.entries.is_empty();
        let has_table = unit.symbols.sections.iter().any(|section| is_table(section));
        let is_affected = has_table || keeps_everything && is_editable;
        if !is_affected {
            continue;
        }
        let object = edits.of(unit)?;
        // wasm-ld 19 keeps a segment that asks for it even if it has dropped the comdat.
        object.release_comdat_segments();
        for index in 0..object.symbols.len() {
            let symbol = &object.symbols[index];
            if keeps_everything && symbol.is_defined_here() || object.section_of(symbol).is_some_and(is_table)
            {
                anchor(object, index, number);
            }
        }
    }
    Ok(())
}

/// wasm-ld heeds the flag only on a global symbol that it has chosen, so a new one gets it. Of a
/// comdat only the chosen copy is to stay.
fn anchor(object: &mut Object, index: usize, object_number: usize) {
    if object.is_in_comdat(&object.symbols[index]) {
        object.symbols[index].flags.insert(SymbolFlags::NO_STRIP);
        return;
    }
    let mut anchor = object.symbols[index].clone();
    anchor.name = Some(format!("lind_cc.kept.{object_number}.{index}"));
    anchor.flags = anchor.flags & SymbolFlags::TLS | SymbolFlags::VISIBILITY_HIDDEN | SymbolFlags::NO_STRIP;
    object.symbols.push(anchor);
}
