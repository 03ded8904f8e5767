//! Common symbols, which the compiler writes as weak ones and lists in a custom section.
//!
//! Of weak definitions wasm-ld takes the first. So those that GNU ld would not choose are turned into
//! references: all but the largest, or all if a library has a real definition.

use std::path::PathBuf;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::libraries::Libraries;
use super::operands::Edits;
use super::resolution::Resolution;
use super::symbol_table::{Entry, SymbolTable};
use crate::description::Description;
use crate::driver::input_file::InputFile;
use crate::system::files;

/// `libc_archives` are those of a static link.
pub fn settle(
    symbols: &Resolution,
    libraries: &Libraries,
    libc_archives: &[PathBuf],
    edits: &mut Edits,
) -> Result<()> {
    // By name: the definition that stays, if any does.
    let mut kept: FxHashMap<&str, Option<&Entry>> = FxHashMap::default();
    for entry in symbols.entries().filter(|entry| entry.is_common) {
        kept.insert(&entry.name, symbols.definition(&entry.name));
    }
    if kept.is_empty() {
        return Ok(());
    }
    for definition in kept.values_mut() {
        definition.take_if(|entry| entry.is_common && is_in_shared_library(entry, libraries));
    }
    for archive in libc_archives.iter().filter_map(|path| InputFile::open(path).ok()) {
        for (name, offset) in archive.index().into_iter().flatten() {
            if let Some(definition) = str::from_utf8(name).ok().and_then(|name| kept.get_mut(name)) {
                let member = SymbolTable::of(&archive.member_at(offset)?.bytes);
                definition.take_if(|entry| {
                    entry.is_common && member.entries.iter().any(|other| can_stand_for(other, entry))
                });
            }
        }
    }

    for unit in symbols.units.iter().filter(|unit| !unit.symbols.is_bitcode) {
        for entry in unit
            .symbols
            .entries
            .iter()
            .filter(|entry| entry.is_defined && entry.is_weak && !entry.is_function)
        {
            if kept.get(&*entry.name).is_some_and(|kept| !kept.is_some_and(|kept| std::ptr::eq(kept, entry)))
            {
                edits.of(unit)?.undefine_variable(&entry.name);
            }
        }
    }
    Ok(())
}

/// Old programs write `int optind;` for the C library's variable, and `int index;` for one of their own.
fn can_stand_for(other: &Entry, common: &Entry) -> bool {
    let is_variable = other.is_defined && !other.is_function && !other.is_thread_local;
    other.name == common.name && is_variable && other.size >= common.size
}

fn is_in_shared_library(common: &Entry, libraries: &Libraries) -> bool {
    let Some(library) = libraries.provider_of(&common.name).filter(|_| !common.is_hidden) else {
        return false;
    };
    let description =
        files::read(&library.path).ok().and_then(|contents| Description::find((*contents).as_ref()));
    let symbol = description
        .into_iter()
        .flat_map(|description| description.symbols)
        .find(|symbol| symbol.name == common.name);
    // A size that is not known is zero.
    let is_too_small = symbol.is_some_and(|symbol| (1..common.size).contains(&symbol.detail));
    library.exports[&common.name].is_none() && !is_too_small
}
