//! Puts our C library into a Lind tree's lindfs, where Lind's own `lind_run` finds it.
//!
//! libc and libm must change together. So a new `lib` is put together beside the old one, and the
//! two are exchanged in one step.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::driver::CxxRuntime;
use crate::system::files;
use crate::toolchain::libc::Libc;
use crate::toolchain::libraries::Interface;
use crate::toolchain::machine_code::CodeCache;
use crate::toolchain::{LindTree, Toolchain, character_sets, cxx};

/// Within `lib`: the files that a deployment replaced.
pub const KEPT: &str = "replaced-by-lind-cc";
const LIND_FILES: [&str; 4] = ["libc.so", "libc.cwasm", "libm.so", "libm.cwasm"];

pub fn deploy(toolchain: &Toolchain, tree: &LindTree) -> Result<PathBuf> {
    let libc = Libc::get(toolchain)?;
    let mut new_files = Vec::new();
    for module in [libc.shared_library(), libc.empty_libm()] {
        let name = PathBuf::from(module.file_name().unwrap_or_default());
        new_files.push((
            CodeCache::new(&toolchain.settings, tree, &[])?.of_file(&module)?,
            name.with_extension("cwasm"),
        ));
        new_files.push((module, name));
    }
    new_files.push((character_sets::get(&toolchain.settings)?, character_sets::FILE_NAME.into()));
    if let Some(runtime) = CxxRuntime::find(toolchain) {
        new_files.push((runtime.shared_library(toolchain)?, cxx::SONAME.into()));
    }

    exchange_lib(tree, |lib| {
        // What is kept stays Lind's own, however often we deploy.
        if !is_ours(&lib.join("libc.so")) {
            files::create_dir(&lib.join(KEPT))?;
            for (_, name) in new_files.iter().filter(|(_, name)| lib.join(name).exists()) {
                fs::rename(lib.join(name), lib.join(KEPT).join(name))?;
            }
        }
        new_files.iter().try_for_each(|(source, name)| files::copy(source, &lib.join(name)))
    })
}

pub fn restore(tree: &LindTree) -> Result<PathBuf> {
    exchange_lib(tree, |lib| {
        let kept = lib.join(KEPT);
        ensure!(
            kept.is_dir() && is_ours(&lib.join("libc.so")),
            "nothing is deployed in {}",
            tree.lindfs().display()
        );
        let deployed = LIND_FILES.into_iter().chain([cxx::SONAME, character_sets::FILE_NAME]);
        for name in deployed.filter(|name| lib.join(name).exists()) {
            fs::remove_file(lib.join(name))?;
        }
        for entry in fs::read_dir(&kept)? {
            let entry = entry?;
            fs::rename(entry.path(), lib.join(entry.file_name()))?;
        }
        Ok(fs::remove_dir(kept)?)
    })
}

pub fn is_ours(shared_libc: &Path) -> bool {
    Interface::read(shared_libc).is_ok_and(|library| library.exports.contains_key(crate::lind::shim::PROGRAM))
}

/// Lets `edit` change a copy of `lib`, and puts that in its place.
fn exchange_lib(tree: &LindTree, edit: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let lib = tree.lindfs().join("lib");
    let lock = fs::File::open(tree.lindfs())
        .with_context(|| format!("cannot find {}; run `make` in the Lind tree", tree.lindfs().display()))?;
    lock.lock()?;
    let scratch = files::scratch_in(&tree.lindfs())?;
    let staged = scratch.path().join("lib");
    link_tree(&lib, &staged).with_context(|| format!("cannot copy {}", lib.display()))?;
    edit(&staged)?;
    renameat_with(CWD, &staged, CWD, &lib, RenameFlags::EXCHANGE)
        .with_context(|| format!("cannot replace {}", lib.display()))?;
    Ok(lib)
}

fn link_tree(from: &Path, to: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(from) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from)?);
        if entry.path().is_dir() && (entry.depth() == 0 || !entry.path_is_symlink()) {
            fs::create_dir(&copy)?;
            fs::set_permissions(&copy, fs::metadata(entry.path())?.permissions())?;
        } else {
            fs::hard_link(entry.path(), &copy)?;
        }
    }
    Ok(())
}
