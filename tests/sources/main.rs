//! Builds generated C and C++ with gcc and with the whole driver, and compares what the two print.
//!
//! Each seed gives a program and the flags to build it with. `LIND_CC_FUZZ_SEED` is the first seed,
//! and `LIND_CC_FUZZ_RUNS` the number of programs for each test.

mod generator;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Result, bail, ensure};
use generator::Language;
use libtest_mimic::Trial;
use support::{Tools, trial};

const FUNCTIONS_IN_A_PROGRAM: usize = 100;
const CLANGS: [u32; 3] = [18, 19, 22];
const LEVELS: [&str; 7] = ["-O2", "-O1", "-O0", "-Os", "-O3", "-Oz", "-O2"];

const RUNTIME: [(&str, &str); 3] = [
    ("runtime.h", include_str!("runtime.h")),
    ("runtime.c", include_str!("runtime.c")),
    ("task.h", include_str!("task.h")),
];

/// The flags for a seed. Consecutive seeds go through every level with every clang.
fn flags_for(seed: u64, tools: &Tools) -> Vec<&'static str> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut flags = vec![LEVELS[seed as usize % LEVELS.len()]];
    flags.push(["-flto", "-fno-lto", "-fno-lto", "-flto=thin", "-fno-lto"][seed as usize % 5]);
    flags.extend(["-msimd128", "-mtail-call", "-g"].into_iter().filter(|_| random.u8(..3) == 0));
    if tools.lind.is_some() && random.bool() {
        flags.push("-static");
    }
    flags
}

/// A generated program in a folder, with what gcc's build of it prints.
struct Program<'a> {
    language: Language,
    dir: &'a Path,
    expected: String,
}

impl<'a> Program<'a> {
    fn generate(language: Language, seed: u64, tools: &Tools, dir: &'a Path) -> Result<Self> {
        RUNTIME.iter().try_for_each(|(name, text)| std::fs::write(dir.join(name), text))?;
        std::fs::write(dir.join("functions.c"), generator::program(language, seed, FUNCTIONS_IN_A_PROGRAM))?;
        let mut program = Self { language, dir, expected: String::new() };
        let mut gcc = Command::new("gcc");
        gcc.current_dir(dir).args(program.arguments()).args(["-o", "native"]);
        // The runtime forks and takes signals only where both builds can.
        support::succeed(gcc.args(tools.lind.is_none().then_some("-D__wasi__")))?;
        program.expected = support::stdout(&mut Command::new(dir.join("native")))?;
        ensure!(program.expected.lines().count() == FUNCTIONS_IN_A_PROGRAM, "gcc's build stopped early");
        Ok(program)
    }

    fn arguments(&self) -> Vec<&'static str> {
        match self.language {
            Language::C => "-w functions.c runtime.c",
            Language::CWithExceptions => "-w -fexceptions functions.c -xc++ runtime.c -lstdc++",
            Language::Cxx17 => "-w -std=c++17 -xc++ functions.c runtime.c -lstdc++",
            Language::Cxx20 => "-w -std=c++20 -xc++ functions.c runtime.c -lstdc++",
        }
        .split(' ')
        .collect()
    }

    fn compare(&self, tools: &Tools, flags: &[&str]) -> Result<()> {
        tools.cc(self.dir, flags.iter().copied().chain(self.arguments()).chain(["-o", "module"]))?;
        let printed = tools.run(self.dir, ["module"])?;
        let differing = self.expected.lines().filter(|&line| !printed.lines().any(|other| other == line));
        let functions: Vec<&str> = differing.filter_map(|line| line.split(' ').next()).collect();
        ensure!(functions.is_empty(), "these functions differ from gcc's: {}", functions.join(" "));
        Ok(())
    }
}

/// `toolchains` has one for each clang that is installed.
fn agrees_with_gcc(language: Language, toolchains: &[Tools], dir: &Path) -> Result<()> {
    let mut failures = Vec::new();
    for seed in support::seeds(3)? {
        let tools = &toolchains[seed as usize % toolchains.len()];
        let flags = flags_for(seed, tools);
        if let Err(error) = Program::generate(language, seed, tools, dir)?.compare(tools, &flags) {
            let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{language:?}-{seed}.c"));
            std::fs::copy(dir.join("functions.c"), &kept)?;
            let clang = tools.clang.display();
            failures.push(format!("seed {seed}, {}, {clang} {}: {error:#}", kept.display(), flags.join(" ")));
        }
    }
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

/// Shows that the first programs, which CI runs, have the shape that LLVM gets wrong.
fn fails_without_the_repair(hazard: &str, language: Language, tools: &Tools, dir: &Path) -> Result<()> {
    let ignore = format!("--lind-ignore-hazard={hazard}");
    for seed in 0..3 {
        let program = Program::generate(language, seed, tools, dir)?;
        if program.compare(tools, &["-O2", &ignore]).is_err() {
            return program.compare(tools, &["-O2"]);
        }
    }
    bail!("every program is right even with {ignore}")
}

fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for (profile, find) in [("wasi", Tools::wasi as fn(u32) -> Option<Tools>), ("lind", Tools::lind)] {
        for (name, language) in [
            ("plain_c", Language::C),
            ("c_with_exceptions", Language::CWithExceptions),
            ("cxx17", Language::Cxx17),
            ("cxx20", Language::Cxx20),
        ] {
            let toolchains: Vec<Tools> = CLANGS.into_iter().filter_map(find).collect();
            let toolchains = (!toolchains.is_empty()).then_some(toolchains);
            trials.push(trial(format!("{profile}::{name}"), toolchains, move |toolchains, dir| {
                agrees_with_gcc(language, &toolchains, dir)
            }));
        }
    }
    // Clang 18's optimiser crashes at this one.
    trials.push(trial("wasi::a_crash_of_the_optimiser", Tools::wasi(18), |tools, dir| {
        Program::generate(Language::Cxx17, 32112, &tools, dir)?.compare(&tools, &["-Os"])
    }));
    for (hazard, language) in [
        ("phis", Language::Cxx17),
        ("copies", Language::Cxx17),
        ("setjmp", Language::Cxx17),
        ("arrays", Language::Cxx17),
        ("coroutines", Language::Cxx20),
        ("landing-pads", Language::CWithExceptions),
    ] {
        trials.push(trial(format!("unrepaired::{hazard}"), Tools::wasi(19), move |tools, dir| {
            fails_without_the_repair(hazard, language, &tools, dir)
        }));
    }
    trials
}

fn main() -> ExitCode {
    support::run_trials(trials())
}
