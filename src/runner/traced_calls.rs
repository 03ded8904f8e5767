//! The two system calls of `lind-boot` at which a seccomp filter stops it for us, its tracer.

use std::io;
use std::mem::offset_of;
use std::os::fd::RawFd;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, seccomp_data, sock_filter};
use nix::unistd::Pid;

/// A family of sockets that does not exist. `shims/libc/process/start.c` has it too.
const FAMILY: u32 = 0x4c43;

pub enum TracedCall {
    /// A socket of that family, with a descriptor as its protocol: see [`super::inherited`].
    Inherit(RawFd),
    /// The same for standard input or output, of which the program has made a copy. Once `lind-boot`
    /// and we have let go of it, the other end of a pipe notices when the program closes that.
    Release(RawFd),
    /// The same for the copy of standard output that `lind-boot` makes at its start, and forgets.
    ReleaseStray,
    /// A write to standard error, and whether its bytes lie on the thread's own stack.
    Complain { address: u64, size: usize, is_on_stack: bool },
}

/// In the child that is about to become `lind-boot`. Without a tracer, both calls would fail.
pub fn install_filter() -> io::Result<()> {
    let step = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let skip_unless = |value: u32, steps: u8| step(BPF_JMP | BPF_JEQ | BPF_K, value, 0, steps);
    let trace_call_with = |number: libc::c_long, first_argument: u32| {
        [
            load(offset_of!(seccomp_data, nr)),
            skip_unless(number as u32, 3),
            load(offset_of!(seccomp_data, args)),
            skip_unless(first_argument, 1),
            step(BPF_RET | BPF_K, libc::SECCOMP_RET_TRACE, 0, 0),
        ]
    };
    let steps = [
        trace_call_with(libc::SYS_socket, FAMILY),
        trace_call_with(libc::SYS_write, libc::STDERR_FILENO as u32),
        [step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0, 0); 5],
    ];
    let steps = steps.as_flattened();
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_ptr().cast_mut() };
    rustix::thread::set_no_new_privs(true)?;
    let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW);
    // SAFETY: the kernel copies the filter.
    let outcome = unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const filter) };
    if outcome == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

#[cfg(target_arch = "x86_64")]
impl TracedCall {
    /// For a thread that the filter has stopped.
    pub fn of(thread: Pid) -> Option<Self> {
        const LARGEST_FRAMES: u64 = 64 << 10;
        let registers = nix::sys::ptrace::getregs(thread).ok()?;
        if registers.orig_rax == libc::SYS_socket as u64 {
            return Some(match registers.rdx as RawFd {
                fd @ (libc::STDIN_FILENO | libc::STDOUT_FILENO) => Self::Release(fd),
                -1 => Self::ReleaseStray,
                fd => Self::Inherit(fd),
            });
        }
        let is_on_stack = registers.rsi.wrapping_sub(registers.rsp) < LARGEST_FRAMES;
        Some(Self::Complain { address: registers.rsi, size: registers.rdx as usize, is_on_stack })
    }

    /// Has the thread call `dup2` instead.
    pub fn duplicate(thread: Pid, fd: RawFd, onto: RawFd) {
        use nix::sys::ptrace::{getregs, setregs};
        if let Ok(mut registers) = getregs(thread) {
            registers.orig_rax = libc::SYS_dup2 as u64;
            (registers.rdi, registers.rsi) = (fd as u64, onto as u64);
            _ = setregs(thread, registers);
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl TracedCall {
    pub fn of(_: Pid) -> Option<Self> {
        None
    }

    pub fn duplicate(_: Pid, _: RawFd, _: RawFd) {}
}
