//! Gives a module in the shell the descriptors beyond the standard three, as a native program has them.
//!
//! `lind-boot` inherits them, but enters only what a program's own call returns in its table. So the C
//! library asks for a socket of a family that does not exist, with the descriptor as its protocol. That call
//! is [traced](super::traced_calls), and the tracer makes a `dup` of it. Without a tracer it fails.

use std::os::fd::RawFd;

/// The size of the runtime's table.
const DESCRIPTOR_COUNT: RawFd = 1024;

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
