//! `lind-run`: runs a module on Lind or on wasmtime.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use super::exit_with;
use crate::runner::{self, Launch};
use crate::toolchain::libraries::Interface;
use crate::toolchain::{LindTree, Settings};

/// Runs a module: one for Lind through lind-boot, with its libraries; one for WASI on wasmtime.
///
/// The program gets the environment, the working directory, and the folders that it and its
/// libraries lie in.
#[derive(Debug, Parser)]
#[command(name = "lind-run", version)]
pub(super) struct Args {
    /// Share this folder too, under the same path
    #[arg(long = "dir", value_name = "DIR", env = "LIND_RUN_DIRS", value_delimiter = ':')]
    dirs: Vec<PathBuf>,
    /// Load this library too
    #[arg(long = "preload", value_name = "FILE")]
    preloads: Vec<PathBuf>,
    /// Pass an option to lind-boot, such as --wasmtime-backtrace
    #[arg(long = "boot", value_name = "OPTION", require_equals = true)]
    boot_flags: Vec<OsString>,
    /// Print the lind-boot command
    #[arg(short, long)]
    verbose: bool,
    /// The module, on this machine or within lindfs, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

/// Runs a WASI module with its arguments, the first being its path, and the folders to share.
/// It returns the exit status. It is passed in to keep wasmtime out of the other programs.
pub type WasiRunner = fn(&[OsString], &[PathBuf]) -> Result<u8>;

/// Runs `lind-run`.
pub fn main(run_wasi: WasiRunner) -> ExitCode {
    exit_with("lind-run", || {
        let args = Args::try_parse()?;
        let settings = Settings::load()?;
        let named = Path::new(&args.command[0]);
        let in_lindfs = LindTree::find(&settings)
            .map(|tree| tree.lindfs().join(named.strip_prefix("/").unwrap_or(named)));
        let program =
            in_lindfs.filter(|path| path.is_file() && !named.exists()).unwrap_or_else(|| named.to_owned());

        let interface = Interface::read_runnable(&program)?;
        if interface.as_ref().is_some_and(|module| !module.is_for_lind) {
            std::process::exit(run_wasi(&args.command, &args.dirs)?.into());
        }
        let Args { dirs, preloads, boot_flags, verbose, command } = &args;
        let launch = Launch {
            program: &program,
            interface: interface.as_ref(),
            args: &command[1..],
            dirs,
            preloads,
            boot_flags,
            verbose: *verbose,
        };
        runner::exec(&settings, &launch)
    })
}
