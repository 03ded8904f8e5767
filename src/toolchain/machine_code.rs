//! Compiles modules ahead of time, with the runtime's own compiler, and caches the result.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, IsTerminal};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::{LindTree, Settings, cache};
use crate::system::files;
use crate::system::process::{Command, joined};

const ENTRY_PREFIX: &str = "machine-code-";
const FILE: &str = "module.cwasm";

const LIMIT_VARIABLE: &str = "LIND_RUN_CACHE_MB";
const DEFAULT_LIMIT_MB: u64 = 2048;
/// Compiling a module of this size takes about a second.
const LONG_COMPILE: usize = 500_000;

/// Writes the precompiled form of `input` to `output`, which may be the same file.
pub fn precompile(tree: &LindTree, input: &Path, output: &Path) -> Result<()> {
    let (contents, mode) = (files::read(input)?, fs::metadata(input)?.mode());
    compile(tree, (*contents).as_ref(), output, mode, &[]).with_context(|| input.display().to_string())
}

fn compile(tree: &LindTree, module: &[u8], output: &Path, mode: u32, boot_flags: &[OsString]) -> Result<()> {
    // lind-boot chooses the name of its output, so it works on a copy.
    let scratch = files::scratch()?;
    let copy = scratch.path().join("module.wasm");
    files::write_bytes(&copy, module)?;
    // It would write a log into the Lind tree, and needs a folder for a cache that it does not use.
    let mut boot = Command::new("/usr/bin/env");
    boot.args(["-i", "LIND_LOG_OUTPUT=none"]).arg(joined("HOME=", scratch.path()));
    boot.arg(std::path::absolute(tree.boot()?)?).args(boot_flags).arg("--precompile").arg(&copy).read()?;
    let compiled = files::read(&copy.with_extension("cwasm"))?;
    files::write_whole(output, mode, |file| file.write_all((*compiled).as_ref()))
}

/// Machine code for one runtime on this machine, by the contents of each module.
pub struct CodeCache {
    settings: Settings,
    tree: LindTree,
    boot_flags: Vec<OsString>,
    engine_key: String,
    opened_at: SystemTime,
}

impl CodeCache {
    pub fn new(settings: &Settings, tree: &LindTree, boot_flags: &[OsString]) -> Result<Self> {
        // The code is for this processor's features, and a home folder may serve several machines.
        let processor = BufReader::new(File::open("/proc/cpuinfo")?).lines().map_while(Result::ok);
        let features = processor
            .take_while(|line| !line.is_empty())
            .find(|line| line.starts_with("flags") || line.starts_with("Features"));
        let engine_key = cache::key(&(cache::stamp(&tree.boot()?), boot_flags, features));
        Ok(Self {
            settings: settings.clone(),
            tree: tree.clone(),
            boot_flags: boot_flags.to_vec(),
            engine_key,
            opened_at: SystemTime::now(),
        })
    }

    /// The precompiled form of a module, alone in a folder of the cache.
    pub fn of_file(&self, module: &Path) -> Result<PathBuf> {
        self.of_bytes((*files::read(module)?).as_ref(), module)
    }

    pub fn of_bytes(&self, module: &[u8], name: &Path) -> Result<PathBuf> {
        // A program can have modules of its own compiled, so it must not be able to forge another's key.
        let entry = format!("{ENTRY_PREFIX}{}-{:.32}", self.engine_key, blake3::hash(module).to_hex());
        let dir = cache::get_or_build(&self.settings, &entry, |dir| {
            let _progress = (module.len() >= LONG_COMPILE).then(|| show_progress(name));
            compile(&self.tree, module, &dir.join(FILE), files::EXECUTABLE, &self.boot_flags)
                .with_context(|| name.display().to_string())?;
            make_room(fs::metadata(dir.join(FILE))?.len(), self.opened_at)
        })?;
        // An installed prefix may be read-only, and is never trimmed.
        let _ = File::open(&dir).and_then(|dir| dir.set_modified(SystemTime::now()));
        Ok(dir.join(FILE))
    }
}

fn show_progress(name: &Path) -> ProgressBar {
    let is_seen = std::io::stderr().is_terminal();
    let target = if is_seen { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
    let style = ProgressStyle::with_template("{spinner} compiling {msg} for this machine, once ({elapsed})");
    let progress = ProgressBar::with_draw_target(None, target)
        .with_style(style.expect("the template is valid"))
        .with_message(name.file_name().unwrap_or_default().display().to_string());
    progress.enable_steady_tick(Duration::from_millis(200));
    progress
}

/// Removes the entries that were used longest ago, until one of `size` bytes fits beside the others.
/// Those used since `spared_since` may be about to be mounted.
fn make_room(size: u64, spared_since: SystemTime) -> Result<()> {
    let limit = std::env::var(LIMIT_VARIABLE).map_or(Ok(DEFAULT_LIMIT_MB), |text| text.parse());
    let limit = limit.with_context(|| format!("{LIMIT_VARIABLE} must be a number"))?.saturating_mul(1 << 20);
    let mut entries = Vec::new();
    for entry in fs::read_dir(cache::user_cache()?)?.flatten() {
        // Another process may be removing it too.
        if entry.file_name().to_string_lossy().starts_with(ENTRY_PREFIX)
            && let Ok(files) = fs::read_dir(entry.path())
            && let Ok(last_use) = entry.metadata().and_then(|dir| dir.modified())
        {
            let size: u64 = files.flatten().flat_map(|file| file.metadata()).map(|file| file.len()).sum();
            entries.push((last_use, size, entry.path()));
        }
    }
    entries.sort_unstable();
    let mut total = size;
    for (last_use, size, dir) in entries.into_iter().rev() {
        total += size;
        if total > limit && last_use < spared_since {
            cache::remove(&dir);
        }
    }
    Ok(())
}
