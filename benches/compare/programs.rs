//! Takes real programs through both pipelines.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::engines;
use crate::measure::{Job, peak_memory, race_on_processor, run};
use crate::support::{self, Tools};

const BRIEFLY: Duration = Duration::from_millis(300);

pub struct Program {
    /// Its target in `benches/programs/Makefile`.
    pub name: &'static str,
    /// `@` stands for `benches/programs`.
    args: &'static [&'static str],
    /// Only lines with this text are compared, where the others hold timings.
    compared_lines: &'static str,
    pub runs_on_wasi: bool,
}

const fn program(name: &'static str, args: &'static [&'static str], runs_on_wasi: bool) -> Program {
    Program { name, args, compared_lines: "", runs_on_wasi }
}

/// No tuning was done on zstd and MuJS.
pub const PROGRAMS: [Program; 9] = [
    program("zlib", &[], true),
    program("lua", &["@/work.lua"], false),
    Program { compared_lines: "Hash", ..program("sqlite", &["--size", "20", "--memdb", "--verify"], false) },
    program("exceptions", &[], true),
    program("bzip2", &[], true),
    program("zstd", &[], true),
    program("mujs", &["@/work.js"], false),
    program("arrays", &[], true),
    program("threads", &[], false),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Variant {
    pub is_static: bool,
    pub level: &'static str,
}

impl std::fmt::Display for Variant {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}", if self.is_static { "static" } else { "dynamic" }, self.level)
    }
}

#[derive(Debug)]
pub struct Row {
    pub name: &'static str,
    pub variant: Variant,
    /// The engine's time for the linker's code, without instrumentation.
    pub plain_precompile: f64,
    pub ours: Figures,
    pub peer: Figures,
}

#[derive(Debug)]
pub struct Figures {
    pub post_link: f64,
    pub memory: f64,
    pub code: f64,
    pub precompile: f64,
    pub run: f64,
}

pub fn sources_dir() -> PathBuf {
    support::repository().join("benches/programs")
}

pub fn upstream_dir() -> Result<PathBuf> {
    support::dependency("sources").context("the sources are missing; run scripts/bench")
}

/// Builds a target of `benches/programs/Makefile`, and returns the folder that it is in.
pub fn make(tools: &Tools, variant: Variant, work: &Path, target: &str) -> Result<PathBuf> {
    let dir = work.join(variant.level.trim_start_matches('-'));
    let mut make = make_command(tools, &dir, variant.level)?;
    run(make.env("MODE", if variant.is_static { "-static" } else { "" }).arg(target))?;
    Ok(dir)
}

pub fn make_command(tools: &Tools, dir: &Path, flags: &str) -> Result<Command> {
    std::fs::create_dir_all(dir)?;
    let bin = Path::new(env!("CARGO_BIN_EXE_lind-cc")).with_file_name("");
    let mut make = tools.configure(Command::new("make"), dir);
    make.env("PATH", support::path_with(&bin)?)
        .env("SOURCES", upstream_dir()?)
        .env("PROGRAMS", sources_dir());
    make.env("CFLAGS", flags).arg("-j2").arg("-f").arg(sources_dir().join("Makefile"));
    Ok(make)
}

impl Program {
    pub fn arguments(&self) -> Vec<String> {
        self.args.iter().map(|arg| arg.replace('@', &sources_dir().to_string_lossy())).collect()
    }

    pub fn compared_part(&self, printed: &str) -> String {
        printed.lines().filter(|line| line.contains(self.compared_lines)).collect()
    }

    pub fn compare(&self, tools: &Tools, variant: Variant, work: &Path) -> Result<Row> {
        let dir = make(tools, variant, work, self.name)?;
        let linked = dir.join(self.name).with_extension("wasm");
        let [ours, theirs, plain] =
            ["ours", "peer", "plain"].map(|role| dir.join(format!("{}-{role}.wasm", self.name)));
        let lind_opt = |flags: &[&str], output: &Path| {
            let mut command = tools.command("lind-opt", &dir);
            command
                .arg(engines::preset(tools, variant.is_static))
                .args(flags)
                .arg(&linked)
                .arg("-o")
                .arg(output);
            command
        };
        run(&mut lind_opt(&["--exclude=*", "--casts=trap"], &plain))?;

        let (mut own, mut peer) = (lind_opt(&[], &ours), engines::peer(tools, variant.is_static, &dir)?);
        peer.arg(&linked).arg("-o").arg(&theirs);
        // The peer takes so long that measuring its memory on the way does not show.
        let mut memory = [peak_memory(&own)?, 0.0];
        let mut run_peer = || peak_memory(&peer).map(|peak| memory[1] = peak);
        let post_link = race_on_processor(BRIEFLY, [&mut || run(&mut own), &mut run_peer])?;

        let mut jobs = [&ours, &theirs, &plain].map(|module| || engines::precompile(tools, module).map(drop));
        let precompile = race_on_processor(BRIEFLY, jobs.each_mut().map(|job| job as Job))?;
        let run = self.time_runs(tools, [&ours, &theirs], &[upstream_dir()?, sources_dir()])?;
        let figures = |side: usize, module: &Path| {
            let (post_link, precompile) = (post_link[side], precompile[side]);
            anyhow::Ok(Figures {
                post_link,
                memory: memory[side],
                code: code_size(module)?,
                precompile,
                run: run[side],
            })
        };
        Ok(Row {
            name: self.name,
            variant,
            plain_precompile: precompile[2],
            ours: figures(0, &ours)?,
            peer: figures(1, &theirs)?,
        })
    }

    /// Also checks that every run prints the same.
    fn time_runs(&self, tools: &Tools, modules: [&Path; 2], dirs: &[PathBuf]) -> Result<[f64; 2]> {
        let args = self.arguments();
        let expected = OnceCell::new();
        let check = |module: &Path| {
            let printed = engines::run(tools, &module.with_extension("cwasm"), &args, dirs)?;
            let compared = self.compared_part(&printed);
            ensure!(
                !compared.is_empty() && *expected.get_or_init(|| compared.clone()) == compared,
                "{} printed:\n{printed}",
                module.display()
            );
            Ok(())
        };
        let mut jobs = modules.map(|module| move || check(module));
        race_on_processor(Duration::from_secs(2), jobs.each_mut().map(|job| job as Job))
    }
}

fn code_size(module: &Path) -> Result<f64> {
    let bytes = std::fs::read(module)?;
    let size = wasmparser::Parser::new(0).parse_all(&bytes).find_map(|payload| match payload {
        Ok(wasmparser::Payload::CodeSectionStart { size, .. }) => Some(f64::from(size)),
        _ => None,
    });
    size.context("the module has no code")
}
