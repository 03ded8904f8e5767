//! Debug information through the passes: it says the same about the same instructions.

mod build;
mod code;
mod damage;
mod facts;
#[path = "../support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};

use build::{Program, source};
use support::{Tools, trial};

/// A name, a source file, and how to compile it.
const VARIANTS: &[(&str, &str, &[&str])] = &[
    ("dwarf_3", "jumps.c", &["-gdwarf-3", "-O2"]),
    ("dwarf_4", "jumps.c", &["-gdwarf-4", "-O2"]),
    ("dwarf_5", "jumps.c", &["-gdwarf-5", "-O2"]),
    ("unoptimized", "jumps.c", &["-gdwarf-5", "-O0"]),
    (
        "macros_and_indexes",
        "jumps.c",
        &["-gdwarf-5", "-O2", "-fdebug-macro", "-gpubnames", "-gdwarf-aranges"],
    ),
    ("cxx", "shapes.cpp", &["-g", "-O2"]),
    ("cxx_type_units_4", "shapes.cpp", &["-gdwarf-4", "-O1", "-fdebug-types-section"]),
    ("cxx_type_units_5", "shapes.cpp", &["-gdwarf-5", "-O0", "-fdebug-types-section"]),
];

fn main() -> ExitCode {
    let wasi = || Tools::wasi(19);
    let with_verifier = || wasi().zip(support::program("llvm-dwarfdump-19"));
    let mut trials = vec![
        trial("debug_information_does_not_change_the_code", wasi(), code_is_unchanged),
        trial("threads_do_not_change_the_output", wasi(), threads_do_not_matter),
        trial("split_dwarf_is_dropped_with_a_warning", wasi(), split_dwarf_is_dropped),
        trial("damage_is_survived", wasi(), damage::is_survived),
        trial("damage_is_reported", wasi(), damage::is_reported),
    ];
    for &(name, file, flags) in VARIANTS {
        trials.push(trial(format!("keeps::{name}"), with_verifier(), move |(tools, verifier), dir| {
            check(&Program::build(&tools, dir, &[(source(file), flags)])?, &verifier, 20)
        }));
    }
    for level in ["-O0", "-O2"] {
        let needs = with_verifier().zip(support::dependency("sources/lua5.4"));
        trials.push(trial(format!("keeps::lua{level}"), needs, move |((tools, verifier), lua), dir| {
            check(&build::lua(&tools, dir, &lua, level)?, &verifier, 3000)
        }));
    }
    trials.push(trial("keeps::library", with_verifier(), |(tools, verifier), dir| {
        check(&build::library(&tools, dir)?, &verifier, 1)
    }));
    // For modules too large to build here: a folder with `linked.wasm` and `finished.wasm`.
    if let Some(pair) = std::env::var_os("LIND_CC_DEBUG_PAIR").map(PathBuf::from) {
        trials.push(trial("keeps::given_pair", with_verifier(), move |(_, verifier), _| {
            check(&Program::at(&pair), &verifier, 1)
        }));
    }
    for (name, flags) in [("static", &["-static", "-gdwarf-5", "-O2"][..]), ("dynamic", &["-g", "-O1"])] {
        let tools = Tools::lind(18).or_else(|| Tools::lind(19));
        trials.push(trial(format!("lind_backtrace::{name}"), tools, move |tools, dir| {
            backtrace(&tools, dir, flags)
        }));
    }
    support::run_trials(trials)
}

fn check(program: &Program, verifier: &Path, least_landmarks: usize) -> Result<()> {
    let errors = |module: &Path| -> Result<(usize, String)> {
        let output = Command::new(verifier).arg("--verify").arg(module).output()?;
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        Ok((text.matches("error:").count(), text))
    };
    let ((before, _), (after, text)) = (errors(&program.linked)?, errors(&program.finished)?);
    ensure!(after <= before, "the verifier finds {after} errors, where the linker left {before}:\n{text}");
    let (linked, finished) = program.read()?;
    facts::compare(&linked, &finished, least_landmarks)
}

fn code_is_unchanged(tools: Tools, dir: &Path) -> Result<()> {
    for file in ["jumps.c", "shapes.cpp"] {
        let code = |flags: &[&str]| -> Result<Vec<u8>> {
            let (_, finished) = Program::build(&tools, dir, &[(source(file), flags)])?.read()?;
            Ok(finished[code::section(&finished, "code").context("there is no code")?].to_vec())
        };
        ensure!(
            code(&["-O2", "-g"])? == code(&["-O2", "-Wl,--strip-debug"])?,
            "-g changes the code of {file}"
        );
    }
    Ok(())
}

fn threads_do_not_matter(tools: Tools, dir: &Path) -> Result<()> {
    let (linked, _) = build::mixed(&tools, dir)?.read()?;
    ensure!(build::process(&linked, 1)? == build::process(&linked, 3)?, "the outputs differ");
    Ok(())
}

fn split_dwarf_is_dropped(tools: Tools, dir: &Path) -> Result<()> {
    // Clang's driver ignores -gsplit-dwarf for some WebAssembly targets.
    let split = ["-Xclang", "-split-dwarf-file", "-Xclang", "split.dwo"];
    tools.cc(
        dir,
        split.into_iter().chain(["-c", "-g", "-o", "split.o", &source("jumps.c").to_string_lossy()]),
    )?;
    let output = support::succeed(tools.command("lind-cc", dir).args(["split.o", "-o", "split.wasm"]))?;
    let message = String::from_utf8_lossy(&output.stderr);
    ensure!(message.contains("split DWARF"), "lind-cc said: {message}");
    ensure!(
        code::section(&std::fs::read(dir.join("split.wasm"))?, ".debug_info").is_none(),
        "it is still there"
    );
    Ok(())
}

/// The source marks each line that the backtrace must show.
fn backtrace(tools: &Tools, dir: &Path, flags: &[&str]) -> Result<()> {
    let file = source("trap.c");
    tools.cc(dir, flags.iter().copied().chain(["-o", "trap", &file.to_string_lossy()]))?;
    let output = tools.command("lind-run", dir).arg("trap").output()?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let mut rest = printed.as_str();
    for (number, _) in
        (1..).zip(std::fs::read_to_string(file)?.lines()).filter(|line| line.1.ends_with("// frame"))
    {
        let place = format!("trap.c:{number}:");
        (_, rest) =
            rest.split_once(&place).with_context(|| format!("{place} is missing from:\n{printed}"))?;
    }
    Ok(())
}
