//! `lind-run`: runs a module on Lind or on wasmtime.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use clap::builder::{OsStringValueParser, TypedValueParser};

use super::exit_with;
use crate::runner::{self, Launch};
pub use crate::runner::{Environment, Share};
use crate::toolchain::libraries::Interface;
use crate::toolchain::{LindTree, Settings};

/// Further folders to share, separated by colons.
const DIRS_VARIABLE: &str = "LIND_RUN_DIRS";

/// Runs a module: one for Lind through lind-boot, with its libraries; one for WASI on wasmtime.
///
/// The program can write the working folder, unless that is the home folder or above it. Of the
/// environment it gets the locale, the terminal, the time zone and the search paths.
#[derive(Debug, Default, Parser)]
#[command(name = "lind-run", version)]
pub(super) struct Args {
    /// Share this folder too; LIND_RUN_DIRS lists more, separated by colons
    #[arg(long = "dir", value_name = "HOST[:GUEST][:ro]", value_parser = OsStringValueParser::new().try_map(Share::parse))]
    shares: Vec<Share>,
    /// Use the packages that `lind-toolchain deb-install` has put there; the default is LIND_PACKAGE_ROOT
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Pass this variable too
    #[arg(long = "env", value_name = "NAME[=VALUE]")]
    variables: Vec<OsString>,
    /// Pass every variable
    #[arg(long)]
    env_all: bool,
    /// Load this library too
    #[arg(long = "preload", value_name = "FILE")]
    preloads: Vec<PathBuf>,
    /// Pass an option to lind-boot
    #[arg(long = "boot", value_name = "OPTION", require_equals = true)]
    boot_flags: Vec<OsString>,
    /// At the end, print the functions that took the most processor time
    #[arg(long)]
    profile: bool,
    /// Print the lind-boot command
    #[arg(short, long)]
    verbose: bool,
    /// The module, on this machine or within lindfs, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
    /// See [`Launch::native_name`].
    #[arg(skip)]
    native_name: Option<OsString>,
}

impl Args {
    /// Within `lind-toolchain shell`, the kernel starts us with a module's path, and then its whole `argv`.
    fn from_kernel() -> Option<Self> {
        const PRESERVES_ARGV0: libc::c_ulong = 1;
        // SAFETY: it only reads what the kernel has passed.
        if unsafe { libc::getauxval(libc::AT_FLAGS) } & PRESERVES_ARGV0 == 0 {
            return None;
        }
        let mut words = std::env::args_os().skip(1);
        let (program, name) = (words.next()?, words.next().unwrap_or_default());
        let command = [program].into_iter().chain(words).collect();
        Some(Self { env_all: true, command, native_name: Some(name), ..Self::default() })
    }
}

/// A WASI module to run.
pub struct WasiLaunch<'l> {
    /// The module's file.
    pub program: &'l Path,
    /// Its arguments, from `argv[0]` on.
    pub args: &'l [OsString],
    /// The folders that it sees, the working folder among them if that is shared.
    pub shares: &'l [Share],
    /// Its variables.
    pub environment: &'l Environment,
}

/// Runs a WASI module, and returns its exit status. It is passed in to keep wasmtime out of the other programs.
pub type WasiRunner = fn(&WasiLaunch) -> Result<u8>;

/// Runs `lind-run`.
pub fn main(run_wasi: WasiRunner) -> ExitCode {
    let from_kernel = Args::from_kernel();
    let inherited = if from_kernel.is_some() { runner::inherited::list() } else { Vec::new() };
    exit_with("lind-run", || {
        let mut args = from_kernel.map_or_else(Args::try_parse, Ok)?;
        let listed = std::env::var_os(DIRS_VARIABLE).unwrap_or_default();
        args.shares.extend(std::env::split_paths(&listed).filter(|dir| dir != "").map(Share::writable));
        let environment = Environment::new(args.env_all, &args.variables)?;
        let mut settings = Settings::load()?;
        settings.package_root = args.root.or(settings.package_root);
        let program = find_program(&settings, Path::new(&args.command[0]));

        let interface = Interface::read_runnable(&program)?;
        if interface.as_ref().is_some_and(|module| !module.is_for_lind) {
            ensure!(!args.profile, "--profile needs a module for Lind");
            ensure!(
                args.variables.iter().all(|entry| entry.to_str().is_some()),
                "on WASI, --env takes only UTF-8"
            );
            args.shares.extend(Share::defaults_for_wasi(args.native_name.is_some()));
            if let Some(name) = args.native_name {
                args.command[0] = name;
            }
            let launch = WasiLaunch {
                program: &program,
                args: &args.command,
                shares: &args.shares,
                environment: &environment,
            };
            std::process::exit(run_wasi(&launch)?.into());
        }
        let launch = Launch {
            program: &program,
            interface: interface.as_ref(),
            native_name: args.native_name.as_deref(),
            inherited: &inherited,
            args: &args.command[1..],
            shares: &args.shares,
            preloads: &args.preloads,
            boot_flags: &args.boot_flags,
            verbose: args.verbose,
            profiles: args.profile,
        };
        match runner::run(&settings, &launch, environment)? {}
    })
}

/// A name that is no file here may be one in the search prefix's `bin`, or a path within lindfs.
/// With a package root, a path means that root's file before this machine's.
fn find_program(settings: &Settings, named: &Path) -> PathBuf {
    let within = |root: &Path| root.join(named.strip_prefix("/").unwrap_or(named));
    let in_root = settings.package_root.as_deref().map(within);
    if let Some(path) = in_root.filter(|path| named.is_absolute() && path.is_file()) {
        return path;
    }
    let installed =
        settings.search_prefix().filter(|_| named.is_relative()).map(|prefix| prefix.join("bin").join(named));
    let in_lindfs = LindTree::find(settings).map(|tree| within(&tree.lindfs()));
    let mut elsewhere = installed.into_iter().chain(in_lindfs);
    elsewhere.find(|path| !named.is_file() && path.is_file()).unwrap_or_else(|| named.to_owned())
}
