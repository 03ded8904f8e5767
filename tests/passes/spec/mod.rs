//! The specification's tests still pass after the passes, and while being suspended.

mod script;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;
use lind_cc::Options;
use wasmtime::Trap;

use crate::oracle::{Machine, Outcome, Schedule, Subject, Value};
use crate::{passes, support};
use script::{Command, Expected};

pub fn trials() -> Vec<Trial> {
    let Some(folder) = support::shared("spec") else {
        return vec![support::trial("spec", None::<()>, |(), _| Ok(()))];
    };
    let find = |pattern| {
        let pattern = format!("{}/{pattern}", glob::Pattern::escape(&folder.to_string_lossy()));
        glob::glob(&pattern).into_iter().flatten().flatten()
    };
    let mut trials = Vec::new();
    for (prefix, path) in
        find("*.wast").map(|p| ("", p)).chain(find("legacy/*/*.json").map(|p| ("legacy_", p)))
    {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        for (mode, options, schedule) in [
            ("translated", passes::translation(), Schedule::NEVER),
            ("all_passes", passes::all(), Schedule::NEVER),
            ("suspended", passes::all(), Schedule::EVERYWHERE),
        ] {
            let test = move |path: PathBuf, _: &Path| run(&path, &options, schedule);
            trials.push(support::trial(format!("spec::{prefix}{stem}::{mode}"), Some(path.clone()), test));
        }
    }
    trials
}

fn run(path: &Path, options: &Options, schedule: Schedule) -> Result<()> {
    let mut session = Session { options, schedule, libraries: Vec::new(), current: None };
    for (line, command) in script::read(path)? {
        session.obey(command).with_context(|| format!("at line {line}"))?;
    }
    Ok(())
}

struct Session<'o> {
    options: &'o Options,
    schedule: Schedule,
    libraries: Vec<(String, Subject)>,
    current: Option<(Subject, Machine)>,
}

impl Session<'_> {
    fn obey(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Module(bytes) => {
                let mut subject = Subject::new(&passes::run(&bytes, self.options)?)?;
                subject.libraries.clone_from(&self.libraries);
                let machine = subject.start(self.schedule)?;
                self.current = Some((subject, machine));
            }
            Command::Register(name) => {
                self.libraries.push((name, self.current.as_ref().context("there is no module")?.0.clone()));
            }
            Command::Invoke { name, args, expected } => {
                let (_, machine) = self.current.as_mut().context("there is no module")?;
                // No buffer holds a stack that is about to overflow.
                let overflows = matches!(expected, Expected::Exhaustion);
                machine.set_schedule(if overflows { Schedule::SIGNALS_ONLY } else { self.schedule });
                let outcome = machine.call(&name, &args)?;
                ensure!(meets(&outcome, &expected), "`{name}` gave {outcome:?}, not {expected:?}");
            }
        }
        Ok(())
    }
}

fn meets(outcome: &Outcome, expected: &Expected) -> bool {
    let fits = |(value, expected): (&Value, &Option<Value>)| match (*value, expected) {
        (_, Some(expected)) => value == expected,
        (Value::F32(bits), None) => f32::from_bits(bits).is_nan(),
        (Value::F64(bits), None) => f64::from_bits(bits).is_nan(),
        _ => false,
    };
    match (outcome, expected) {
        (Outcome::Returned(values), Expected::Values(expected)) => {
            values.len() == expected.len() && values.iter().zip(expected).all(fits)
        }
        (Outcome::Trapped(Trap::StackOverflow), _) => matches!(expected, Expected::Exhaustion),
        (Outcome::Trapped(_), Expected::Trap) | (Outcome::Threw, Expected::Exception) => true,
        _ => false,
    }
}
