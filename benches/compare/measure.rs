//! Timing commands.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::support::succeed;

const MOST_ROUNDS: usize = 30;

pub type Job<'j> = &'j mut dyn FnMut() -> Result<()>;

/// The best time of each job, in seconds. The jobs take turns, so that a busy moment hits all alike.
/// Each runs until it has used `budget`, and at least once.
pub fn race<const N: usize>(budget: Duration, jobs: [Job; N]) -> Result<[f64; N]> {
    let start = Instant::now();
    race_by(|| start.elapsed(), budget, jobs)
}

/// The same, by the processor time of the jobs and of the commands that they run.
pub fn race_on_processor<const N: usize>(budget: Duration, jobs: [Job; N]) -> Result<[f64; N]> {
    let used_by = |whom| {
        // SAFETY: all zeros is a valid `rusage`, and the call only writes into it.
        let usage = unsafe {
            let mut usage = std::mem::zeroed();
            libc::getrusage(whom, &raw mut usage);
            usage
        };
        let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        duration(usage.ru_utime) + duration(usage.ru_stime)
    };
    race_by(|| used_by(libc::RUSAGE_SELF) + used_by(libc::RUSAGE_CHILDREN), budget, jobs)
}

fn race_by<const N: usize>(
    now: impl Fn() -> Duration,
    budget: Duration,
    mut jobs: [Job; N],
) -> Result<[f64; N]> {
    let (mut best, mut used) = ([Duration::MAX; N], [Duration::ZERO; N]);
    for _ in 0..MOST_ROUNDS {
        for (index, job) in jobs.iter_mut().enumerate() {
            if used[index] < budget {
                let start = now();
                job()?;
                let taken = now() - start;
                best[index] = best[index].min(taken);
                used[index] += taken;
            }
        }
    }
    Ok(best.map(|time| time.as_secs_f64()))
}

pub fn run(command: &mut Command) -> Result<()> {
    succeed(command).map(drop)
}

/// Runs `command` under GNU time, and returns its peak memory in megabytes.
pub fn peak_memory(command: &Command) -> Result<f64> {
    let mut timed = Command::new("/usr/bin/time");
    timed.args(["-f", "%M"]).arg(command.get_program()).args(command.get_args());
    timed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    timed.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
    let report = String::from_utf8(succeed(&mut timed)?.stderr)?;
    Ok(report.lines().last().unwrap_or_default().parse::<f64>()? * 1024.0 / 1e6)
}
