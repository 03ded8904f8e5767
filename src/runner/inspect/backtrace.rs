//! The program's frames on the stack of a stopped thread.

use std::fmt::{Display, Formatter};

use super::process::Process;

const MOST_FRAMES: usize = 40;
/// How far up the stack the program's frames may begin, when the runtime's own code runs.
const RUNTIME_FRAMES: u64 = 16 << 10;

#[derive(Default)]
pub struct Backtrace {
    /// The innermost first.
    frames: Vec<String>,
    is_cut_short: bool,
}

impl Backtrace {
    /// From an address in the program's code, and the frame pointer there.
    pub fn from(process: &mut Process, mut address: u64, mut frame: u64) -> Self {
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
        Self { frames, is_cut_short }
    }

    /// From the stack pointer of the runtime's code, which keeps no frame pointer. `None` if no program has called it.
    pub fn above_runtime(process: &mut Process, stack: u64) -> Option<Self> {
        let mut first = None;
        for slot in (stack..stack + RUNTIME_FRAMES).step_by(8) {
            let Some((address, frame)) = process.is_frame(slot).then(|| process.caller_of(slot)).flatten()
            else {
                continue;
            };
            // What earlier calls have left on the stack looks like frames too, but soon breaks off.
            let backtrace = Self::from(process, address, frame);
            if backtrace.is_cut_short || backtrace.frames.last().is_some_and(|last| last.starts_with("main "))
            {
                return Some(backtrace);
            }
            first.get_or_insert(backtrace);
        }
        first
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

impl Display for Backtrace {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        for (depth, frame) in self.frames.iter().enumerate() {
            writeln!(f, "  #{depth:<2} {frame}")?;
        }
        if self.is_cut_short {
            writeln!(f, "  ...")?;
        }
        Ok(())
    }
}
