//! The compiler's own options. They begin with `--lind-`, so that none collides with clang's.

use clap::Parser;

use crate::Casts;
use crate::repair::Hazard;

/// A C and C++ compiler for Lind-Wasm. It takes clang's command line, and these options besides.
#[derive(Clone, Debug, Default, Parser, PartialEq)]
#[command(
    name = "lind-cc",
    version,
    no_binary_name = true,
    disable_help_flag = true,
    disable_version_flag = true,
    args_override_self = true,
    override_usage = "lind-cc [CLANG OPTIONS] [OPTIONS] FILE..."
)]
pub struct OwnOptions {
    /// Only link and add the exports that the runtime needs; the result is input for lind-opt
    #[arg(long = "lind-raw")]
    pub raw: bool,
    /// Link a dynamic executable, even after -static or --lind-prefer-static
    #[arg(long = "lind-dynamic")]
    pub dynamic: bool,
    /// Link executables statically, unless they use a shared library
    #[arg(long = "lind-prefer-static")]
    pub prefer_static: bool,
    /// What a call through a function pointer of the wrong type does [default: adapt, or uniform if libc.so is]
    #[arg(long = "lind-casts", value_name = "HOW", require_equals = true)]
    pub casts: Option<Casts>,
    /// The same as --lind-casts=uniform
    #[arg(long = "fpcast-emu", alias = "lind-fpcast-emu")]
    pub fpcast_emu: bool,
    /// Leave matching functions uninstrumented; a suspension in one traps
    #[arg(long = "lind-exclude", value_name = "GLOB", require_equals = true)]
    pub exclude: Vec<glob::Pattern>,
    /// Add Asyncify on the WASI profile too
    #[arg(long = "lind-asyncify")]
    pub asyncify: bool,
    /// Add signal checks on the WASI profile too
    #[arg(long = "lind-signal-checks")]
    pub signal_checks: bool,
    /// Define __wasi__ instead of __linux__ and __unix__, as lind_compile does
    #[arg(long = "lind-wasi-macros")]
    pub wasi_macros: bool,
    /// Print the time that each phase of a link takes
    #[arg(long = "lind-time")]
    pub time: bool,
    /// Print the functions that instrumentation grew most
    #[arg(long = "lind-size-report")]
    pub size_report: bool,
    /// Check each function after each pass, and validate the output
    #[arg(long = "lind-verify")]
    pub verify: bool,
    /// Leave a fault of LLVM unrepaired, to show that the tests find it
    #[arg(long = "lind-ignore-hazard", value_name = "HAZARD", require_equals = true, hide = true)]
    pub(crate) ignored_hazards: Vec<Hazard>,
    /// Print matching functions after each pass that works on them
    #[arg(long = "lind-dump", value_name = "GLOB", require_equals = true)]
    pub dump: Vec<glob::Pattern>,
    /// Print this help
    #[arg(long = "lind-help", action = clap::ArgAction::Help)]
    help: Option<bool>,
    /// Print the version of lind-cc; --version prints clang's
    #[arg(long = "lind-version", action = clap::ArgAction::Version)]
    version: Option<bool>,
}
