//! Reading inputs, and writing outputs whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::interrupt;

/// The most that is read from a pipe: the largest module, and a byte to tell that it is too long.
const STREAM_LIMIT: u64 = (1 << 30) + 1;

/// A file's bytes.
pub type Contents = Box<dyn AsRef<[u8]> + Send + Sync>;

/// Reads a file, or standard input for `-`.
pub fn read(path: &Path) -> Result<Contents> {
    let slurp = |stream: &mut dyn Read| {
        let mut bytes = Vec::new();
        stream.take(STREAM_LIMIT).read_to_end(&mut bytes).map(|_| Box::new(bytes) as Contents)
    };
    let open = || -> io::Result<Contents> {
        if path == "-" {
            return slurp(&mut io::stdin());
        }
        let mut file = File::open(path)?;
        if !file.metadata()?.is_file() {
            return slurp(&mut file);
        }
        // SAFETY: our own outputs replace a file rather than change it. Like any linker, we
        // count on nobody else changing an input while we run.
        Ok(Box::new(unsafe { memmap2::Mmap::map(&file) }?))
    };
    open().with_context(|| format!("cannot read {}", path.display()))
}

/// Returns what is on standard input, and puts a file with the same in its place, for a child to read.
pub fn peek_standard_input() -> Result<Vec<u8>> {
    let bytes = (*read("-".as_ref())?).as_ref().to_vec();
    let mut copy = tempfile::tempfile().context("cannot create a temporary file")?;
    copy.write_all(&bytes).context("cannot write a temporary file")?;
    // SAFETY: descriptor 0 stays open, and nothing of it is buffered any more.
    if unsafe { libc::dup2(copy.as_raw_fd(), libc::STDIN_FILENO) } < 0 {
        return Err(io::Error::last_os_error().into());
    }
    rewind_standard_input()?;
    Ok(bytes)
}

/// Lets a further child read it, after [`peek_standard_input`].
pub fn rewind_standard_input() -> Result<()> {
    Ok(rustix::fs::seek(io::stdin(), rustix::fs::SeekFrom::Start(0)).map(drop)?)
}

/// Reads a text file that a user wrote, without its byte-order mark and with LF for every line end.
/// It stays bytes, since the paths in it need not be UTF-8.
pub fn read_text(path: &Path) -> Result<Vec<u8>> {
    let contents = read(path)?;
    let bytes = (*contents).as_ref();
    ensure!(!bytes.contains(&0), "{} has null bytes, as UTF-16 does; text must be UTF-8", path.display());
    let mut text = Vec::with_capacity(bytes.len());
    let mut bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).iter().peekable();
    while let Some(&byte) = bytes.next() {
        match byte {
            b'\r' if bytes.peek() == Some(&&b'\n') => {}
            b'\r' => text.push(b'\n'),
            _ => text.push(byte),
        }
    }
    Ok(text)
}

/// The permissions of a new file, before the umask.
pub const EXECUTABLE: u32 = 0o777;
pub const PLAIN: u32 = 0o666;

/// Writes `path` through a temporary file beside it. `-` and devices are written directly.
pub fn write_whole(
    path: &Path,
    mode: u32,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let attempt = || {
        if path == "-" {
            return write(&mut io::stdout().lock());
        }
        if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
            return write(&mut File::options().write(true).open(path)?);
        }
        let mut pending = interrupt::pending();
        let mut file = tempfile::Builder::new()
            .prefix(".lind-cc")
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(path.parent().unwrap_or(path))?;
        pending.paths.push(file.path().to_owned());
        drop(pending);
        write(file.as_file_mut())?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

pub fn write_bytes(path: &Path, bytes: &[u8]) -> Result<()> {
    create_dir(path.parent().unwrap_or(path))?;
    write_whole(path, PLAIN, |file| file.write_all(bytes))
}

pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let contents = read(from)?;
    create_dir(to.parent().unwrap_or(to))?;
    write_whole(to, fs::metadata(from)?.mode(), |file| file.write_all((*contents).as_ref()))
}

pub fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(from).follow_links(true) {
        let entry = entry?;
        if entry.file_type().is_file() {
            copy(entry.path(), &to.join(entry.path().strip_prefix(from)?))?;
        }
    }
    Ok(())
}

pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

/// A folder in `parent` that is removed when it is dropped, or on an interrupt.
pub fn scratch_in(parent: &Path) -> Result<TempDir> {
    let mut pending = interrupt::pending();
    let dir = tempfile::Builder::new().prefix("lind-cc-").tempdir_in(parent);
    let dir = dir.with_context(|| format!("cannot create a temporary folder in {}", parent.display()))?;
    pending.paths.push(dir.path().to_owned());
    Ok(dir)
}

pub fn scratch() -> Result<TempDir> {
    scratch_in(&std::env::temp_dir())
}

pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|m| (m.dev(), m.ino()));
    identity(a).is_some_and(|a| Some(a) == identity(b))
}

/// A failed command removes its output, and a good one replaces it.
pub fn check_is_not_output(input: &Path, output: &Path) -> Result<()> {
    ensure!(!is_same_file(input, output), "the input file {} is the output file too", input.display());
    Ok(())
}
