//! `lind-opt`: the post-link passes alone.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::{ArgGroup, Parser, ValueEnum};

use super::exit_with;
use crate::system::files;
use crate::system::threads::Threads;
use crate::wasm::Module;
use crate::{Casts, Exceptions, Options, Report, Strip};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Target {
    /// A dynamic executable
    Main,
    /// A shared library
    Library,
    /// libc.so
    Libc,
}

/// Runs lind-cc's post-link passes on a linked module.
///
/// With --target or --static it does all that Lind needs, like Lind's lind-wasm-opt. The other
/// passes work on any module.
#[derive(Debug, Default, Parser)]
#[command(name = "lind-opt", version)]
#[command(group = ArgGroup::new("preset").args(["target", "is_static"]))]
#[command(group = ArgGroup::new("work").required(true).multiple(true).args([
    "target", "is_static", "translate_to_exnref", "hoist_catches", "asyncify", "signal_checks", "casts", "fpcast_emu", "strip_debug",
]))]
pub(super) struct Args {
    /// The module to read, or - for standard input
    input: PathBuf,
    /// The module to write, which may be the input, or - for standard output
    #[arg(short, long)]
    output: PathBuf,
    /// Finish a dynamic module for Lind
    #[arg(long)]
    target: Option<Target>,
    /// Finish a static executable for Lind
    #[arg(long = "static")]
    is_static: bool,
    /// With --target or --static: leave Asyncify out
    #[arg(long, requires = "preset")]
    without_asyncify: bool,
    /// With --target or --static: leave signal checks out
    #[arg(long, requires = "preset")]
    without_epoch: bool,
    /// Translate legacy exceptions to try_table and exnref
    #[arg(long)]
    translate_to_exnref: bool,
    /// Move catch arms out of their try, keeping the legacy encoding; TAGS are names or indices [default: all]
    #[arg(long, value_name = "TAGS", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    hoist_catches: Option<Vec<String>>,
    /// Poll Lind's signal flag
    #[arg(long)]
    signal_checks: bool,
    /// Let the host unwind and rewind the stack; implies --translate-to-exnref
    #[arg(long)]
    asyncify: bool,
    /// What a call through a function pointer of the wrong type does [default: adapt for Lind, otherwise trap]
    #[arg(long, value_name = "HOW", conflicts_with = "fpcast_emu")]
    casts: Option<Casts>,
    /// The same as --casts=uniform
    #[arg(long)]
    fpcast_emu: bool,
    /// Leave matching functions uninstrumented; a suspension in one traps
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<glob::Pattern>,
    /// Drop DWARF instead of rewriting it
    #[arg(long)]
    strip_debug: bool,
    /// The most threads to use [default: the free cores]
    #[arg(long, value_name = "N")]
    threads: Option<std::num::NonZero<usize>>,
    /// Check each function after each pass, and validate the output
    #[arg(long)]
    verify: bool,
    /// Print matching functions after each pass that works on them
    #[arg(long, value_name = "GLOB")]
    dump: Vec<glob::Pattern>,
    /// Print the time that each phase takes
    #[arg(long, alias = "lind-time")]
    time: bool,
    /// Print the functions that grew most
    #[arg(long, alias = "lind-size-report")]
    size_report: bool,
    /// Print the passes before running them
    #[arg(short, long)]
    verbose: bool,
}

impl Args {
    fn options(&self) -> Options {
        let is_preset = self.is_static || self.target.is_some();
        let base = if is_preset { Options::lind() } else { Options::default() };
        let exceptions = match &self.hoist_catches {
            Some(tags) if !self.translate_to_exnref && !is_preset => Exceptions::Hoist(tags.clone()),
            _ if self.translate_to_exnref => Exceptions::Translate,
            _ => base.exceptions.clone(),
        };
        let file_name = [&self.output, &self.input]
            .into_iter()
            .find(|path| *path != "-")
            .and_then(|path| path.file_name());
        Options {
            exceptions,
            signal_checks: self.signal_checks || is_preset && !self.without_epoch,
            asyncify: self.asyncify || is_preset && !self.without_asyncify,
            casts: if self.fpcast_emu { Casts::Uniform } else { self.casts.unwrap_or(base.casts) },
            exclude: self.exclude.clone(),
            strip: if self.strip_debug { Strip::Debug } else { Strip::Nothing },
            default_name: is_preset
                .then(|| file_name.map_or("module".into(), |name| name.to_string_lossy().into_owned())),
            verify: self.verify,
            dump: self.dump.clone(),
            ..base
        }
    }

    fn check_kind(&self, input: &[u8]) -> Result<()> {
        if self.is_static || self.target.is_some() {
            match (crate::wasm::is_dynamic(input), self.is_static) {
                (true, true) => bail!("this is a dynamic module; use --target instead of --static"),
                // Damage is the likelier cause, and has a better message.
                (false, false) if Module::parse(input).is_ok() => {
                    bail!("this is a static module; use --static instead of --target")
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Runs `lind-opt`.
pub fn main() -> ExitCode {
    exit_with("lind-opt", || run(std::env::args_os().skip(1).collect()))
}

pub(super) fn run(args: Vec<OsString>) -> Result<()> {
    process(&Args::try_parse_from([OsString::from("lind-opt")].into_iter().chain(args))?)
}

/// Does all that Lind needs to `module`, in place.
pub(super) fn finish_in_place(module: &Path, is_static: bool, fpcast_emu: bool) -> Result<()> {
    let target = (!is_static).then_some(Target::Main);
    process(&Args {
        input: module.into(),
        output: module.into(),
        target,
        is_static,
        fpcast_emu,
        ..Args::default()
    })
}

fn process(args: &Args) -> Result<()> {
    let mut report = Report::default();
    let options = args.options();
    if args.verbose {
        eprintln!("{options:#?}");
    }
    let threads = Threads::claim();
    let contents = files::read(&args.input)?;
    let input = (*contents).as_ref();
    let count = args.threads.map_or(threads.count, Into::into);
    let output =
        args.check_kind(input).and_then(|()| Ok(crate::process(input, &options, count, &mut report)?));
    let output = output.with_context(|| args.input.display().to_string())?;

    let mode = std::fs::metadata(&args.input)
        .ok()
        .filter(|input| input.is_file())
        .map_or(files::PLAIN, |input| input.mode() | 0o200);
    files::write_whole(&args.output, mode, |file| output.write_to(file))?;
    report.timings.end_phase("write");
    report.print("lind-opt", args.time, args.size_report);
    Ok(())
}
