//! lind-cc with default settings, beside the same clang's native code. This needs Lind.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::measure::{Job, race_on_processor, run};
use crate::peer::PeerBuild;
use crate::programs::{PROGRAMS, Program, make_command, sources_dir, upstream_dir};
use crate::report::{geometric_mean, time};
use crate::support::{self, Tools};

/// The flags of lind-cc's two kinds of executable. Native code is the first column before them.
const MODES: [(&str, &str); 2] = [("dynamic", "--lind-dynamic"), ("static", "-static")];

/// A clang from conda would take the headers and libraries of its own prefix.
const NATIVE_FLAGS: [&str; 2] = ["--gcc-toolchain=/usr", "--target=x86_64-linux-gnu"];

/// What `processes.c` times, how often, and whether `lind_compile`'s program can do it.
const PROCESS_WORK: [(&str, &str, u32, bool); 4] = [
    ("`fork` and `wait`", "fork", 50, true),
    ("`posix_spawn` and `wait`", "spawn", 50, true),
    ("Create and join a thread", "thread", 50, false),
    ("`siglongjmp` out of a handler", "jump", 2000, false),
];

pub fn tables(tools: &Tools, root: &Path, work: &Path) -> Result<String> {
    let work = work.join("beside-native");
    std::fs::create_dir_all(&work)?;
    Ok([programs(tools, &work)?, library(tools, &work)?, processes(tools, root, &work)?].join("\n"))
}

fn programs(tools: &Tools, work: &Path) -> Result<String> {
    let mut table = String::from("| Program | Native | Dynamic | Static |\n|---|---|---|---|\n");
    let mut ratios = [Vec::new(), Vec::new()];
    for program in &PROGRAMS {
        let [native, ours @ ..] = time_program(tools, work, program).context(program.name)?;
        writeln!(
            table,
            "| {} | {} | {:.2}x | {:.2}x |",
            program.name,
            time(native),
            ours[0] / native,
            ours[1] / native
        )?;
        for (ratios, seconds) in ratios.iter_mut().zip(ours) {
            ratios.push(seconds / native);
        }
    }
    let [dynamic, fixed] = ratios.map(|ratios| geometric_mean(&ratios));
    writeln!(table, "| **Geometric mean** | | **{dynamic:.2}x** | **{fixed:.2}x** |")?;
    Ok(table)
}

fn time_program(tools: &Tools, work: &Path, program: &Program) -> Result<[f64; 3]> {
    let built = |dir: &Path| dir.join(program.name).with_extension("wasm");
    let (native_dir, our_dir) = (work.join("native"), work.join("lind"));
    let mut make = make_command(tools, &native_dir, "-O2")?;
    run(make.arg(format!("CC={} {}", tools.clang.display(), NATIVE_FLAGS.join(" "))).args([
        "MODE=-lm",
        "STAGE=",
        "MULTIVALUE=",
        program.name,
    ]))?;
    let mut commands = vec![Command::new(built(&native_dir))];
    for (name, flag) in MODES {
        run(make_command(tools, &our_dir, "-O2")?.arg(format!("MODE={flag}")).args([
            "STAGE=",
            "MULTIVALUE=",
            program.name,
        ]))?;
        let module = our_dir.join(format!("{}-{name}.wasm", program.name));
        std::fs::rename(built(&our_dir), &module)?;
        let mut lind_run = tools.command("lind-run", &our_dir);
        lind_run.env("LIND_RUN_DIRS", std::env::join_paths([upstream_dir()?, sources_dir()])?);
        lind_run.arg(crate::engines::precompile(tools, &module)?);
        commands.push(lind_run);
    }

    let expected =
        program.compared_part(&support::stdout(Command::new(built(&native_dir)).args(program.arguments()))?);
    let commands: [Command; 3] = commands.try_into().expect("there are two modes");
    let mut jobs = commands.map(|mut command| {
        command.args(program.arguments());
        let expected = &expected;
        move || {
            let printed = support::stdout(&mut command)?;
            ensure!(program.compared_part(&printed) == *expected, "{command:?} printed:\n{printed}");
            Ok(())
        }
    });
    race_on_processor(Duration::from_secs(3), jobs.each_mut().map(|job| job as Job))
}

/// Builds one source of `benches/programs` natively and in each mode, and returns how to start each.
fn build_each_way(tools: &Tools, work: &Path, source: &str) -> Result<Vec<Vec<PathBuf>>> {
    let (source, native) = (sources_dir().join(source), work.join("native-build"));
    run(Command::new(&tools.clang)
        .args(NATIVE_FLAGS)
        .arg("-O2")
        .arg(&source)
        .args(["-lm", "-pthread", "-o"])
        .arg(&native))?;
    let mut starts = vec![vec![native]];
    for (name, flag) in MODES {
        let module = work.join(name).with_extension("wasm");
        run(tools.command("lind-cc", work).args(["-O2", flag]).arg(&source).arg("-o").arg(&module))?;
        starts.push(vec![env!("CARGO_BIN_EXE_lind-run").into(), crate::engines::precompile(tools, &module)?]);
    }
    Ok(starts)
}

fn start(tools: &Tools, work: &Path, words: &[PathBuf]) -> Command {
    let mut command = tools.configure(Command::new(&words[0]), work);
    command.args(&words[1..]);
    command
}

fn library(tools: &Tools, work: &Path) -> Result<String> {
    let mut columns = Vec::new();
    for words in build_each_way(tools, work, "library.c")? {
        let printed = support::stdout(&mut start(tools, work, &words))?;
        let parse = |line: &str| {
            let (name, nanoseconds) = line.split_once(' ').context("a line has no figure")?;
            anyhow::Ok((name.to_owned(), nanoseconds.parse::<f64>()?))
        };
        columns.push(printed.lines().map(parse).collect::<Result<Vec<_>>>()?);
    }
    let ratios = |column: usize| -> Vec<f64> {
        columns[column].iter().zip(&columns[0]).map(|(ours, native)| ours.1 / native.1).collect()
    };
    let (dynamic, fixed) = (ratios(1), ratios(2));
    let mut table = String::from("| Library call | Native | Dynamic | Static |\n|---|---|---|---|\n");
    for (row, (name, nanoseconds)) in columns[0].iter().enumerate() {
        let name = name.replace('_', " ");
        writeln!(
            table,
            "| {name} | {} | {:.1}x | {:.1}x |",
            time(nanoseconds * 1e-9),
            dynamic[row],
            fixed[row]
        )?;
    }
    let [dynamic, fixed] = [dynamic, fixed].map(|ratios| geometric_mean(&ratios));
    writeln!(table, "| **Geometric mean** | | **{dynamic:.2}x** | **{fixed:.2}x** |")?;
    Ok(table)
}

fn processes(tools: &Tools, root: &Path, work: &Path) -> Result<String> {
    let starts = build_each_way(tools, work, "processes.c")?;
    let peer = PeerBuild::new(tools, root, &sources_dir().join("processes.c"), &[])?;
    let mut table = String::from(
        "| Operation | Native | Dynamic | Static | `lind_compile`, dynamic |\n|---|---|---|---|---|\n",
    );
    for (what, name, count, peer_can) in PROCESS_WORK {
        let least_of_five = |mut command: Command| {
            command.args([name, &count.to_string()]);
            let mut least = f64::MAX;
            for _ in 0..5 {
                least = least.min(support::stdout(&mut command)?.trim().parse()?);
            }
            anyhow::Ok(time(least * 1e-9))
        };
        let mut cells: Vec<String> =
            starts.iter().map(|words| least_of_five(start(tools, work, words))).collect::<Result<_>>()?;
        cells.push(if peer_can { least_of_five(peer.command())? } else { "not run".into() });
        writeln!(table, "| {what} | {} |", cells.join(" | "))?;
    }
    Ok(table)
}
