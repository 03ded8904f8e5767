//! Real C and C++ programs print what they should while they are suspended everywhere.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use libtest_mimic::Trial;

use crate::oracle::{Counts, Outcome, Schedule, Subject};
use crate::support::cases::{Case, is_cxx};
use crate::support::{self, Tools};

/// A fork copies the stack, so it is kept small.
pub const SMALL_STACK: &str = "-Wl,-z,stack-size=262144";
pub const INSTRUMENT: [&str; 3] = ["--lind-signal-checks", "--lind-asyncify", SMALL_STACK];
pub const SCHEDULE: Schedule =
    Schedule { density: Some(2000), fork_interval: 23, handler_frame: 512, ..Schedule::EVERYWHERE };
pub const BUILDS: [(u32, &str); 4] = [(18, "-O0"), (18, "-O2"), (19, "-O0"), (19, "-O2")];

pub fn trials() -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for (version, level) in BUILDS {
        let name = |group, case: &str| format!("{group}::{case}::clang{version}{level}");
        let lua = Tools::wasi(version).zip(support::dependency("sources/lua5.4"));
        trials.push(support::trial(name("programs", "lua"), lua, move |(tools, sources), dir| {
            suspend_lua(&tools, &sources, level, dir)
        }));
        for case in Case::all()? {
            if !case.runs_on_wasi()? {
                continue;
            }
            let needs = Tools::wasi(version).zip(Some(case.clone()));
            // Every jump through the host is a suspension, so one build of millions is enough.
            if case.name.starts_with("sjlj_")
                && (!case.name.contains("million") || (version, level) == BUILDS[3])
            {
                trials.push(support::trial(
                    name("host_setjmp", &case.name),
                    needs.clone(),
                    move |needs, dir| jump_through_host(&needs.0, &needs.1, level, dir),
                ));
            }
            trials.push(support::trial(name("programs", &case.name), needs, move |needs, dir| {
                suspend_case(&needs.0, &needs.1, level, dir)
            }));
        }
    }
    Ok(trials)
}

fn suspend_case(tools: &Tools, case: &Case, level: &str, dir: &Path) -> Result<()> {
    let (source, flags) = (&case.source, case.flags()?);
    let mode = if is_cxx(source) { "--driver-mode=g++" } else { "-w" };
    let source_name = source.to_string_lossy();
    tools.cc(
        dir,
        [mode, level, &source_name, "-o", "out.wasm"]
            .into_iter()
            .chain(INSTRUMENT)
            .chain(flags.iter().map(String::as_str)),
    )?;
    // At -O0, a function with many calls of setjmp has thousands of live locals.
    let schedule = Schedule { buffer_size: 64 << 10, ..SCHEDULE };
    let counts =
        expect_output(&std::fs::read(dir.join("out.wasm"))?, schedule, &source.with_extension("out"))?;
    ensure!(counts.suspensions > 0, "it was never suspended");
    Ok(())
}

fn jump_through_host(tools: &Tools, case: &Case, level: &str, dir: &Path) -> Result<()> {
    let mut command = tools.command("lind-cc", dir);
    command.env("LIND_ASYNCIFY_SETJMP", "1").arg(&case.source).args([
        level,
        "--lind-verify",
        "-o",
        "out.wasm",
    ]);
    support::succeed(command.args(INSTRUMENT))?;
    let module = std::fs::read(dir.join("out.wasm"))?;
    // These features leave out tags and every exception instruction.
    wasmparser::Validator::new_with_features(wasmparser::WasmFeatures::WASM2).validate_all(&module)?;
    let asks_host = wasmprinter::print_bytes(&module)?.contains(r#"(import "lind" "lind-setjmp""#);
    ensure!(asks_host == (case.name != "sjlj_never_called"));
    let schedule = Schedule { fork_interval: 10_007, buffer_size: 2048, ..SCHEDULE };
    expect_output(&module, schedule, &case.source.with_extension("out")).map(drop)
}

fn suspend_lua(tools: &Tools, sources: &Path, level: &str, dir: &Path) -> Result<()> {
    let data = support::repository().join("tests/passes/data");
    let script = std::fs::read(data.join("errors.lua"))?;
    std::fs::write(dir.join("script.inc"), script.iter().map(|byte| format!("{byte},")).collect::<String>())?;
    let sources = sources.join("src");
    let mut args: Vec<PathBuf> = vec![data.join("run_lua.c"), "-I".into(), sources];
    let emulation = ["-D_WASI_EMULATED_SIGNAL", "-D_WASI_EMULATED_PROCESS_CLOCKS"];
    let libraries = ["-lwasi-emulated-signal", "-lwasi-emulated-process-clocks"];
    let others = [level, "-w", "-I.", "-o", "out.wasm"];
    args.extend(others.iter().chain(&emulation).chain(&libraries).chain(&INSTRUMENT).map(PathBuf::from));
    tools.cc(dir, args)?;
    let schedule = Schedule { density: Some(10_000), fork_interval: 101, ..SCHEDULE };
    let counts = expect_output(&std::fs::read(dir.join("out.wasm"))?, schedule, &data.join("errors.out"))?;
    ensure!(counts.forks > 100, "it was hardly suspended: {counts:?}");
    Ok(())
}

fn expect_output(module: &[u8], schedule: Schedule, expected: &Path) -> Result<Counts> {
    let mut machine = Subject::new(module)?.start(schedule)?;
    let outcome = machine.call("_start", &[])?;
    let (output, expected) = (machine.trace(), std::fs::read_to_string(expected)?);
    let succeeded = matches!(outcome, Outcome::Returned(_) | Outcome::Exited(0));
    ensure!(succeeded && output == expected, "it ended with {outcome:?} and printed:\n{output}");
    Ok(machine.counts())
}
