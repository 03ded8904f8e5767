//! Compiles modules ahead of time, with the runtime's own compiler.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{LindTree, Settings, cache};
use crate::system::files;
use crate::system::process::Command;

/// Writes the precompiled form of `input` to `output`, which may be the same file.
pub fn precompile(tree: &LindTree, input: &Path, output: &Path, boot_flags: &[OsString]) -> Result<()> {
    // lind-boot chooses the name of its output, so it works on a copy.
    let scratch = files::scratch()?;
    let copy = scratch.path().join("module.wasm");
    files::copy(input, &copy)?;
    let mut boot = Command::new(tree.boot()?);
    boot.args(boot_flags)
        .arg("--precompile")
        .arg(&copy)
        .read()
        .with_context(|| input.display().to_string())?;
    let compiled = files::read(&copy.with_extension("cwasm"))?;
    files::write_whole(output, std::fs::metadata(input)?.mode(), |file| file.write_all((*compiled).as_ref()))
}

/// The precompiled form of a library, alone in a folder of the cache.
pub fn cached(
    settings: &Settings,
    tree: &LindTree,
    module: &Path,
    boot_flags: &[OsString],
) -> Result<PathBuf> {
    // The code is for this processor's features, and a home folder may serve several machines.
    let processor = BufReader::new(File::open("/proc/cpuinfo")?).lines().map_while(Result::ok);
    let machine = processor
        .take_while(|line| !line.is_empty())
        .find(|line| line.starts_with("flags") || line.starts_with("Features"));
    let key = cache::key(&(cache::content_key(module)?, cache::stamp(&tree.boot()?), boot_flags, machine));
    let name = Path::new(module.file_name().unwrap_or_default()).with_extension("cwasm");
    let dir = cache::get_or_build(settings, &format!("machine-code-{key}"), |dir| {
        precompile(tree, module, &dir.join(&name), boot_flags)
    })?;
    Ok(dir.join(name))
}
