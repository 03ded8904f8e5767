//! `lind-cc`, and the tools that it is under other names.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use super::lind_compile::{self, Language};
use super::{binutils, exit_with, opt, strip};
use crate::driver;
use crate::toolchain::{Settings, TRIPLE};

type Tool = fn(Vec<OsString>) -> Result<()>;

/// Installed with the triple in front.
const PREFIXED: [(&str, Tool); 12] = [
    ("cc", compile),
    ("gcc", compile),
    ("c++", compile_cxx),
    ("g++", compile_cxx),
    ("cpp", preprocess),
    ("ld", link),
    ("ar", |args| binutils::llvm_tool("llvm-ar", args)),
    ("ranlib", |args| binutils::llvm_tool("llvm-ranlib", args)),
    ("nm", |args| binutils::inspect("llvm-nm", args)),
    ("objdump", |args| binutils::inspect("llvm-objdump", args)),
    ("strip", strip::run),
    ("pkg-config", binutils::pkg_config),
];

const UNPREFIXED: [(&str, Tool); 4] = [
    ("lind-c++", compile_cxx),
    ("lind_compile", |args| lind_compile::run(Language::C, args)),
    ("lind_compile_cpp", |args| lind_compile::run(Language::Cxx, args)),
    ("lind-wasm-opt", opt::run),
];

fn tools() -> impl Iterator<Item = (String, Tool)> {
    let prefixed = PREFIXED.into_iter().map(|(name, tool)| (format!("{TRIPLE}-{name}"), tool));
    prefixed.chain(UNPREFIXED.map(|(name, tool)| (name.to_owned(), tool)))
}

pub(super) fn link_names() -> impl Iterator<Item = String> {
    tools().map(|tool| tool.0)
}

/// Runs the tool that the program's name stands for.
pub fn main() -> ExitCode {
    let mut args = std::env::args_os();
    let called_as = args.next().unwrap_or_default();
    let called_as = Path::new(&called_as).file_name().unwrap_or_default();
    let (name, tool) = tools().find(|tool| called_as == &*tool.0).unwrap_or(("lind-cc".into(), compile));
    exit_with(&name, || tool(args.collect()))
}

fn compile(args: Vec<OsString>) -> Result<()> {
    driver::run(Settings::load()?, args)
}

fn compile_cxx(args: Vec<OsString>) -> Result<()> {
    compile([vec!["--driver-mode=g++".into()], args].concat())
}

fn preprocess(args: Vec<OsString>) -> Result<()> {
    driver::preprocess(Settings::load()?, args)
}

fn link(args: Vec<OsString>) -> Result<()> {
    compile(args.into_iter().flat_map(|arg| ["-Xlinker".into(), arg]).collect())
}
