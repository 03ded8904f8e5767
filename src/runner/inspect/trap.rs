//! Explains a trap, from the registers and the stack of the thread that has just stopped at it.

use std::fmt::{Display, Formatter};

use nix::unistd::Pid;

use super::process::{Process, registers};

const MOST_FRAMES: usize = 40;
/// How far up the stack the program's frames may begin, at a fault in the runtime's own code.
const RUNTIME_FRAMES: u64 = 4096;

pub struct Trap {
    cause: &'static str,
    /// What the same fault raises natively.
    pub signal: i32,
    /// The engine cannot recover from such a fault.
    pub is_in_runtime: bool,
    /// The innermost first.
    frames: Vec<String>,
    is_cut_short: bool,
}

impl Trap {
    /// `None` if the program has nothing to do with the signal.
    pub fn examine(thread: Pid, process: &mut Process) -> Option<Self> {
        let (mut address, mut frame, stack) = registers(thread)?;
        process.read_mappings(thread);
        let (cause, signal, is_in_runtime) = match process.module_at(address) {
            Some((module, offset)) => {
                let (cause, signal) = module.machine_code()?.trap_at(offset)?;
                (cause, signal, false)
            }
            None => {
                frame = (stack..stack + RUNTIME_FRAMES).step_by(8).find(|&slot| process.is_frame(slot))?;
                (address, frame) = process.caller_of(frame)?;
                ("memory access out of bounds, in a copy or fill", libc::SIGSEGV, true)
            }
        };

        let mut frames = Vec::new();
        while frames.len() <= MOST_FRAMES
            && let Some(described) = process.describe(address)
        {
            frames.extend(described);
            if frames.last_mut().is_some_and(rename_main) {
                break;
            }
            let Some(caller) = process.caller_of(frame) else { break };
            (address, frame) = caller;
        }
        let is_cut_short = frames.len() > MOST_FRAMES;
        frames.truncate(MOST_FRAMES);
        Some(Self { cause, signal, is_in_runtime, frames, is_cut_short })
    }
}

/// Clang has names of its own for `main`. Returns whether the frame is that function's.
fn rename_main(frame: &mut String) -> bool {
    let (name, place) = frame.split_once(' ').unwrap_or_default();
    let is_main = ["main", "__original_main", "__main_argc_argv"].contains(&name);
    if is_main {
        *frame = format!("main {place}");
    }
    is_main
}

impl Display for Trap {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        let signal = signal_hook::low_level::signal_name(self.signal).unwrap_or_default();
        writeln!(f, "{} ({signal})", self.cause)?;
        for (depth, frame) in self.frames.iter().enumerate() {
            writeln!(f, "  #{depth:<2} {frame}")?;
        }
        if self.is_cut_short {
            writeln!(f, "  ...")?;
        }
        Ok(())
    }
}
