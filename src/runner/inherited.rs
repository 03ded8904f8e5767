//! Gives a module in the shell the descriptors beyond the standard three, as a native program has them.
//!
//! `lind-boot` inherits them, but enters only what a program's own call returns in its table. So the C
//! library asks for a socket of a family that does not exist, with the descriptor as its protocol. That call
//! is [traced](super::traced_calls), and the tracer makes a `dup` of it. Without a tracer it fails.

use std::os::fd::RawFd;
use std::sync::OnceLock;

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
    let open = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let numbers = open.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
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
