//! Explains a panic of the runtime, from the text that a thread is about to write, and from its stack.

use std::fmt::{Display, Formatter};

use nix::unistd::Pid;

use super::backtrace::Backtrace;
use super::process::{Process, registers};

/// Rust puts the text together on the stack if it fits in this much.
const LONGEST_TEXT: usize = 512;

pub struct Panic {
    message: String,
    /// In the runtime's sources.
    place: String,
    backtrace: Backtrace,
}

impl Panic {
    /// `None` for any other text.
    pub fn examine(thread: Pid, process: &mut Process, address: u64, size: usize) -> Option<Self> {
        process.read_mappings(thread);
        let mut bytes = vec![0; size.min(LONGEST_TEXT)];
        process.read(address, &mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        let (place, message) = text.split_once(" panicked at ")?.1.split_once(":\n")?;
        let backtrace = Backtrace::above_runtime(process, registers(thread)?.2).unwrap_or_default();
        Some(Self { message: message.trim_end().to_owned(), place: place.to_owned(), backtrace })
    }
}

impl Display for Panic {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        write!(f, "{} (at {})\n{}", self.message, self.place, self.backtrace)
    }
}
