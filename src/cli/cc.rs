//! `lind-cc`, and the tools that it is under other names.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use super::lind_compile::{self, Language};
use super::{binutils, exit_with, opt, strip};
use crate::driver;
use crate::manage::debian;
use crate::toolchain::{Settings, TRIPLE};

type Tool = fn(Vec<OsString>) -> Result<()>;

/// Installed with the triple in front.
const PREFIXED: [(&str, Tool); 13] = [
    ("cc", compile),
    ("gcc", compile),
    ("c++", compile_cxx),
    ("g++", compile_cxx),
    ("cpp", preprocess),
    ("ld", link),
    ("ar", |args| binutils::llvm_tool("llvm-ar", args)),
    ("ranlib", |args| binutils::llvm_tool("llvm-ranlib", args)),
    ("nm", |args| binutils::inspect("llvm-nm", args)),
    ("objdump", binutils::objdump),
    ("readelf", |args| binutils::inspect("llvm-readelf", args)),
    ("strip", strip::run),
    ("pkg-config", binutils::pkg_config),
];

const UNPREFIXED: [(&str, Tool); 4] = [
    ("lind-c++", compile_cxx),
    ("lind_compile", |args| lind_compile::run(Language::C, args)),
    ("lind_compile_cpp", |args| lind_compile::run(Language::Cxx, args)),
    ("lind-wasm-opt", opt::run),
];

/// Not installed, but a user may link these names to us.
const FURTHER: [(&str, Tool); 11] = [
    ("clang++", compile_cxx),
    ("ld.bfd", link),
    ("ld.gold", link),
    ("ld.lld", link),
    ("as", |args| compile([vec!["-c".into(), "-xassembler".into()], args].concat())),
    ("addr2line", |args| binutils::llvm_tool("llvm-addr2line", args)),
    ("c++filt", |args| binutils::llvm_tool("llvm-cxxfilt", args)),
    ("objcopy", binutils::objcopy),
    ("pkgconf", binutils::pkg_config),
    ("size", |args| binutils::inspect("llvm-size", args)),
    ("strings", |args| binutils::llvm_tool("llvm-strings", args)),
];

pub(super) fn link_names() -> impl Iterator<Item = String> {
    let prefixed = PREFIXED.into_iter().map(|(name, _)| format!("{TRIPLE}-{name}"));
    prefixed.chain(UNPREFIXED.map(|(name, _)| name.to_owned()))
}

/// Runs the tool that the program's name stands for.
pub fn main() -> ExitCode {
    let mut args = std::env::args_os();
    let called_as = args.next().unwrap_or_default();
    let name = Path::new(&called_as).file_name().unwrap_or_default().to_string_lossy();
    if debian::helpers::NAMES.contains(&&*name) {
        return exit_with(&name, || debian::helpers::run(&name, args.collect()));
    }
    let (name, tool) = tool_named(&name).map_or(("lind-cc", compile as Tool), |tool| (&name, tool));
    exit_with(name, || tool(args.collect()))
}

/// As with clang, a name may have any triple before it and a version after it.
fn tool_named(name: &str) -> Option<Tool> {
    let name = name.trim_end_matches(|character: char| character.is_ascii_digit() || character == '.');
    let name = name.trim_end_matches('-');
    let is_meant =
        |tool: &str| name.strip_suffix(tool).is_some_and(|before| before.is_empty() || before.ends_with('-'));
    UNPREFIXED.iter().chain(&PREFIXED).chain(&FURTHER).find(|(tool, _)| is_meant(tool)).map(|(_, tool)| *tool)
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
