//! `strip`. LLVM's drops the module name that Lind needs, and damages object files.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use object::read::archive::ArchiveFile;

use super::binutils::find_llvm_tool;
use crate::system::files;
use crate::wasm::{self, Module, custom};
use crate::{Options, Report, Strip};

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
    /// Write here instead of over the input
    #[arg(short)]
    output: Option<PathBuf>,
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

pub fn run(args: Vec<OsString>) -> Result<()> {
    let args = Args::try_parse_from(args)?;
    let strip = if args.strip_debug && !args.strip_all { Strip::Debug } else { Strip::All };
    for input in &args.files {
        let output = args.output.clone().map_or_else(|| input.canonicalize(), Ok);
        output
            .map_err(Into::into)
            .and_then(|output| strip_file(input, &output, strip))
            .with_context(|| input.display().to_string())?;
    }
    Ok(())
}

fn strip_file(input: &Path, output: &Path, strip: Strip) -> Result<()> {
    let contents = files::read(input)?;
    let bytes = (*contents).as_ref();
    let stripped = if bytes.starts_with(b"!<") {
        strip_archive(bytes)?
    } else if wasm::is_bitcode(bytes) || Module::parse(bytes)?.custom(custom::LINKING).is_some() {
        strip_object(bytes)?
    } else {
        crate::process(bytes, &Options { strip, ..Options::default() }, 1, &mut Report::default())?.to_vec()
    };
    files::write_whole(output, std::fs::metadata(input)?.mode(), |file| file.write_all(&stripped))
}

/// An object needs all its symbols for the link. What is not WebAssembly stays as it is.
fn strip_object(bytes: &[u8]) -> Result<Vec<u8>> {
    Ok(if wasmparser::Parser::is_core_wasm(bytes) { wasm::empty_dwarf(bytes)? } else { bytes.to_vec() })
}

fn strip_archive(bytes: &[u8]) -> Result<Vec<u8>> {
    let archive = ArchiveFile::parse(bytes)?;
    if archive.is_thin() {
        return Ok(bytes.to_vec());
    }
    let scratch = files::scratch()?;
    let stripped = scratch.path().join("stripped.a");
    let mut ar = find_llvm_tool("llvm-ar")?;
    ar.arg("qcs").arg(&stripped);
    for (index, member) in archive.members().enumerate() {
        let member = member?;
        let name = Path::new(OsStr::from_bytes(member.name())).file_name().context("a member has no name")?;
        // Members may share a name.
        let path = scratch.path().join(index.to_string()).join(name);
        files::write_bytes(&path, &strip_object(member.data(bytes)?)?)?;
        ar.arg(path);
    }
    ar.read()?;
    Ok(std::fs::read(stripped)?)
}
