//! Keeps the functions that are called only through a wrong prototype or a cast.
//!
//! Such a call goes to a stub, so wasm-ld would take the real callee for unused and drop it. It is
//! exported instead, and the passes find it by that export before they hide it.
//!
//! The name in a stub of the compiler's may be that of a static function, which only its object can
//! tell. So that object is edited: the stub becomes like one of the linker's, and a static callee gets
//! a global name of its own.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use wasmparser::SymbolFlags;

use super::operands::Edits;
use super::resolution::Resolution;
use super::symbol_table::SymbolTable;
use crate::driver::input_file::InputFile;
use crate::passes::casts::direct::{LINKER_STUB_PREFIX, callee_of_compiler_stub};
use crate::toolchain::object::Symbol;
use crate::wasm::FuncType;

#[derive(Default)]
pub struct KeptCallees {
    pub names: BTreeSet<String>,
    /// Whether wasm-ld may warn of two types for one function.
    pub may_mismatch: bool,
}

/// The types under which a function is declared or defined. Bitcode's is not known.
type Types<'r> = Vec<Option<&'r FuncType>>;

impl KeptCallees {
    /// `libraries` are the archives that the link gets besides the user's.
    pub fn find(symbols: &Resolution, libraries: &[PathBuf], edits: &mut Edits) -> Result<Self> {
        let mut types: FxHashMap<&str, Types> = FxHashMap::default();
        for entry in symbols.entries().filter(|entry| entry.is_function) {
            let known = types.entry(&entry.name).or_default();
            if !known.contains(&entry.signature.as_ref()) {
                known.push(entry.signature.as_ref());
            }
        }
        let mut names: BTreeSet<String> =
            types.iter().filter(|(_, types)| types.len() > 1).map(|(&name, _)| name.to_owned()).collect();
        for library in libraries.iter().filter_map(|path| InputFile::open(path).ok()) {
            add_library_callees(&library, symbols, &types, &mut names);
        }
        let may_mismatch = !names.is_empty() || symbols.has_bitcode();

        for (number, unit) in symbols.units.iter().enumerate() {
            for callee in unit.symbols.miscast_callees.iter().collect::<BTreeSet<_>>() {
                names.insert(redirect_stubs(&mut edits.of(unit)?.symbols, callee, number));
            }
        }
        Ok(Self { names, may_mismatch })
    }
}

fn add_library_callees(
    library: &InputFile,
    symbols: &Resolution,
    types: &FxHashMap<&str, Types>,
    names: &mut BTreeSet<String>,
) {
    let is_used = |name: &[u8]| str::from_utf8(name).is_ok_and(|name| symbols.lacks(name));
    let mut read = FxHashSet::default();
    for (_, offset) in library.index().into_iter().flatten().filter(|(name, _)| is_used(name)) {
        let Some(member) = library.member_at(offset).ok().filter(|_| read.insert(offset.0)) else { continue };
        for entry in SymbolTable::of(&member.bytes).entries.iter().filter(|entry| entry.is_defined) {
            let differs = types.get(&*entry.name).is_some_and(|types| *types != [entry.signature.as_ref()]);
            if differs && symbols.lacks(&entry.name) {
                names.insert(entry.name.clone());
            }
        }
    }
}

/// Makes the stubs for `callee` name a global symbol, and returns that.
fn redirect_stubs(symbols: &mut [Symbol], callee: &str, object_number: usize) -> String {
    let mut target = callee.to_owned();
    let is_static =
        |symbol: &Symbol| symbol.function().is_some() && symbol.flags.contains(SymbolFlags::BINDING_LOCAL);
    if let Some(symbol) =
        symbols.iter_mut().find(|symbol| is_static(symbol) && symbol.name.as_deref() == Some(callee))
    {
        target = format!("{callee}.static.{object_number}");
        symbol.name = Some(target.clone());
        symbol.flags.remove(SymbolFlags::BINDING_LOCAL);
        symbol.flags.insert(SymbolFlags::VISIBILITY_HIDDEN);
    }
    let is_stub = |symbol: &Symbol| symbol.name.as_deref().and_then(callee_of_compiler_stub) == Some(callee);
    for stub in symbols.iter_mut().filter(|symbol| is_stub(symbol)) {
        stub.name = Some(format!("{LINKER_STUB_PREFIX}{target}"));
    }
    target
}
