//! Two engines: a generated program does the same on node before the passes as on wasmtime after
//! them, and as on node after hoisting.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use lind_cc::{Casts, Options};

use super::{Tally, Verdict, generator};
use crate::oracle::{Counts, Outcome, Schedule, Subject, Value};
use crate::{node, passes};

/// What the passes may say of a program that no C compiler would write.
const REFUSALS: [&str; 2] = ["its handler for longjmp has a form", "ABI cannot express"];

pub fn check(node: &Path, seeds: Range<u64>, tally: &mut Tally, dir: &Path) -> Result<()> {
    let mut modules = Vec::new();
    for seed in seeds.clone() {
        let input = wat::parse_str(generator::program(seed))?;
        let hoisting = passes::hoisting(if seed % 2 == 0 { &[] } else { &["0"] });
        let hoisted = passes::run(&input, &hoisting).with_context(|| format!("hoisting seed {seed}"))?;
        modules.extend([input, hoisted]);
    }
    let traces = node::run(node, "trace.js", &modules.iter().map(Vec::as_slice).collect::<Vec<_>>(), dir)?;
    for ((seed, modules), traces) in seeds.zip(modules.chunks(2)).zip(traces.chunks(2)) {
        tally.record(seed, compare(seed, &modules[0], &traces[0], &traces[1]));
    }
    Ok(())
}

fn compare(seed: u64, input: &[u8], expected: &str, hoisted: &str) -> Result<Verdict> {
    ensure!(hoisted == expected, "after hoisting it gave\n{hoisted}\nand not\n{expected}");
    // Compiling is most of the cost, so the sets of passes take turns.
    let options = match seed % 16 {
        0 => passes::translation(),
        1 => Options { asyncify: false, ..passes::all() },
        2..5 => Options { signal_checks: false, ..passes::all() },
        5..8 => Options { casts: Casts::Trap, ..passes::all() },
        8..15 => Options::lind(),
        _ => Options { casts: Casts::Uniform, ..Options::lind() },
    };
    let input = if generator::Flavour::of(seed) == generator::Flavour::Temporaries {
        &wat::parse_str(generator::with_many_locals(&generator::program(seed)))?
    } else {
        input
    };
    // Newer compilers write `try_table` themselves.
    let input =
        if seed.is_multiple_of(3) { passes::run(input, &passes::translation())? } else { input.to_vec() };
    let output = match passes::run(&input, &options) {
        Err(error)
            if let Some(reason) = REFUSALS.into_iter().find(|reason| error.to_string().contains(reason)) =>
        {
            return Ok(Verdict::Skipped(reason));
        }
        output => output?,
    };
    let subject = Subject::new(&output)?;
    let mut counts = Counts::default();
    for schedule in [Schedule::NEVER, Schedule { fork_interval: 7, ..Schedule::EVERYWHERE }] {
        let actual;
        (actual, counts) = trace(&subject, schedule)?;
        ensure!(actual == expected, "under {schedule:?} it gave\n{actual}\nand not\n{expected}");
    }
    Ok(Verdict::Agreed(counts))
}

/// The counterpart of `data/trace.js`.
fn trace(subject: &Subject, schedule: Schedule) -> Result<(String, Counts)> {
    let mut machine = subject.start(schedule)?;
    let mut outcomes = Vec::new();
    for (name, input) in [("run", 1), ("run", 2), ("run", 3), ("digest", 0)] {
        outcomes.push(match machine.call(name, &[Value::I32(input)])? {
            Outcome::Returned(values) if let [Value::I32(value)] = values[..] => value.to_string(),
            Outcome::Trapped(_) => "trapped".to_owned(),
            other => format!("{other:?}").to_lowercase(),
        });
    }
    Ok((machine.trace() + &outcomes.join(" "), machine.counts()))
}
