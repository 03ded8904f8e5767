//! The sets of passes that the tests run, and running them.

use anyhow::Result;
use lind_cc::{Casts, Exceptions, Options, Report};

pub fn translation() -> Options {
    Options { exceptions: Exceptions::Translate, ..Options::default() }
}

/// Hoists the arms of `tags`, or of all tags if none is given.
pub fn hoisting(tags: &[&str]) -> Options {
    let tags = tags.iter().map(ToString::to_string).collect();
    Options { exceptions: Exceptions::Hoist(tags), ..Options::default() }
}

/// Everything that a module can go through without being laid out for Lind.
pub fn all() -> Options {
    Options {
        signal_checks: true,
        asyncify: true,
        faster_operators: true,
        optimise: true,
        casts: Casts::Adapt,
        ..translation()
    }
}

pub fn run(input: &[u8], options: &Options) -> Result<Vec<u8>> {
    Ok(run_with_report(input, options, 1)?.0)
}

pub fn run_with_report(input: &[u8], options: &Options, threads: usize) -> Result<(Vec<u8>, Report)> {
    let mut report = Report::default();
    let options = Options { verify: true, ..options.clone() };
    let output = lind_cc::process(input, &options, threads, &mut report)?;
    Ok((output.to_vec(), report))
}
