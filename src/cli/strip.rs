//! The command line of `strip`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;

use crate::Strip;
use crate::manage::debian::stand_in;
use crate::toolchain::strip;

/// Removes debug information and symbol names, and keeps what the Lind runtime needs.
#[derive(Parser)]
#[command(
    name = "strip",
    no_binary_name = true,
    args_override_self = true,
    version = "(lind-cc; compatible with GNU strip)"
)]
struct Args {
    /// Remove debug information only
    #[arg(short = 'g', long, short_aliases = ['S', 'd'])]
    strip_debug: bool,
    /// Remove names too (the default)
    #[arg(short, long, aliases = ["strip-unneeded", "discard-all", "discard-locals"], short_aliases = ['x', 'X'])]
    strip_all: bool,
    /// Accepted for compatibility
    #[arg(short, long, aliases = ["enable-deterministic-archives"], short_aliases = ['D'])]
    preserve_dates: bool,
    /// Accepted for compatibility: modules have no ELF sections
    #[arg(short = 'R', long, value_name = "NAME")]
    remove_section: Vec<String>,
    /// Accepted for compatibility: an object needs all its symbols
    #[arg(short = 'N', long, value_name = "NAME")]
    strip_symbol: Vec<String>,
    /// Write here instead of over the input
    #[arg(short)]
    output: Option<PathBuf>,
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

pub fn run(args: Vec<OsString>) -> Result<()> {
    let args = Args::try_parse_from(args)?;
    let level = if args.strip_debug && !args.strip_all { Strip::Debug } else { Strip::All };
    for input in &args.files {
        if stand_in::build_id_of(input).is_some() {
            stand_in::mark_stripped(input)?;
            continue;
        }
        let output = args.output.clone().map_or_else(|| input.canonicalize(), Ok);
        output
            .map_err(Into::into)
            .and_then(|output| strip::file(input, &output, level))
            .with_context(|| input.display().to_string())?;
    }
    Ok(())
}
