//! Explains a trap, from the registers and the stack of the thread that has just stopped at it.

use std::fmt::{Display, Formatter};

use nix::unistd::Pid;

use super::backtrace::Backtrace;
use super::process::{Process, registers};

pub struct Trap {
    cause: &'static str,
    /// What the same fault raises natively.
    pub signal: i32,
    /// The engine cannot recover from such a fault.
    pub is_in_runtime: bool,
    backtrace: Backtrace,
}

impl Trap {
    /// `None` if the program has nothing to do with the signal.
    pub fn examine(thread: Pid, process: &mut Process) -> Option<Self> {
        let (address, frame, stack) = registers(thread)?;
        process.read_mappings(thread);
        let Some((module, offset)) = process.module_at(address) else {
            let (cause, signal) = ("memory access out of bounds, in a copy or fill", libc::SIGSEGV);
            let backtrace = Backtrace::above_runtime(process, stack)?;
            return Some(Self { cause, signal, is_in_runtime: true, backtrace });
        };
        let (cause, signal) = module.machine_code()?.trap_at(offset)?;
        Some(Self {
            cause,
            signal,
            is_in_runtime: false,
            backtrace: Backtrace::from(process, address, frame),
        })
    }
}

impl Display for Trap {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        let signal = signal_hook::low_level::signal_name(self.signal).unwrap_or_default();
        write!(f, "{} ({signal})\n{}", self.cause, self.backtrace)
    }
}
