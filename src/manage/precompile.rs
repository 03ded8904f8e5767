//! Turns modules into machine code ahead of time, with the runtime's own compiler.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::system::files;
use crate::system::process::Command;
use crate::system::threads::Threads;
use crate::toolchain::LindTree;
use crate::toolchain::libraries::Interface;

/// Writes the precompiled form of `input` to `output`, which may be the same file.
pub fn precompile(tree: &LindTree, input: &Path, output: &Path) -> Result<()> {
    // lind-boot chooses the name of its output, so it works on a copy.
    let scratch = files::scratch()?;
    let copy = scratch.path().join("module.wasm");
    files::copy(input, &copy)?;
    Command::new(tree.boot()?)
        .arg("--precompile")
        .arg(&copy)
        .read()
        .with_context(|| input.display().to_string())?;
    let compiled = files::read(&copy.with_extension("cwasm"))?;
    files::write_whole(output, std::fs::metadata(input)?.mode(), |file| file.write_all((*compiled).as_ref()))
}

/// Replaces a module, or every finished module below a folder. Lind goes by contents, not by names.
pub fn in_place(tree: &LindTree, path: &Path) -> Result<Vec<PathBuf>> {
    let mut modules = Vec::new();
    if path.is_dir() {
        for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file()
                && Interface::read(entry.path()).is_ok_and(|module| module.has_asyncify)
            {
                modules.push(entry.into_path());
            }
        }
    } else {
        Interface::read(path)?;
        modules.push(path.canonicalize()?);
    }
    Threads::claim().for_each(&modules, |module| precompile(tree, module, module))?;
    Ok(modules)
}
