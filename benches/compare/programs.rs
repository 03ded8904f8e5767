//! Takes real programs through both pipelines.

use std::cell::{Cell, OnceCell};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::engines;
use crate::measure::{Job, peak_memory, race, run};
use crate::support::{self, Tools};

pub struct Program {
    /// Its target in `benches/programs/Makefile`.
    pub name: &'static str,
    /// `@` stands for `benches/programs`.
    args: &'static [&'static str],
    /// Only lines with this text are compared, where the others hold timings.
    compared_lines: &'static str,
    pub runs_on_wasi: bool,
    /// Not so the packages, which are configured for the target.
    pub builds_natively: bool,
    /// Such a program needs `--fpcast-emu` from the peer, and so is static: libc.so would need it too.
    miscasts: bool,
    /// The one way to build a program that takes the peer minutes.
    only: Option<Variant>,
}

const fn program(name: &'static str, args: &'static [&'static str], runs_on_wasi: bool) -> Program {
    Program {
        name,
        args,
        compared_lines: "",
        runs_on_wasi,
        builds_natively: true,
        miscasts: false,
        only: None,
    }
}

/// No tuning was done on the last three.
pub const PROGRAMS: [Program; 11] = [
    program("zlib", &[], true),
    program("lua", &["@/work.lua"], false),
    Program { compared_lines: "Hash", ..program("sqlite", &["--size", "20", "--memdb", "--verify"], false) },
    Program { miscasts: true, builds_natively: false, ..program("bash", &["@/work.bash"], false) },
    program("exceptions", &[], true),
    Program {
        only: Some(Variant { is_static: false, level: "-O0" }),
        builds_natively: false,
        ..program("python", &["-S", "-B", "@/work.py"], false)
    },
    Program {
        builds_natively: false,
        ..program(
            "sed",
            &["-nE", r"s/([a-z]+)\((.*)\)/\2<\1>/g; /Pager.*<assert/p", "../amalgamation/sqlite3.c"],
            false,
        )
    },
    program("bzip2", &[], true),
    program("zstd", &[], true),
    program("mujs", &["@/work.js"], false),
    program("arrays", &[], true),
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
    pub linked_code: f64,
    pub uninstrumented_run: f64,
    pub run_without_casts: Option<f64>,
    pub ours: Figures,
    /// `None` if its post-link step took longer than [`engines::PEER_SECONDS`].
    pub peer: Option<Figures>,
}

#[derive(Debug)]
pub struct Figures {
    pub post_link: f64,
    pub post_link_with_dwarf: f64,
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
    let mut make = make_command(tools, &dir, &format!("-g {}", variant.level))?;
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

    pub fn is_built_as(&self, variant: Variant) -> bool {
        (variant.is_static || !self.miscasts) && self.only.is_none_or(|only| only == variant)
    }

    pub fn compare(&self, tools: &Tools, variant: Variant, work: &Path) -> Result<Row> {
        let no_casts = if self.miscasts { "--casts=adapt" } else { "--casts=trap" };
        let dir = make(tools, variant, work, self.name)?;
        let with_dwarf = dir.join(self.name).with_extension("wasm");
        let file = |role: &str| dir.join(format!("{}-{role}.wasm", self.name));
        let (linked, ours, theirs, plain) = (file("linked"), file("ours"), file("peer"), file("plain"));
        let trapping = file("trapping");
        let preset = engines::preset(tools, variant.is_static);
        let lind_opt = |flags: &[&str], input: &Path, output: &Path| {
            let mut command = tools.command("lind-opt", &dir);
            command.args(flags).arg(input).arg("-o").arg(output);
            command
        };
        run(&mut lind_opt(&["--strip-debug"], &with_dwarf, &linked))?;
        run(&mut lind_opt(&[preset, "--exclude=*", no_casts], &linked, &plain))?;

        // Once the peer has run out of time, it is not asked again.
        let has_peer = Cell::new(true);
        let post_link = |input: &Path| {
            let mut peer = engines::peer(tools, variant.is_static, &dir)?;
            peer.args(self.miscasts.then_some("--fpcast-emu")).arg(input).arg("-o").arg(&theirs);
            let (mut own, mut peer_memory) = (lind_opt(&[preset], input, &ours), 0.0);
            // The peer takes so long that measuring its memory on the way does not show.
            let mut run_peer = || {
                let start = Instant::now();
                match has_peer.get().then(|| peak_memory(&peer)) {
                    Some(Err(_)) if start.elapsed().as_secs() >= engines::PEER_SECONDS => has_peer.set(false),
                    Some(peak) => peer_memory = peak?,
                    None => {}
                }
                Ok(())
            };
            let times = race(Duration::from_secs(1), [&mut || run(&mut own), &mut run_peer])?;
            anyhow::Ok((times, [peak_memory(&own)?, peer_memory]))
        };
        let (post_link_with_dwarf, _) = post_link(&with_dwarf)?;
        let (post_link, memory) = post_link(&linked)?;

        let theirs = has_peer.get().then_some(&*theirs);
        let compile = |module: &Path| engines::precompile(tools, module).map(drop);
        let precompile =
            race(Duration::from_secs(1), [&mut || compile(&ours), &mut || theirs.map_or(Ok(()), compile)])?;
        compile(&plain)?;
        // What the adapters cost does not depend on the variant.
        let trapping = (!self.miscasts && !variant.is_static && variant.level != "-O0").then_some(&*trapping);
        if let Some(trapping) = trapping {
            run(&mut lind_opt(&[preset, no_casts], &linked, trapping))?;
            compile(trapping)?;
        }
        let [uninstrumented_run, run_without_casts, run @ ..] = self.time_runs(
            tools,
            [Some(&plain), trapping, Some(&ours), theirs],
            &[upstream_dir()?, sources_dir(), work.to_owned()],
        )?;
        let figures = |side: usize, module: &Path| {
            anyhow::Ok(Figures {
                post_link: post_link[side],
                post_link_with_dwarf: post_link_with_dwarf[side],
                memory: memory[side],
                code: code_size(module)?,
                precompile: precompile[side],
                run: run[side],
            })
        };
        Ok(Row {
            name: self.name,
            variant,
            linked_code: code_size(&linked)?,
            uninstrumented_run,
            run_without_casts: trapping.map(|_| run_without_casts),
            ours: figures(0, &ours)?,
            peer: theirs.map(|theirs| figures(1, theirs)).transpose()?,
        })
    }

    /// Also checks that every run prints the same.
    fn time_runs(&self, tools: &Tools, modules: [Option<&Path>; 4], dirs: &[PathBuf]) -> Result<[f64; 4]> {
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
        let mut jobs = modules.map(|module| move || module.map_or(Ok(()), check));
        race(Duration::from_secs(3), jobs.each_mut().map(|job| job as Job))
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
