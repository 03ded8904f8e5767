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
            if is_finished_module(entry.path()) {
                modules.push(entry.into_path());
            }
        }
    } else {
        Interface::read(path)?;
        modules.push(path.canonicalize()?);
    }
    all(tree, &modules)?;
    Ok(modules)
}

pub fn all(tree: &LindTree, modules: &[PathBuf]) -> Result<()> {
    Threads::claim().for_each(modules, |module| precompile(tree, module, module))
}

/// A link to one is none.
pub fn is_finished_module(path: &Path) -> bool {
    path.is_file() && !path.is_symlink() && Interface::read(path).is_ok_and(|module| module.has_asyncify)
}
