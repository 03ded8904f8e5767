//! Answers to what build systems ask about the toolchain.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use anyhow::Result;

use super::flags::compiler::Query;
use crate::system::process::{Command, joined};
use crate::toolchain::{DEBIAN_TRIPLE, TRIPLE, Toolchain};

/// The answer, without its final newline.
pub fn answer(toolchain: &Toolchain, query: Query, name: &OsStr) -> Result<OsString> {
    let tools_dir = std::env::current_exe()?.with_file_name("");
    let or_name = |found: Option<PathBuf>| found.map_or_else(|| name.to_owned(), PathBuf::into_os_string);
    Ok(match query {
        Query::Triple if toolchain.settings.package_root.is_some() => DEBIAN_TRIPLE.into(),
        Query::Triple if toolchain.profile().is_lind => TRIPLE.into(),
        Query::Triple => "wasm32-unknown-wasi".into(),
        Query::FullVersion => Command::new(&toolchain.llvm.clang).arg("-dumpversion").read()?.into(),
        Query::Sysroot => toolchain.sysroot.root.clone().into(),
        Query::MultiDirectory => ".".into(),
        Query::MultiLib => ".;".into(),
        Query::Builtins => toolchain.builtins()?.into(),
        Query::SearchDirs => {
            let mut text = joined("programs: =", tools_dir);
            text.push(joined("\nlibraries: =", std::env::join_paths(toolchain.library_dirs())?));
            text
        }
        Query::FileName => {
            let dirs = toolchain
                .library_dirs()
                .into_iter()
                .chain(toolchain.llvm.resource_dirs().into_iter().take(1));
            or_name(dirs.map(|dir| dir.join(name)).find(|path| path.exists()))
        }
        Query::ProgramName => {
            let ours = Some(tools_dir.join(joined(&format!("{TRIPLE}-"), name))).filter(|path| path.exists());
            let llvm_name = match &*name.to_string_lossy() {
                "ld" | "wasm-ld" => "wasm-ld".into(),
                tool => format!("llvm-{}", tool.trim_start_matches("llvm-")),
            };
            or_name(ours.or_else(|| toolchain.llvm.tool(&llvm_name).ok()))
        }
    })
}

/// Clang's own text, by which build systems recognise it. The last line is for compiler caches.
pub fn version(toolchain: &Toolchain) -> Result<String> {
    let clang =
        Command::new(&toolchain.llvm.clang).args(toolchain.target_flags().first()).arg("--version").read()?;
    Ok(format!("{clang}\nlind-cc defaults: {}", toolchain.fingerprint()))
}

/// libtool looks for "GNU" in this, and Meson for "LLD" at its start.
pub fn linker_version(toolchain: &Toolchain) -> Result<String> {
    let version = Command::new(toolchain.llvm.tool("wasm-ld")?).arg("--version").read()?;
    Ok(format!("{version} (compatible with GNU linkers)"))
}

/// libtool builds shared libraries only if this lists an ELF target.
pub fn linker_help(toolchain: &Toolchain) -> Result<String> {
    let help = Command::new(toolchain.llvm.tool("wasm-ld")?).arg("--help").read()?;
    Ok(format!(
        "{help}\n\nThe options of GNU ld are accepted too.\n{TRIPLE}-ld: supported targets: wasm32, with the options of elf32"
    ))
}
