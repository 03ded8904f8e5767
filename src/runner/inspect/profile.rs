//! Counts in which function each tick of the processor clock finds a program.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt::{Display, Formatter};

use nix::unistd::Pid;

use super::process::{Process, registers};

/// The kernel's own tick may be longer.
const MICROSECONDS: libc::suseconds_t = 1000;
const MOST_LINES: usize = 30;
const OUTSIDE: &str = "(the runtime and the kernel)";

#[derive(Default)]
pub struct Profile {
    samples: HashMap<String, u64>,
}

impl Profile {
    /// Has the kernel send SIGPROF to whichever thread runs. It lasts across an exec.
    pub fn start_clock() {
        let tick = libc::timeval { tv_sec: 0, tv_usec: MICROSECONDS };
        let timer = libc::itimerval { it_interval: tick, it_value: tick };
        // SAFETY: it only reads the structure.
        unsafe { libc::setitimer(libc::ITIMER_PROF, &raw const timer, std::ptr::null_mut()) };
    }

    pub fn sample(&mut self, thread: Pid, process: &mut Process) {
        process.read_mappings(thread);
        let place = registers(thread).and_then(|(address, ..)| {
            let (module, offset) = process.module_at(address)?;
            Some(format!("{} in {}", module.machine_code()?.function_at(offset)?, module.name))
        });
        *self.samples.entry(place.unwrap_or_else(|| OUTSIDE.to_owned())).or_default() += 1;
    }
}

impl Display for Profile {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        let total: u64 = self.samples.values().sum();
        let mut places: Vec<(&String, &u64)> = self.samples.iter().collect();
        places.sort_by_key(|&(place, count)| (Reverse(count), place));
        writeln!(f, "processor time by function, from {total} samples")?;
        for (place, &count) in places.into_iter().take(MOST_LINES) {
            writeln!(f, "{:6.1}%  {place}", 100.0 * count as f64 / total as f64)?;
        }
        Ok(())
    }
}
