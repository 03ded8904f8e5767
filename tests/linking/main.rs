//! Builds generated programs of several modules with gcc and GNU ld, and with the driver. The same
//! links must fail, and what does link must print the same and end with the same status.
//!
//! `LIND_CC_FUZZ_SEED` is the first seed, and `LIND_CC_FUZZ_RUNS` the number of programs.

mod generator;
mod mock;
mod program;
mod recipe;
mod sources;
#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Result, bail, ensure};
use libtest_mimic::Trial;
use mock::Mock;
use recipe::{COMMON_FLAGS, Recipe};
use support::{Tools, trial};

const DEFAULT_RUNS: u64 = 20;

const RUNTIME: [(&str, &str); 3] = [
    ("runtime.h", include_str!("runtime.h")),
    ("runtime.c", include_str!("runtime.c")),
    ("tasks.c", include_str!("tasks.c")),
];

/// A compiler, and what runs its programs.
enum System {
    Linux,
    Lind(Tools),
    Mock(Tools, Mock),
}

enum Outcome {
    Refused { command: usize, message: String },
    Ran(Run),
}

struct Run {
    printed: String,
    status: Option<i32>,
    message: String,
}

impl Run {
    fn of(command: &mut Command) -> Result<Self> {
        let output = command.output()?;
        let [printed, message] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Self { printed, status: output.status.code(), message })
    }
}

impl System {
    /// The name of its build folder.
    fn name(&self) -> &'static str {
        if matches!(self, Self::Linux) { "gcc" } else { "ours" }
    }

    fn command(&self, line: &str, dir: &Path) -> Command {
        let mut words = line.split_whitespace();
        let mut command = match (self, words.next() == Some("ar")) {
            (Self::Linux, is_archiver) => Command::new(if is_archiver { "ar" } else { "gcc" }),
            (Self::Lind(tools) | Self::Mock(tools, _), true) => Command::new(tools.llvm_tool("llvm-ar")),
            (Self::Lind(tools) | Self::Mock(tools, _), false) => tools.command("lind-cc", dir),
        };
        if let Self::Mock(_, mock) = self {
            command.env("LIND_SYSROOT", &mock.sysroot);
        }
        command.current_dir(dir).args(words);
        command
    }

    /// Runs the program `main` in `dir`.
    fn run(&self, dir: &Path) -> Result<Run> {
        match self {
            Self::Linux => Run::of(Command::new(dir.join("main")).env_clear()),
            Self::Lind(tools) => Run::of(tools.runner(dir).arg("main")),
            Self::Mock(_, mock) => mock.run(dir),
        }
    }

    fn compile_runtime(&self, dir: &Path) -> Result<()> {
        RUNTIME.iter().try_for_each(|(name, text)| fs::write(dir.join(name), text))?;
        let dir = dir.join(self.name());
        fs::create_dir(&dir)?;
        let host = if matches!(self, Self::Mock(..)) { "-DON_MOCK_HOST" } else { "" };
        let line = format!("cc {COMMON_FLAGS} {host} -O1 -c ../runtime.c ../tasks.c");
        support::succeed(&mut self.command(&line, &dir)).map(drop)
    }

    /// Builds and runs the program whose files are in `dir`.
    fn outcome(&self, recipe: &Recipe, dir: &Path) -> Result<Outcome> {
        let dir = dir.join(self.name());
        fs::create_dir(&dir)?;
        for object in ["runtime.o", "tasks.o"] {
            fs::copy(dir.join("../..").join(self.name()).join(object), dir.join(object))?;
        }
        for (command, line) in recipe.commands.iter().enumerate() {
            let Run { status, message, .. } = Run::of(&mut self.command(line, &dir))?;
            if status != Some(0) {
                let reasons = ["undefined reference", "multiple definition", "duplicate symbol"];
                let is_verdict = reasons.iter().any(|reason| message.contains(reason));
                ensure!(
                    is_verdict || message.contains("referenced by DSO"),
                    "{}: {line}: {message}",
                    self.name()
                );
                return Ok(Outcome::Refused { command, message });
            }
        }
        let run = self.run(&dir)?;
        fs::write(dir.join("printed"), &run.printed)?;
        Ok(Outcome::Ran(run))
    }
}

fn compare(recipe: &Recipe, expected: &Outcome, found: &Outcome) -> Result<()> {
    use Outcome::{Ran, Refused};
    let built = |outcome: &Outcome| match outcome {
        Refused { command, .. } => *command,
        Ran(_) => recipe.commands.len(),
    };
    match (expected, found) {
        (Refused { command, message }, _) if *command < built(found) => {
            bail!("only gcc refuses {}\n{message}", recipe.commands[*command])
        }
        (_, Refused { command, message }) if *command < built(expected) => {
            bail!("only we refuse {}\n{message}", recipe.commands[*command])
        }
        (Ran(Run { printed, status, .. }), Ran(Run { printed: ours, status: our_status, message })) => {
            let lines = |text| str::lines(text).chain(["nothing more"]);
            if let Some((number, (line, our_line))) =
                (1..).zip(lines(printed).zip(lines(ours))).find(|(_, (line, our_line))| line != our_line)
            {
                bail!("line {number} is `{our_line}`, not `{line}`\n{message}");
            }
            ensure!(status == our_status, "the status is {our_status:?}, not {status:?}\n{message}");
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Returns what both systems made of the program.
fn check_seed(seed: u64, system: &System, dir: &Path) -> Result<Outcome> {
    let recipe = Recipe::of(&generator::program(seed), "runtime.o tasks.o");
    fs::create_dir(dir)?;
    fs::write(dir.join("runtime.h"), RUNTIME[0].1)?;
    fs::write(dir.join("commands"), recipe.commands.join("\n") + "\n")?;
    recipe.files.iter().try_for_each(|(name, text)| fs::write(dir.join(name), text))?;
    let expected = System::Linux.outcome(&recipe, dir)?;
    compare(&recipe, &expected, &system.outcome(&recipe, dir)?)?;
    Ok(expected)
}

fn keep(dir: &Path, seed: u64) -> Result<PathBuf> {
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("linking-{seed}"));
    if kept.exists() {
        fs::remove_dir_all(&kept)?;
    }
    support::succeed(Command::new("cp").arg("-R").args([dir, &kept]))?;
    Ok(kept)
}

fn agrees_with_gcc(system: &System, dir: &Path) -> Result<()> {
    System::Linux.compile_runtime(dir)?;
    system.compile_runtime(dir)?;
    let (mut refused, mut stopped, mut finished, mut different) = (0, 0, 0, 0);
    for seed in support::seeds(DEFAULT_RUNS)? {
        let dir = dir.join(seed.to_string());
        match check_seed(seed, system, &dir) {
            Ok(Outcome::Refused { .. }) => refused += 1,
            Ok(Outcome::Ran(Run { status: Some(0), .. })) => finished += 1,
            Ok(Outcome::Ran(_)) => stopped += 1,
            Err(error) => {
                different += 1;
                eprintln!(
                    "seed {seed}, in {}: {}",
                    keep(&dir, seed)?.display(),
                    format!("{error:#}").lines().take(4).collect::<Vec<_>>().join("\n    ")
                );
            }
        }
        fs::remove_dir_all(dir)?;
    }
    let summary =
        format!("{finished} ran to the end, the loader stopped {stopped}, and {refused} did not link");
    ensure!(different == 0, "{different} programs differ from gcc's; of the others {summary}");
    eprintln!("as with gcc, {summary}");
    Ok(())
}

/// The loader must keep from the host what that cannot take.
fn avoids_the_hosts_refusals(system: &System, dir: &Path) -> Result<()> {
    system.compile_runtime(dir)?;
    fs::write(dir.join("refusals.c"), include_str!("refusals.c"))?;
    let dir = dir.join(system.name());
    for line in ["-DPLUGIN -shared -o one.so", "tasks.o -o main"] {
        support::succeed(&mut system.command(&format!("cc {COMMON_FLAGS} ../refusals.c {line}"), &dir))?;
    }
    for copy in ["two.so", "found.so", "unguessed"] {
        fs::copy(dir.join("one.so"), dir.join(copy))?;
    }
    let Run { printed, status, message } = system.run(&dir)?;
    let expected = "1 1\n2 2\nin a thread\n1\nrefused\nthe thread ended\n";
    ensure!(printed == expected && status == Some(0), "it ended with {status:?} after:\n{printed}{message}");
    Ok(())
}

fn trials() -> Vec<Trial> {
    type Check = fn(&System, &Path) -> Result<()>;
    let mut trials = Vec::new();
    for (name, check) in [("generated", agrees_with_gcc as Check), ("refusals", avoids_the_hosts_refusals)] {
        trials.push(trial(format!("lind::{name}"), Tools::lind(18), move |tools, dir| {
            check(&System::Lind(tools), dir)
        }));
        trials.push(trial(format!("mock::{name}"), Tools::wasi(19), move |tools, dir| {
            let mock = Mock::new(&tools, dir.join("sysroot"))?;
            check(&System::Mock(tools, mock), dir)
        }));
    }
    trials
}

fn main() -> ExitCode {
    support::run_trials(trials())
}
