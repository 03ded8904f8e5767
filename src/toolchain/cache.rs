//! Folders that are built once and then only read, named by a hash of what went into them.
//!
//! They lie in the installed prefix if `lind-toolchain install` put them there, and otherwise in
//! a cache that is private to the user. A folder appears by a rename, so it is whole or absent.

use std::fs::{self, DirBuilder, File};
use std::hash::Hash;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::Settings;
use crate::system::files;

/// Within an installed prefix.
pub const INSTALLED: &str = "lib/lind-cc";
/// Names the user's cache. Test suites move `HOME`, so the shell and Debian builds set this.
pub const VARIABLE: &str = "LIND_CC_CACHE";

pub fn key(inputs: &impl Hash) -> String {
    let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
    inputs.hash(&mut hasher);
    format!("{:016x}", hasher.digest())
}

/// Stands for a file's contents in a key.
pub fn stamp(path: &Path) -> impl Hash + use<> {
    (
        path.canonicalize().ok(),
        fs::metadata(path).ok().map(|file| (file.len(), file.mtime(), file.mtime_nsec())),
    )
}

/// A hash of a file's contents, or of the names and contents of all files below a folder.
pub fn content_key(path: &Path) -> Result<String> {
    let mut hashes = Vec::new();
    for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            let hash = xxhash_rust::xxh3::xxh3_128((*files::read(entry.path())?).as_ref());
            hashes.push((entry.path().strip_prefix(path)?.to_owned(), hash));
        }
    }
    Ok(key(&hashes))
}

/// A text that is costly to work out. Without a cache to keep it in, it is worked out each time.
pub fn remember(
    settings: &Settings,
    name: &str,
    work_out: impl FnOnce() -> Result<String>,
) -> Result<String> {
    const FILE: &str = "text";
    if let Some(dir) = find(settings, name) {
        return Ok(fs::read_to_string(dir.join(FILE))?);
    }
    let text = work_out()?;
    let _ = get_or_build(settings, name, |dir| files::write_bytes(&dir.join(FILE), text.as_bytes()));
    Ok(text)
}

/// A [`content_key`], with the folder of the cache that remembers it.
pub struct TreeKey {
    pub key: String,
    pub entry: Option<PathBuf>,
}

/// Reading many files would take longer than a small link, so it is done once for each state of them.
pub fn tree_key(settings: &Settings, dir: &Path) -> Result<TreeKey> {
    let mut stamps = Vec::new();
    for entry in walkdir::WalkDir::new(dir.canonicalize()?).follow_links(true).sort_by_file_name() {
        let path = entry?.into_path();
        let file = fs::metadata(&path)?;
        stamps.push((path, file.len(), file.mtime(), file.mtime_nsec()));
    }
    let name = format!("tree-key-{}", key(&stamps));
    Ok(TreeKey { key: remember(settings, &name, || content_key(dir))?, entry: find(settings, &name) })
}

/// Where folders are looked for, in order. The user's cache is made only if the search gets that far.
pub fn places(settings: &Settings) -> impl Iterator<Item = PathBuf> {
    let installed = settings.prefix.as_ref().map(|prefix| prefix.join(INSTALLED));
    installed.into_iter().chain(std::iter::once_with(user_cache).flatten())
}

pub fn find(settings: &Settings, name: &str) -> Option<PathBuf> {
    places(settings).map(|place| place.join(name)).find(|dir| dir.is_dir())
}

/// Copies folders of the cache into `place`, unless they are there.
pub fn copy_entries(entries: &[PathBuf], place: &Path) -> Result<()> {
    for entry in entries {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        build_in(place, &name, |copy| files::copy_tree(entry, copy))?;
    }
    Ok(())
}

/// The folder `name`, which `build` fills if it does not exist yet.
pub fn get_or_build(
    settings: &Settings,
    name: &str,
    build: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    match find(settings, name) {
        Some(found) => Ok(found),
        None => build_in(&user_cache()?, name, build),
    }
}

pub fn build_in(parent: &Path, name: &str, build: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    // Under `make -j` one process builds, and the others wait for it.
    let lock = File::create(parent.join(format!("{name}.lock")));
    let lock = lock.with_context(|| format!("cannot write in {}", parent.display()))?;
    lock.lock()?;
    let dir = parent.join(name);
    if !dir.is_dir() {
        let scratch = files::scratch_in(parent)?;
        let staged = scratch.path().join(name);
        files::create_dir(&staged)?;
        build(&staged)?;
        fs::rename(&staged, &dir).with_context(|| format!("cannot create {}", dir.display()))?;
    }
    Ok(dir)
}

/// Removes a folder of the cache in one step, unless another process has.
pub fn remove(dir: &Path) {
    if let Some(scratch) = dir.parent().and_then(|parent| files::scratch_in(parent).ok()) {
        let _ = fs::rename(dir, scratch.path().join("removed"));
        let _ = fs::remove_file(dir.with_added_extension("lock"));
    }
}

pub fn user_cache() -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let user = rustix::process::geteuid().as_raw();
    let in_home = variable("XDG_CACHE_HOME")
        .or_else(|| Some(variable("HOME")?.join(".cache")))
        .map(|dir| dir.join("lind-cc"));
    let in_temp = std::env::temp_dir().join(format!("lind-cc-cache-{user}"));
    for dir in variable(VARIABLE).or(in_home).iter().chain([&in_temp]) {
        let _ = DirBuilder::new().recursive(true).mode(0o700).create(dir);
        // What lies here is linked into programs, so nobody else may be able to put it there.
        // fakeroot would change the owner that the C library reports.
        let is_ours = |status: rustix::fs::Stat| {
            let is_dir = rustix::fs::FileType::from_raw_mode(status.st_mode).is_dir();
            is_dir && status.st_uid == user && status.st_mode & 0o022 == 0
        };
        if rustix::fs::lstat(dir).is_ok_and(is_ours) {
            return Ok(dir.clone());
        }
    }
    bail!(
        "cannot use {} as a cache: it must be a folder that only you can write; set XDG_CACHE_HOME",
        in_temp.display()
    )
}
