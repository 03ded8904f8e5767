//! Finding a sysroot, and telling from its contents what it is for.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use object::read::archive::ArchiveFile;

use super::profile::{LIND, WASI};
use super::{Profile, SetjmpMode, Settings, listing};
use crate::system::files;

/// Where distributions and wasi-sdk put wasi-libc.
const SYSTEM_SYSROOTS: [&str; 3] = ["/usr", "/usr/share/wasi-sysroot", "/opt/wasi-sdk/share/wasi-sysroot"];
const TARGET_DIRS: [&str; 2] = ["wasm32-wasi", "wasm32-wasip1"];
/// Only Lind's sysroot has this.
const LIND_OBJECT: &str = "lind_utils.o";
/// Where a Lind tree has its sysroot.
const TREE_SYSROOTS: [&str; 2] = ["build/sysroot", "src/glibc/sysroot"];

/// A checkout of Lind in which `make` has run.
#[derive(Clone, Debug)]
pub struct LindTree {
    pub root: PathBuf,
}

impl LindTree {
    /// The tree of the settings, or else the one that holds their sysroot.
    pub fn find(settings: &Settings) -> Option<Self> {
        let around_sysroot = || {
            let sysroot = settings.sysroot.as_ref()?.canonicalize().ok()?;
            sysroot
                .ancestors()
                .find(|root| TREE_SYSROOTS.iter().any(|dir| root.join(dir) == sysroot))
                .map(Path::to_owned)
        };
        settings.root.clone().or_else(around_sysroot).map(|root| Self { root })
    }

    pub fn boot(&self) -> Result<PathBuf> {
        let boot = self.root.join("build/lind-boot");
        if !boot.is_file() {
            bail!("cannot find {}; run `make` in the Lind tree, or correct LIND_WASM_ROOT", boot.display());
        }
        Ok(boot)
    }

    /// The root of the file system that programs see.
    pub fn lindfs(&self) -> PathBuf {
        self.root.join("lindfs")
    }
}

pub struct Sysroot {
    pub root: PathBuf,
    pub include: PathBuf,
    pub lib: PathBuf,
    pub profile: &'static Profile,
    /// `None` if the library works in either mode.
    pub setjmp: Option<SetjmpMode>,
    pub tree: Option<LindTree>,
}

impl Sysroot {
    pub fn find(settings: &Settings) -> Result<Self> {
        if let Some(root) = settings.root.as_ref().filter(|root| !root.is_dir()) {
            bail!("LIND_WASM_ROOT is {}, which is not a folder", root.display());
        }
        let (roots, advice) = match (&settings.sysroot, &settings.root) {
            (Some(sysroot), _) => (vec![sysroot.clone()], "Correct --sysroot or LIND_SYSROOT."),
            (None, Some(root)) => (
                TREE_SYSROOTS.map(|dir| root.join(dir)).to_vec(),
                "Run `make sysroot` in the Lind tree, or correct LIND_WASM_ROOT.",
            ),
            (None, None) => (
                SYSTEM_SYSROOTS.map(PathBuf::from).to_vec(),
                "Set LIND_WASM_ROOT to a built Lind tree, or install wasi-libc to build for WASI.",
            ),
        };
        let candidates: Vec<_> =
            roots.iter().flat_map(|root| TARGET_DIRS.map(|target| (root, target))).collect();
        let libc = |&(root, target): &(&PathBuf, &str)| root.join("lib").join(target).join("libc.a");
        let Some(&(root, target)) = candidates.iter().find(|candidate| libc(candidate).is_file()) else {
            bail!(
                "cannot find a sysroot; looked for:{}\n{advice}",
                listing(&candidates.iter().map(libc).collect::<Vec<_>>())
            );
        };

        let root = std::path::absolute(root)?;
        let lib = root.join("lib").join(target);
        let include = Some(root.join("include").join(target))
            .filter(|dir| dir.is_dir())
            .unwrap_or(root.join("include"));
        if !lib.join(LIND_OBJECT).is_file() {
            return Ok(Self { root, include, lib, profile: &WASI, setjmp: None, tree: None });
        }
        let has_exceptions = archive_defines(&lib.join("libc.a"), "saveSetjmp")?;
        let setjmp = Some(if has_exceptions { SetjmpMode::Exceptions } else { SetjmpMode::Asyncify });
        Ok(Self { root, include, lib, profile: &LIND, setjmp, tree: LindTree::find(settings) })
    }

    /// The libc.so that Lind's own `lind_run` loads, which shows the tree's function-pointer ABI.
    pub fn deployed_libc(&self) -> PathBuf {
        let deployed = self.tree.as_ref().map(|tree| tree.lindfs().join("lib/libc.so"));
        deployed.filter(|path| path.is_file()).unwrap_or_else(|| self.lib.join("libc.so"))
    }
}

fn archive_defines(path: &Path, symbol: &str) -> Result<bool> {
    let mut found = false;
    for_each_archive_symbol(path, |name| found |= name == symbol.as_bytes())?;
    Ok(found)
}

/// Visits the symbols in an archive's index.
pub fn for_each_archive_symbol(path: &Path, mut visit: impl FnMut(&[u8])) -> Result<()> {
    let contents = files::read(path)?;
    let mut list = || {
        let symbols = ArchiveFile::parse((*contents).as_ref())?.symbols()?;
        symbols.into_iter().flatten().try_for_each(|symbol| symbol.map(|symbol| visit(symbol.name())))
    };
    list().map_err(|error| anyhow::anyhow!("{}: damaged archive: {error}", path.display()))
}
