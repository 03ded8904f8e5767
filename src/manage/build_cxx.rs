//! Takes the C++ runtime's sources from LLVM's, keeps them, and builds the runtime a first time.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::driver::CxxRuntime;
use crate::system::files;
use crate::system::process::Command;
use crate::toolchain::cxx::Sources;
use crate::toolchain::{Toolchain, cache};

/// The parts of an LLVM tree that are needed.
const PUBLIC_HEADERS: [&str; 2] = ["libcxx/include", "libcxxabi/include"];
const ASSERTION_HANDLER: &str = "libcxx/vendor/llvm/default_assertion_handler.in";
const CODE: [&str; 8] = [
    "libcxx/src",
    "libcxxabi/src",
    "libunwind/include",
    "libunwind/src",
    "compiler-rt/include",
    "compiler-rt/lib/profile",
    "compiler-rt/lib/sanitizer_common",
    "compiler-rt/lib/ubsan",
];

fn place(toolchain: &Toolchain) -> Result<PathBuf> {
    match &toolchain.settings.prefix {
        Some(prefix) => Ok(prefix.join(cache::INSTALLED)),
        None => cache::user_cache(),
    }
}

/// `source` is an LLVM source tree or archive.
pub fn keep_sources(toolchain: &Toolchain, source: &Path) -> Result<()> {
    let scratch = files::scratch()?;
    let tree = unpack(source, scratch.path())?;
    take_sources(&tree, scratch.path().join("taken"))?.keep_in(&place(toolchain)?)
}

/// Builds the runtime from the sources that are kept, unless it is there. Returns its archive.
pub fn build(toolchain: &Toolchain) -> Result<PathBuf> {
    let runtime = CxxRuntime::find(toolchain).context("the sources are gone from the cache")?;
    // Other users of a prefix do not share our cache.
    cache::copy_entries(&runtime.build(toolchain)?, &place(toolchain)?)?;
    runtime.archive(toolchain)
}

fn unpack(source: &Path, scratch: &Path) -> Result<PathBuf> {
    let mut tree = std::path::absolute(source)?;
    if !source.is_dir() {
        eprintln!("unpacking {}", source.display());
        let mut tar = Command::new("tar");
        tar.arg("-xf").arg(&tree).arg("-C").arg(scratch).args([
            "--strip-components=1",
            "--wildcards",
            "--no-wildcards-match-slash",
        ]);
        let parts = PUBLIC_HEADERS.iter().chain(&CODE).chain([&ASSERTION_HANDLER]);
        tar.args(parts.map(|part| format!("*/{part}"))).read()?;
        tree = scratch.to_owned();
    }
    // The names of the configuration's macros change from one version to the next.
    let config = tree.join("libcxx/include/__config");
    let text = files::read_text(&config)
        .with_context(|| format!("{} is not an LLVM source tree", source.display()))?;
    if !String::from_utf8_lossy(&text).contains("define _LIBCPP_VERSION 19") {
        bail!("{} is not LLVM 19, which is the version that lind-cc can build", source.display());
    }
    Ok(tree)
}

fn take_sources(tree: &Path, dir: PathBuf) -> Result<Sources> {
    let sources = Sources { dir };
    for part in PUBLIC_HEADERS {
        files::copy_tree(&tree.join(part), &sources.headers())?;
    }
    files::copy(&tree.join(ASSERTION_HANDLER), &sources.headers().join("__assertion_handler"))?;
    for part in CODE {
        files::copy_tree(&tree.join(part), &sources.dir.join(part))?;
    }
    Ok(sources)
}
