//! Runs `lind-boot` as a traced child, to see each trap before the engine does.
//!
//! The runtime itself reports a trap only in the first program, tells a parent that the child exited
//! with 1, and lets a process whose thread has trapped hang. A trap is a signal to the host thread, so a
//! tracer can say where it happened and in which process. Where tracing is forbidden, the run goes on without.

use std::collections::HashMap;
use std::io::Write;
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicI32, Ordering};

use anyhow::{Context, Result};
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use rustix::fs::Mode;
use rustix::process::{Resource, Rlimit, setrlimit};
use rustix::thread::{self, CapabilitySet};

use super::inspect::{Panic, Process, Profile, Trap};
use super::mailbox::{Field, Mailbox};
use super::traced_calls::{self, TracedCall};
use super::{inherited, signals};
use crate::system::interrupt;

pub const FIRST_PROCESS: i32 = 1;

/// For any thread to end it.
static BOOT: AtomicI32 = AtomicI32::new(0);

#[derive(Clone, Copy)]
pub enum Ending {
    Exited(i32),
    /// We die of the same signal.
    Killed(i32),
}

impl Ending {
    pub fn end_now(self) -> ! {
        interrupt::clean_up();
        match BOOT.load(Ordering::SeqCst) {
            0 => {}
            boot => _ = kill(Pid::from_raw(boot), Signal::SIGKILL),
        }
        let status = match self {
            Self::Exited(status) => status,
            Self::Killed(signal) => {
                // A core file would be ours, not the program's.
                _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
                _ = signal_hook::low_level::emulate_default_handler(signal);
                128 + signal
            }
        };
        std::process::exit(status)
    }
}

pub struct Supervisor<'s> {
    pub mailbox: &'s Mailbox,
    pub process: Process<'s>,
    pub profile: Option<Profile>,
    /// Whether we die of the signal that the program dies of, rather than exit with 128 plus its number.
    pub dies_alike: bool,
    pub inherited: &'s [RawFd],
    /// Those of them that the program has not taken yet. Once it has closed one, the number may mean anything.
    pub unclaimed: Vec<RawFd>,
    pub umask: Mode,
}

impl Supervisor<'_> {
    pub fn run(mut self, mut boot: Command) -> Result<Ending> {
        let (blocked, profiles) = (signals::blocked_in_boot(), self.profile.is_some());
        let (descriptors, umask) = (self.inherited.to_vec(), self.umask);
        // SAFETY: these are plain system calls.
        unsafe {
            boot.pre_exec(move || {
                rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
                drop_privileges()?;
                rustix::process::umask(umask);
                inherited::keep_open(&descriptors);
                blocked.thread_set_mask()?;
                match ptrace::traceme() {
                    Ok(()) => traced_calls::install_filter()?,
                    Err(error) if profiles => return Err(error.into()),
                    Err(_) => {}
                }
                if profiles {
                    Profile::start_clock();
                }
                Ok(())
            })
        };
        let boot = Pid::from_raw(boot.spawn().context("cannot run lind-boot")?.id().cast_signed());
        BOOT.store(boot.as_raw(), Ordering::SeqCst);
        let ending = self.watch(boot)?;
        if let Some(profile) = &self.profile {
            report(profile);
        }
        Ok(ending)
    }

    fn watch(&mut self, boot: Pid) -> Result<Ending> {
        // For each thread, the process of the thread that started it.
        let mut started_by: HashMap<Pid, i32> = HashMap::new();
        loop {
            // Other threads of ours have children of their own.
            match waitpid(None, Some(WaitPidFlag::__WALL | WaitPidFlag::__WNOTHREAD)) {
                Ok(WaitStatus::Exited(thread, status)) if thread == boot => {
                    BOOT.store(0, Ordering::SeqCst);
                    let signal = i32::from(self.mailbox.get(Field::FirstProcessDiedOf, 0));
                    return Ok(if signal != 0 && status == 128 + signal {
                        self.death(signal)
                    } else {
                        Ending::Exited(status)
                    });
                }
                Ok(WaitStatus::Signaled(thread, signal, _)) if thread == boot => {
                    BOOT.store(0, Ordering::SeqCst);
                    return Ok(Ending::Killed(signal as i32));
                }
                Ok(WaitStatus::Exited(thread, _) | WaitStatus::Signaled(thread, ..)) => {
                    _ = started_by.remove(&thread)
                }
                Ok(WaitStatus::PtraceEvent(thread, _, libc::PTRACE_EVENT_SECCOMP)) => {
                    if let Some(ending) = self.on_call(thread, &started_by) {
                        return Ok(ending);
                    }
                }
                Ok(WaitStatus::PtraceEvent(thread, ..)) => {
                    if let Ok(new) = ptrace::getevent(thread) {
                        started_by.insert(Pid::from_raw(new as i32), Place::of(thread, &started_by).process);
                    }
                    _ = ptrace::cont(thread, None);
                }
                Ok(WaitStatus::Stopped(thread, signal)) => {
                    if let Some(ending) = self.on_signal(thread, signal, &started_by) {
                        return Ok(ending);
                    }
                }
                Ok(_) | Err(nix::Error::EINTR) => {}
                Err(error) => return Err(error).context("cannot wait for lind-boot"),
            }
        }
    }

    fn death(&self, signal: i32) -> Ending {
        if self.dies_alike { Ending::Killed(signal) } else { Ending::Exited(128 + signal) }
    }

    /// Lets the thread go on, unless the runtime is about to say that it has panicked. It would then
    /// abort, or lose a thread that others wait for.
    fn on_call(&mut self, thread: Pid, started_by: &HashMap<Pid, i32>) -> Option<Ending> {
        match TracedCall::of(thread) {
            Some(TracedCall::Inherit(fd)) if self.unclaimed.contains(&fd) => {
                self.unclaimed.retain(|other| *other != fd);
                TracedCall::duplicate(thread, fd, fd);
            }
            Some(TracedCall::Release(fd)) => {
                // Standard error takes its place, so that nothing else gets the number.
                TracedCall::duplicate(thread, libc::STDERR_FILENO, fd);
                // SAFETY: we use neither descriptor, and it stays open.
                unsafe { libc::dup2(libc::STDERR_FILENO, fd) };
            }
            Some(TracedCall::ReleaseStray) => {
                if let Some(stray) = inherited::find_copy_of_output(thread, self.inherited) {
                    TracedCall::duplicate(thread, libc::STDERR_FILENO, stray);
                }
            }
            // What a program writes lies in its own memory.
            Some(TracedCall::Complain { address, size, is_on_stack: true }) => {
                if let Some(panic) = Panic::examine(thread, &mut self.process, address, size) {
                    report(format_args!(
                        "the Lind runtime failed in {}: {panic}",
                        Place::of(thread, started_by)
                    ));
                    return Some(self.death(libc::SIGABRT));
                }
            }
            _ => {}
        }
        _ = ptrace::cont(thread, None);
        None
    }

    /// Lets the thread go on, unless the run ends here.
    fn on_signal(&mut self, thread: Pid, signal: Signal, started_by: &HashMap<Pid, i32>) -> Option<Ending> {
        use Signal::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSTOP, SIGTRAP, SIGTSTP, SIGTTIN, SIGTTOU};
        let mut passed_on = Some(signal);
        match signal {
            // The first stop, after the exec.
            SIGTRAP => {
                let events = Options::PTRACE_O_TRACECLONE | Options::PTRACE_O_TRACESECCOMP;
                _ = ptrace::setoptions(thread, events | Options::PTRACE_O_EXITKILL);
                passed_on = None;
            }
            // A new thread's, or a terminal's, which has stopped us too and is over now.
            SIGSTOP | SIGTSTP | SIGTTIN | SIGTTOU => passed_on = None,
            Signal::SIGPROF if let Some(profile) = &mut self.profile => {
                profile.sample(thread, &mut self.process);
                passed_on = None;
            }
            #[cfg(target_arch = "x86_64")]
            SIGILL if super::inspect::stack_limit::extend(thread, &mut self.process).is_some() => {
                passed_on = None
            }
            SIGSEGV | SIGBUS | SIGILL | SIGFPE => {
                if let Some(trap) = Trap::examine(thread, &mut self.process) {
                    let place = Place::of(thread, started_by);
                    report(format_args!("trap in {place}: {trap}"));
                    // The runtime can end only a process whose main thread traps in the engine's own code.
                    if place.process == FIRST_PROCESS || !place.is_main_thread || trap.is_in_runtime {
                        return Some(self.death(trap.signal));
                    }
                    self.mailbox.set(Field::TrappedWith, place.process, trap.signal as u8);
                }
            }
            _ => {}
        }
        _ = ptrace::cont(thread, passed_on);
        None
    }
}

/// In one write, so that the program's output cannot come between the lines. Nobody may be reading.
fn report(message: impl std::fmt::Display) {
    _ = std::io::stderr().write_all(format!("lind-run: {message}").as_bytes());
}

/// What a thread of `lind-boot` runs.
struct Place {
    process: i32,
    is_main_thread: bool,
}

impl Place {
    /// The runtime names a thread after its job.
    fn of(thread: Pid, started_by: &HashMap<Pid, i32>) -> Self {
        let name = std::fs::read_to_string(format!("/proc/{thread}/comm")).unwrap_or_default();
        let forked = name.trim_end().strip_prefix("lind-fork-").and_then(|number| number.parse().ok());
        let process = forked.or(started_by.get(&thread).copied()).unwrap_or(FIRST_PROCESS);
        Self { process, is_main_thread: !name.starts_with("lind-thread-") }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let thread = if self.is_main_thread { "" } else { "a thread of " };
        write!(f, "{thread}process {}", self.process)
    }
}

/// Leaves `lind-boot` the right to call chroot, and root the rights to the files that are shared.
fn drop_privileges() -> std::io::Result<()> {
    let mut kept = CapabilitySet::SYS_CHROOT;
    if rustix::process::geteuid().is_root() {
        kept |= CapabilitySet::CHOWN
            | CapabilitySet::DAC_OVERRIDE
            | CapabilitySet::FOWNER
            | CapabilitySet::FSETID;
        kept |= CapabilitySet::NET_BIND_SERVICE;
    }
    let mut sets = thread::capabilities(None)?;
    for capability in (sets.permitted - kept).iter().filter(|capability| capability.bits().is_power_of_two())
    {
        thread::remove_capability_from_bounding_set(capability)?;
    }
    sets.inheritable = CapabilitySet::SYS_CHROOT;
    thread::set_capabilities(None, sets)?;
    thread::configure_capability_in_ambient_set(CapabilitySet::SYS_CHROOT, true)?;
    Ok(())
}
