//! Differential tests on generated modules.
//!
//! Each test tries a few seeds. For a campaign, `LIND_CC_FUZZ_RUNS` sets how many, and
//! `LIND_CC_FUZZ_SEED` the first; with `--nocapture` a test prints its counts as it goes.

mod csmith;
mod frames;
pub mod generator;
mod legacy;
mod locals;
mod loops;
mod smith;

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use libtest_mimic::Trial;

use crate::oracle::Counts;
use crate::support::{self, Tools};

pub fn trials() -> Vec<Trial> {
    let csmith = support::program("csmith").zip(Tools::wasi(19).or_else(|| Tools::wasi(18)));
    vec![
        support::trial("fuzz::legacy_exceptions", support::program("node"), |node, dir| {
            campaign(1000, 500, |seeds, tally| legacy::check(&node, seeds, tally, dir))
        }),
        support::trial("fuzz::wasm_smith", Some(()), |(), _| {
            campaign(1000, 500, |seeds, tally| {
                seeds.for_each(|seed| tally.record(seed, smith::check(seed)));
                Ok(())
            })
        }),
        support::trial("fuzz::loops", Some(()), |(), _| {
            campaign(3000, 3000, |seeds, tally| {
                seeds.for_each(|seed| tally.record(seed, loops::check(seed)));
                Ok(())
            })
        }),
        support::trial("fuzz::stack_frames", Some(()), |(), _| {
            campaign(500, 500, |seeds, tally| {
                seeds.for_each(|seed| tally.record(seed, frames::check(seed)));
                Ok(())
            })
        }),
        support::trial("fuzz::locals", Some(()), |(), _| {
            campaign(100, 100, |seeds, tally| {
                seeds.for_each(|seed| tally.record(seed, locals::check(seed)));
                Ok(())
            })
        }),
        support::trial("fuzz::csmith", csmith, |(csmith, tools), dir| {
            campaign(10, 10, |seeds, tally| {
                seeds.for_each(|seed| tally.record(seed, csmith::check(&csmith, &tools, seed, dir)));
                Ok(())
            })
        }),
    ]
}

/// What became of one seed, if it did not fail.
pub enum Verdict {
    Agreed(Counts),
    Skipped(&'static str),
}

#[derive(Debug, Default)]
pub struct Tally {
    agreed: u64,
    suspensions: u64,
    forks: u64,
    skipped: BTreeMap<&'static str, u64>,
    failures: Vec<String>,
}

impl Tally {
    fn record(&mut self, seed: u64, result: Result<Verdict>) {
        match result {
            Ok(Verdict::Agreed(counts)) => {
                self.agreed += 1;
                self.suspensions += counts.suspensions;
                self.forks += counts.forks;
            }
            Ok(Verdict::Skipped(reason)) => *self.skipped.entry(reason).or_default() += 1,
            Err(error) => self.failures.push(format!("seed {seed}: {error:#}")),
        }
    }
}

fn setting(name: &str) -> Result<Option<u64>> {
    Ok(std::env::var(name).ok().map(|value| value.parse()).transpose()?)
}

/// Gives `check` the seeds in batches, and stops after a batch with a failure.
fn campaign(runs: u64, batch: u64, check: impl Fn(Range<u64>, &mut Tally) -> Result<()>) -> Result<()> {
    let (chosen_runs, first) = (setting("LIND_CC_FUZZ_RUNS")?, setting("LIND_CC_FUZZ_SEED")?.unwrap_or(0));
    let end = first + chosen_runs.unwrap_or(runs);
    let mut tally = Tally::default();
    for start in (first..end).step_by(batch as usize) {
        let seeds = start..end.min(start + batch);
        check(seeds.clone(), &mut tally)?;
        ensure!(tally.failures.is_empty(), "{}", tally.failures.join("\n"));
        chosen_runs.inspect(|_| eprintln!("seeds {first}..{}: {tally:?}", seeds.end));
    }
    let is_thorough = tally.agreed * 2 > runs && tally.forks > tally.agreed;
    ensure!(is_thorough || chosen_runs.is_some(), "too little was tested: {tally:?}");
    Ok(())
}
