//! A function for each name that the core library keeps from the host, which calls its slot in the table.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::shared::Exports;
use crate::description::{Description, symbol_flag};
use crate::system::files;
use crate::toolchain::Toolchain;
use crate::toolchain::libraries::Interface;
use crate::wasm::ValType;

/// In `shims/libc/loader/instantiate.c`.
const TABLE_BASE: &str = "__lind_cc_table_base";

/// Returns the object, and its names. `whole` is the library with all names, which has their types.
pub fn compile(
    toolchain: &Toolchain,
    whole: &Path,
    core: &Path,
    scratch: &Path,
) -> Result<(PathBuf, Exports)> {
    let types = Interface::read(whole)?.exports;
    let description =
        Description::find((*files::read(core)?).as_ref()).context("libc.so has no description")?;
    let list = |types: &[ValType]| types.iter().map(ValType::to_string).collect::<Vec<_>>().join(", ");

    let mut text = format!(".functype {TABLE_BASE} () -> (i32)\n");
    let mut names = Exports::new();
    for symbol in description.symbols.iter().filter(|symbol| symbol.flags & symbol_flag::UNKNOWN_TO_HOST != 0)
    {
        let name = &symbol.name;
        let ty = types.get(name).and_then(Option::as_ref).with_context(|| format!("{name} has no type"))?;
        let signature = format!("({}) -> ({})", list(ty.params()), list(ty.results()));
        writeln!(text, ".section .text.{name},\"\",@\n.globl {name}\n{name}:\n.functype {name} {signature}")?;
        for parameter in 0..ty.params().len() {
            writeln!(text, "local.get {parameter}")?;
        }
        writeln!(text, "call {TABLE_BASE}\ni32.const {}\ni32.add", symbol.offset)?;
        writeln!(text, "call_indirect {signature}\nend_function")?;
        names.insert(name.clone(), true);
    }

    let (source, object) = (scratch.join("forwarders.s"), scratch.join("forwarders.o"));
    files::write_bytes(&source, text.as_bytes())?;
    toolchain.runtime_compiler(None).arg(source).arg("-o").arg(&object).read()?;
    Ok((object, names))
}
