//! Strips modules, objects and archives. LLVM's tool drops the module name that Lind needs, and damages objects.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use ::object::read::archive::ArchiveFile;
use anyhow::{Context, Result};
use wasm_encoder::{CustomSection, Encode, Section};

use super::{Llvm, Settings};
use crate::system::files;
use crate::system::process::Command;
use crate::wasm::{self, Module, custom};
use crate::{Options, Report, Strip};

pub fn file(input: &Path, output: &Path, strip: Strip) -> Result<()> {
    let contents = files::read(input)?;
    let bytes = (*contents).as_ref();
    let stripped = if bytes.starts_with(b"!<") {
        archive(bytes)?
    } else if wasm::is_bitcode(bytes) || Module::parse(bytes)?.custom(custom::LINKING).is_some() {
        object(bytes)?
    } else {
        module(bytes, strip)?
    };
    files::write_whole(output, std::fs::metadata(input)?.mode(), |file| file.write_all(&stripped))
}

pub fn module(bytes: &[u8], strip: Strip) -> Result<Vec<u8>> {
    Ok(crate::process(bytes, &Options { strip, ..Options::default() }, 1, &mut Report::default())?.to_vec())
}

/// Adds the section by which the tool conventions tie a module to its debug file.
pub fn add_build_id(module: &mut Vec<u8>, id: &[u8]) {
    let mut data = Vec::new();
    id.encode(&mut data);
    CustomSection { name: custom::BUILD_ID.into(), data: data.into() }.append_to(module);
}

/// An object needs all its symbols for the link. What is not WebAssembly stays as it is.
fn object(bytes: &[u8]) -> Result<Vec<u8>> {
    Ok(if wasmparser::Parser::is_core_wasm(bytes) { wasm::empty_dwarf(bytes)? } else { bytes.to_vec() })
}

fn archive(bytes: &[u8]) -> Result<Vec<u8>> {
    let archive = ArchiveFile::parse(bytes)?;
    if archive.is_thin() {
        return Ok(bytes.to_vec());
    }
    let scratch = files::scratch()?;
    let stripped = scratch.path().join("stripped.a");
    let mut ar = Command::new(Llvm::find(Settings::load()?.clang.as_deref())?.tool("llvm-ar")?);
    ar.arg("qcs").arg(&stripped);
    for (index, member) in archive.members().enumerate() {
        let member = member?;
        let name = Path::new(OsStr::from_bytes(member.name())).file_name().context("a member has no name")?;
        // Members may share a name.
        let path = scratch.path().join(index.to_string()).join(name);
        files::write_bytes(&path, &object(member.data(bytes)?)?)?;
        ar.arg(path);
    }
    ar.read()?;
    Ok(std::fs::read(stripped)?)
}
