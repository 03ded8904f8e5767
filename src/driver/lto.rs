//! Link-time optimisation with the [repair](crate::repair) before code generation.
//!
//! The optimiser makes the shapes that need the repair, and wasm-ld generates code right after it
//! has optimised. So a link of bitcode with exception handlers runs wasm-ld twice:
//!
//! 1. It resolves symbols, optimises, saves the result, and is stopped before code generation.
//! 2. It gets that result, repaired, in place of the bitcode inputs, and optimises no further.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Output;

use anyhow::{Result, ensure};

use super::input_file::InputFile;
use super::staged::{VERIFY_IR, convert_ir, print_bitcode};
use crate::repair::{self, Hazard};
use crate::system::files;
use crate::system::process::Command;
use crate::system::threads::Threads;
use crate::toolchain::{SetjmpMode, Toolchain};
use crate::wasm::is_bitcode;

/// A module from ThinLTO's cache would not be saved. The pass is the first of code generation.
const OPTIMIZE_ONLY: [&str; 4] =
    ["--save-temps", "--thinlto-cache-dir=", "-mllvm", "-stop-before=pre-isel-intrinsic-lowering"];

/// How the names end of two kinds of file that `--save-temps` writes. The second kind is written
/// once all modules are done.
const OPTIMIZED_MODULE: &str = ".precodegen.bc";
const FINISHED_MODULE: &str = ".o";

/// Runs `linker`, a wasm-ld command that names the objects and archives `inputs`.
pub fn link(
    toolchain: &Toolchain,
    linker: &Command,
    inputs: &[&Path],
    ignored_hazards: &[Hazard],
    threads: &Threads,
) -> Result<Output> {
    let has_handlers = |bytes: &[u8]| is_bitcode(bytes) && repair::may_have_handlers(bytes);
    if toolchain.setjmp != SetjmpMode::Exceptions
        || !inputs.iter().any(|input| has_object(input, has_handlers))
    {
        return linker.capture();
    }
    let scratch = files::scratch()?;
    let arguments = unpack_bitcode(&linker.args, inputs, scratch.path())?;

    let mut optimizer = Command { program: linker.program.clone(), args: Vec::new() };
    optimizer.args(arguments.iter().map(|argument| &argument.word)).args(OPTIMIZE_ONLY);
    // This fails even when all goes well, since the linker gets no object from LTO.
    let optimized = optimizer.arg("-o").arg(scratch.path().join("0")).capture()?;
    if saved_files(scratch.path(), FINISHED_MODULE)?.is_empty() {
        // Either no bitcode was needed, or the link is wrong. Its errors should name the user's files.
        let linked = linker.capture()?;
        let complaint = String::from_utf8_lossy(&optimized.stderr);
        ensure!(
            optimized.status.success() || !linked.status.success(),
            "wasm-ld could not optimise:\n{complaint}"
        );
        return Ok(linked);
    }
    let modules = saved_files(scratch.path(), OPTIMIZED_MODULE)?;
    threads.for_each(&modules, |module| repair_bitcode(toolchain, module, ignored_hazards))?;

    // The modules come first: they hold only the definitions that won, and these must win again.
    let mut generator = Command { program: linker.program.clone(), args: Vec::new() };
    let others = arguments.iter().filter(|argument| !argument.is_bitcode).map(|argument| &argument.word);
    generator.arg(code_generation_level(linker)).args(repair::back_end_options(ignored_hazards));
    generator.args(&modules).args(others).arg("--lto-O0").capture()
}

/// The level that wasm-ld derives from `--lto-O`.
fn code_generation_level(linker: &Command) -> &'static str {
    let level = linker.args.iter().rev().find_map(|arg| arg.as_bytes().strip_prefix(b"--lto-O"));
    if level == Some(b"3") { "--lto-CGO3" } else { "--lto-CGO2" }
}

struct Argument {
    word: OsString,
    is_bitcode: bool,
}

/// Replaces each input that has bitcode by copies of its objects in `scratch`. They can then be left
/// out one by one, and ThinLTO saves its modules there rather than beside the user's files.
fn unpack_bitcode(words: &[OsString], inputs: &[&Path], scratch: &Path) -> Result<Vec<Argument>> {
    let plain = |word: &OsStr| Argument { word: word.to_owned(), is_bitcode: false };
    let inputs: rustc_hash::FxHashSet<&OsStr> = inputs.iter().map(|input| input.as_os_str()).collect();
    let mut arguments = Vec::new();
    let mut in_whole_archive = false;
    for word in words {
        if word == "--whole-archive" || word == "--no-whole-archive" {
            in_whole_archive = word == "--whole-archive";
        }
        if !inputs.contains(&**word) || !has_object(word.as_ref(), is_bitcode) {
            arguments.push(plain(word));
            continue;
        }
        let file = InputFile::open(word.as_ref())?;
        let mut copies = Vec::new();
        for member in file.members()? {
            let copy = scratch.join(member.id.name_of_copy(arguments.len() + copies.len()));
            files::write_bytes(&copy, &member.bytes)?;
            copies.push(Argument { word: copy.into(), is_bitcode: is_bitcode(&member.bytes) });
        }
        if file.is_archive() && !in_whole_archive {
            copies.insert(0, plain("--start-lib".as_ref()));
            copies.push(plain("--end-lib".as_ref()));
        }
        arguments.extend(copies);
    }
    Ok(arguments)
}

/// Whether the file, or a member of it, `matches`. One that cannot be read is for wasm-ld to report.
fn has_object(path: &Path, matches: impl Fn(&[u8]) -> bool) -> bool {
    let has_match =
        |file: InputFile| file.members().is_ok_and(|all| all.iter().any(|one| matches(&one.bytes)));
    InputFile::open(path).is_ok_and(has_match)
}

/// The files in `scratch` whose names have this ending, in the order of the link.
fn saved_files(scratch: &Path, ending: &str) -> Result<Vec<PathBuf>> {
    let mut saved = Vec::new();
    for entry in std::fs::read_dir(scratch)? {
        let path = entry?.path();
        if path.as_os_str().as_bytes().ends_with(ending.as_bytes()) {
            saved.push(path);
        }
    }
    saved.sort();
    Ok(saved)
}

fn repair_bitcode(toolchain: &Toolchain, module: &Path, ignored_hazards: &[Hazard]) -> Result<()> {
    if !repair::may_have_handlers((*files::read(module)?).as_ref()) {
        return Ok(());
    }
    let text = print_bitcode(&toolchain.llvm.clang, module)?;
    if let Some(repaired) =
        repair::repair(&String::from_utf8_lossy((*text).as_ref()), ignored_hazards)?.module
    {
        let text_file = module.with_extension("ll");
        files::write_bytes(&text_file, repaired.as_bytes())?;
        convert_ir(&toolchain.llvm.clang, &["-c", VERIFY_IR], &text_file, module)?;
    }
    Ok(())
}
