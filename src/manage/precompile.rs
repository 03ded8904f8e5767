//! Replaces modules by their machine code.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::system::threads::Threads;
use crate::toolchain::LindTree;
use crate::toolchain::libraries::Interface;
use crate::toolchain::machine_code::precompile;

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
