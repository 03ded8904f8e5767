//! Gives a module in the shell the descriptors beyond the standard three, as a native program has them.
//!
//! `lind-boot` inherits them, but enters only what a program's own call returns in its table. So the C
//! library asks for a socket of a family that does not exist, with the descriptor as its protocol. That call
//! is [traced](super::traced_calls), and the tracer makes it return that descriptor. Without a tracer it fails.

use std::os::fd::RawFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use nix::unistd::Pid;

/// The size of the runtime's table.
const DESCRIPTOR_COUNT: RawFd = 1024;

static CLOSED: OnceLock<Vec<RawFd>> = OnceLock::new();

/// Before `main`, by when Rust has opened `/dev/null` in their place.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = note_closed;

extern "C" fn note_closed() {
    // SAFETY: the call only reads a flag.
    CLOSED.get_or_init(|| (0..3).filter(|&fd| unsafe { libc::fcntl(fd, libc::F_GETFD) } < 0).collect());
}

/// Those of the standard three that we were started without.
pub fn closed() -> Vec<RawFd> {
    CLOSED.get().cloned().unwrap_or_default()
}

/// In rising order. This must come before we connect to make's jobserver, which hides its descriptors.
pub fn list() -> Vec<RawFd> {
    let numbers = numbers_in(Path::new("/proc/self/fd"));
    // SAFETY: the call only reads a flag. Whatever we have opened ourselves has it set.
    let is_inherited = |&fd: &RawFd| unsafe { libc::fcntl(fd, libc::F_GETFD) } == 0;
    let mut inherited: Vec<RawFd> =
        numbers.filter(|fd| (3..DESCRIPTOR_COUNT).contains(fd)).filter(is_inherited).collect();
    inherited.sort_unstable();
    inherited
}

/// In the child that is about to become `lind-boot`.
pub fn keep_open(descriptors: &[RawFd]) {
    for &fd in descriptors {
        // SAFETY: the call changes only a flag of this process.
        unsafe { libc::fcntl(fd, libc::F_SETFD, 0) };
    }
}

/// A further descriptor of `lind-boot` for its standard output, if that is a pipe or socket, and `inherited` lacks it.
pub fn find_copy_of_output(thread: Pid, inherited: &[RawFd]) -> Option<RawFd> {
    let folder = PathBuf::from(format!("/proc/{thread}/fd"));
    // The kernel names those by their inodes, and files by their paths.
    let output = folder.join("1").read_link().ok().filter(|name| name.is_relative())?;
    let mut others = numbers_in(&folder).filter(|fd| *fd > libc::STDERR_FILENO && !inherited.contains(fd));
    others.find(|fd| folder.join(fd.to_string()).read_link().is_ok_and(|name| name == output))
}

fn numbers_in(folder: &Path) -> impl Iterator<Item = RawFd> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}
