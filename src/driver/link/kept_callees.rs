//! Keeps the functions that are called only through a wrong prototype or a cast.
//!
//! Such a call goes to a stub, so wasm-ld takes the real callee for unused and drops it. The passes
//! name those that they miss, and a second link exports them.
//!
//! The name in a stub of the compiler's may be that of a static function, which only its object can
//! tell. So the second link gets a copy of that object, in which the stub is like one of the
//! linker's, and a static callee has a global name of its own.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use object::read::archive::ArchiveFile;
use wasmparser::SymbolFlags;

use crate::passes::casts::direct::{LINKER_STUB_PREFIX, callee_of_compiler_stub};
use crate::system::files;
use crate::system::process::Command;
use crate::toolchain::libc::object::{Object, Symbol};
use crate::wasm::Module;

/// Changes wasm-ld's `command`, which wrote `linked`, to keep `callees`. Returns the exports that
/// this adds, which are to be hidden again.
pub fn keep(command: &mut Command, linked: &Path, callees: &[String]) -> Result<HashSet<String>> {
    let mut copier = Copier { linked, callees, copies: 0, redirections: Vec::new() };
    let mut arguments = Vec::new();
    for argument in std::mem::take(&mut command.args) {
        arguments.extend(copier.replace(argument)?);
    }
    // The old name of a static function would take its original out of an archive.
    let is_untouched = |callee: &&String| copier.redirections.iter().all(|(old, _)| old != *callee);
    let new_names = copier.redirections.iter().map(|(_, new)| new);
    let exports: Vec<&String> = callees.iter().filter(is_untouched).chain(new_names).collect();
    command.args(arguments).args(exports.iter().map(|name| format!("--export-if-defined={name}")));

    let contents = files::read(linked)?;
    let module = Module::parse((*contents).as_ref())?;
    Ok(exports.into_iter().filter(|name| module.exported_function(name).is_none()).cloned().collect())
}

struct Copier<'c> {
    linked: &'c Path,
    callees: &'c [String],
    copies: usize,
    /// Each callee that a copy has a stub for, and the symbol that the stub names now.
    redirections: Vec<(String, String)>,
}

impl Copier<'_> {
    /// What the second link gets in place of one argument.
    fn replace(&mut self, argument: OsString) -> Result<Vec<OsString>> {
        let path = Path::new(&argument);
        if path == self.linked || !path.is_file() {
            return Ok(vec![argument]);
        }
        let contents = files::read(path)?;
        let bytes: &[u8] = (*contents).as_ref();
        let Ok(archive) = ArchiveFile::parse(bytes) else {
            return Ok(vec![self.copy(bytes)?.unwrap_or(argument)]);
        };
        let mut copies = Vec::new();
        for member in archive.members().flatten() {
            copies.extend(self.copy(member.data(bytes).unwrap_or_default())?);
        }
        if copies.is_empty() {
            return Ok(vec![argument]);
        }
        // Coming first, they are taken in place of the members.
        Ok([vec!["--start-lib".into()], copies, vec!["--end-lib".into(), argument]].concat())
    }

    /// The path of a changed copy of `object`, if it has a stub for one of the callees.
    fn copy(&mut self, object: &[u8]) -> Result<Option<OsString>> {
        let Ok(mut object) = Object::parse(object.to_vec()) else { return Ok(None) };
        let earlier = self.redirections.len();
        for callee in self.callees {
            if let Some(target) = redirect_stubs(&mut object.symbols, callee, self.copies) {
                self.redirections.push((callee.clone(), target));
            }
        }
        if self.redirections.len() == earlier {
            return Ok(None);
        }
        self.copies += 1;
        let path = self.linked.with_file_name(format!("kept-{}.o", self.copies));
        std::fs::write(&path, object.to_bytes())?;
        Ok(Some(path.into()))
    }
}

/// Makes the stubs for `callee` name a global symbol, and returns that.
fn redirect_stubs(symbols: &mut [Symbol], callee: &str, object_number: usize) -> Option<String> {
    let is_stub = |symbol: &Symbol| symbol.name.as_deref().and_then(callee_of_compiler_stub) == Some(callee);
    if !symbols.iter().any(is_stub) {
        return None;
    }
    let mut target = callee.to_owned();
    let is_static =
        |symbol: &Symbol| symbol.function().is_some() && symbol.flags.contains(SymbolFlags::BINDING_LOCAL);
    if let Some(symbol) =
        symbols.iter_mut().find(|symbol| is_static(symbol) && symbol.name.as_deref() == Some(callee))
    {
        target = format!("{callee}.static.{object_number}");
        symbol.name = Some(target.clone());
        symbol.flags.remove(SymbolFlags::BINDING_LOCAL);
    }
    for stub in symbols.iter_mut().filter(|symbol| is_stub(symbol)) {
        stub.name = Some(format!("{LINKER_STUB_PREFIX}{target}"));
    }
    Some(target)
}
