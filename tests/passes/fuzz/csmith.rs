//! A C program from csmith has the same checksum after the passes.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use wasmtime::Trap;

use super::Verdict;
use crate::oracle::{Outcome, Schedule, Subject};
use crate::support::{self, Tools};
use crate::{passes, programs};

const LEVELS: [&str; 5] = ["-O0", "-O1", "-O2", "-O3", "-Os"];
const FUEL: u64 = 5_000_000;
const SMALL: &str = "--no-argc --max-funcs 4 --max-block-depth 3 --max-expr-complexity 4 --max-array-dim 2 \
                     --max-array-len-per-dim 4 --max-struct-fields 4 --no-hash-value-printf";

/// The checksum goes straight to the host, which keeps stdio out of what must be compiled.
const PRELUDE: &str = r#"
#include <stdio.h>
__attribute__((import_module("host"), import_name("trace"))) void trace(int);
#define printf(format, first, ...) trace((int)(first))
"#;

pub fn check(csmith: &Path, tools: &Tools, seed: u64, dir: &Path) -> Result<Verdict> {
    let mut command = Command::new(csmith);
    command.current_dir(dir).args(SMALL.split_whitespace()).args(["--seed", &seed.to_string()]);
    std::fs::write(dir.join("program.c"), PRELUDE.to_owned() + &support::stdout(&mut command)?)?;
    let prefix = csmith.canonicalize()?.ancestors().nth(2).context("csmith has no prefix")?.to_owned();
    let headers = format!("-I{}", prefix.join("include/csmith").display());
    let level = LEVELS[seed as usize % LEVELS.len()];
    tools.cc(
        dir,
        [
            level,
            "-w",
            &headers,
            programs::SMALL_STACK,
            "-Wl,-S",
            "--lind-raw",
            "program.c",
            "-o",
            "program.wasm",
        ],
    )?;
    let input = std::fs::read(dir.join("program.wasm"))?;

    let mut reference = Subject::metered(&input, FUEL)?.start(Schedule::NEVER)?;
    let expected = (reference.call("_start", &[])?, reference.trace());
    if expected.0 == Outcome::Trapped(Trap::OutOfFuel) {
        return Ok(Verdict::Skipped("it does not end quickly"));
    }
    // Clang may make a trap of an endless loop, and then it is the trap that must stay.
    let has_trapped = expected.0 == Outcome::Trapped(Trap::UnreachableCodeReached);
    ensure!(has_trapped || !expected.1.is_empty(), "it ended with {:?} and no checksum", expected.0);
    let schedule = Schedule { density: Some(1000), fork_interval: 199, ..programs::SCHEDULE };
    let mut machine = Subject::new(&passes::run(&input, &passes::all())?)?.start(schedule)?;
    let actual = (machine.call("_start", &[])?, machine.trace());
    ensure!(actual == expected, "at {level} it gave {actual:?}, not {expected:?}");
    Ok(Verdict::Agreed(machine.counts()))
}
