//! Takes real programs through both pipelines.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::engines;
use crate::measure::{Job, peak_memory, race_on_processor, run};
use crate::peer::PeerBuild;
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
    /// Ours and the peer's. `None` if the peer cannot build the program, or that fails.
    pub run: Option<[f64; 2]>,
}

#[derive(Debug)]
pub struct Figures {
    pub post_link: f64,
    pub memory: f64,
    pub code: f64,
    pub precompile: f64,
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
        let run = match &tools.lind {
            Some(root) => self.time_beside_lind_compile(tools, root, variant, &dir)?,
            None => {
                let mut runs =
                    [&ours, &theirs].map(|module| || self.run(tools, &module.with_extension("cwasm")));
                Some(self.time_runs(runs.each_mut().map(|run| run as Run))?)
            }
        };
        let figures = |side: usize, module: &Path| {
            let (post_link, precompile) = (post_link[side], precompile[side]);
            anyhow::Ok(Figures { post_link, memory: memory[side], code: code_size(module)?, precompile })
        };
        Ok(Row {
            name: self.name,
            variant,
            plain_precompile: precompile[2],
            ours: figures(0, &ours)?,
            peer: figures(1, &theirs)?,
            run,
        })
    }

    /// Each side is what its users get: its own flags, C library and runner. `dir` has our objects.
    fn time_beside_lind_compile(
        &self,
        tools: &Tools,
        root: &Path,
        variant: Variant,
        dir: &Path,
    ) -> Result<Option<[f64; 2]>> {
        let finished = ["STAGE=", "MULTIVALUE=", self.name];
        run(make_command(tools, dir, variant.level)?.args(finished))?;
        let ours = engines::precompile(tools, &dir.join(self.name).with_extension("wasm"))?;
        let mut run_ours = || self.run(tools, &ours);
        let expected = self.compared_part(&run_ours()?);

        let lists = dir.with_extension("lists");
        let lister = format!("CC={}", sources_dir().join("list-words.sh").display());
        run(make_command(tools, &lists, variant.level)?.arg(lister).args(finished))?;
        let words = std::fs::read_to_string(lists.join(self.name).with_extension("wasm"))?;
        // The script wants one source of its own.
        let empty = lists.join("program.c");
        std::fs::write(&empty, "")?;
        let prepare_peer = || {
            let peer = PeerBuild::new(tools, root, &empty, &words.lines().collect::<Vec<_>>())?;
            let mut command = peer.command();
            for arg in self.args {
                match arg.strip_prefix("@/") {
                    Some(file) => command.arg(peer.add_file(&sources_dir().join(file))?),
                    None => command.arg(arg),
                };
            }
            ensure!(
                self.compared_part(&support::stdout(&mut command)?) == expected,
                "it prints something else"
            );
            Ok((peer, command))
        };
        match prepare_peer() {
            Ok((_peer, mut command)) => {
                self.time_runs([&mut run_ours, &mut || support::stdout(&mut command)]).map(Some)
            }
            Err(error) => {
                eprintln!("{} from lind_compile fails: {error:#}", self.name);
                Ok(None)
            }
        }
    }

    fn run(&self, tools: &Tools, compiled: &Path) -> Result<String> {
        engines::run(tools, compiled, &self.arguments(), &[upstream_dir()?, sources_dir()])
    }

    /// Also checks that every run prints the same.
    fn time_runs(&self, runs: [Run; 2]) -> Result<[f64; 2]> {
        let expected = &OnceCell::new();
        let mut jobs = runs.map(|run| {
            move || {
                let compared = self.compared_part(&run()?);
                let is_same = *expected.get_or_init(|| compared.clone()) == compared;
                ensure!(is_same && !compared.is_empty(), "one run printed:\n{compared}");
                Ok(())
            }
        });
        race_on_processor(Duration::from_secs(2), jobs.each_mut().map(|job| job as Job))
    }
}

/// Runs a program, and returns what it prints.
type Run<'r> = &'r mut dyn FnMut() -> Result<String>;

fn code_size(module: &Path) -> Result<f64> {
    let bytes = std::fs::read(module)?;
    let size = wasmparser::Parser::new(0).parse_all(&bytes).find_map(|payload| match payload {
        Ok(wasmparser::Payload::CodeSectionStart { size, .. }) => Some(f64::from(size)),
        _ => None,
    });
    size.context("the module has no code")
}
