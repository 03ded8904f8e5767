//! Gives a module in the shell the descriptors beyond the standard three, as a native program has them.
//!
//! `lind-boot` inherits them, but enters only what a program's own call returns in its table. So the C
//! library asks for a socket of a family that does not exist, with the descriptor as its protocol. A
//! seccomp filter stops that call for the tracer, who makes a `dup` of it. Without a tracer it fails.

use std::io;
use std::os::fd::RawFd;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};
use nix::unistd::Pid;

/// As in `shims/libc/process/start.c`.
const FAMILY: u32 = 0x4c43;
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
pub fn prepare(descriptors: &[RawFd]) -> io::Result<()> {
    if descriptors.is_empty() {
        return Ok(());
    }
    let step = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0);
    let skip_unless = |value: u32, steps: u8| step(BPF_JMP | BPF_JEQ | BPF_K, value, steps);
    let mut steps = [
        load(std::mem::offset_of!(libc::seccomp_data, nr)),
        skip_unless(libc::SYS_socket as u32, 3),
        load(std::mem::offset_of!(libc::seccomp_data, args)),
        skip_unless(FAMILY, 1),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_TRACE, 0),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true)?;
    // SAFETY: the calls change only flags of this process, and the kernel copies the filter.
    let outcome = unsafe {
        for &fd in descriptors {
            libc::fcntl(fd, libc::F_SETFD, 0);
        }
        let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW);
        libc::syscall(libc::SYS_seccomp, mode, flags, &raw const filter)
    };
    if outcome == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// For a thread that the filter has stopped. Any other descriptor leaves the call to fail.
#[cfg(target_arch = "x86_64")]
pub fn hand_over(thread: Pid, descriptors: &[RawFd]) {
    use nix::sys::ptrace::{getregs, setregs};
    if let Ok(mut registers) = getregs(thread)
        && descriptors.contains(&(registers.rdx as RawFd))
    {
        (registers.orig_rax, registers.rdi) = (libc::SYS_dup as u64, registers.rdx);
        _ = setregs(thread, registers);
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub fn hand_over(_: Pid, _: &[RawFd]) {}
