//! The tools that a cross build expects beside the compiler.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::manage::debian::stand_in;
use crate::system::files;
use crate::system::process::Command;
use crate::toolchain::{Llvm, Settings};
use crate::wasm;

fn find_llvm_tool(name: &str) -> Result<Command> {
    Ok(Command::new(Llvm::find(Settings::load()?.clang.as_deref())?.tool(name)?))
}

pub fn llvm_tool(name: &str, args: Vec<OsString>) -> Result<()> {
    find_llvm_tool(name)?.args(args).exec()
}

/// Runs a tool that only reads the modules that it is given.
///
/// LLVM 18 refuses one with a table of exceptions. It gets a copy that hides the table's type, and
/// what it prints names the original again.
pub fn inspect(name: &str, mut args: Vec<OsString>) -> Result<()> {
    let mut copies = Vec::new();
    for argument in args.iter_mut().filter(|argument| Path::new(argument).is_file()) {
        let Ok(contents) = files::read(Path::new(argument)) else { continue };
        if let Some(readable) = wasm::without_exnref_tables((*contents).as_ref()) {
            let mut copy = tempfile::NamedTempFile::new()?;
            copy.write_all(&readable)?;
            let original = std::mem::replace(argument, copy.path().into());
            copies.push((copy, original));
        }
    }
    if copies.is_empty() {
        return llvm_tool(name, args);
    }
    let output = find_llvm_tool(name)?.args(args).capture()?;
    let [printed, complaints] = [output.stdout, output.stderr].map(|bytes| {
        copies.iter().fold(String::from_utf8_lossy(&bytes).into_owned(), |text, (copy, original)| {
            text.replace(&*copy.path().to_string_lossy(), &original.to_string_lossy())
        })
    });
    drop(copies);
    eprint!("{complaints}");
    // A reader such as `head` may leave early.
    _ = std::io::stdout().write_all(printed.as_bytes());
    std::process::exit(output.status.code().unwrap_or(1))
}

/// Debian's tools read what GNU's prints, so that gets the stand-ins.
pub fn objdump(args: Vec<OsString>) -> Result<()> {
    if args.iter().any(|arg| stand_in::build_id_of(arg.as_ref()).is_some()) {
        return Command::new("objdump").args(args).exec();
    }
    inspect("llvm-objdump", args)
}

/// Of a stand-in, dh_strip asks for a copy as the debug file, and then for a link to that.
pub fn objcopy(args: Vec<OsString>) -> Result<()> {
    match &args[..] {
        [.., last] if stand_in::build_id_of(last.as_ref()).is_some() => Ok(()),
        [.., input, output] if stand_in::build_id_of(input.as_ref()).is_some() => {
            files::copy(input.as_ref(), output.as_ref())
        }
        _ => llvm_tool("llvm-objcopy", args),
    }
}

/// Runs pkg-config on the search prefix, and never on this machine's libraries.
pub fn pkg_config(args: Vec<OsString>) -> Result<()> {
    let settings = Settings::load()?;
    let dirs = settings
        .installed_dirs("lib")
        .into_iter()
        .chain(settings.search_prefix().map(|prefix| prefix.join("share")));
    let mut command = Command::new("pkg-config").args(args).to_std();
    if std::env::var_os("PKG_CONFIG_LIBDIR").is_none() {
        command.env("PKG_CONFIG_LIBDIR", std::env::join_paths(dirs.map(|dir| dir.join("pkgconfig")))?);
    }
    // The files of Debian's packages name folders below /usr.
    if let Some(root) = settings.package_root.filter(|_| std::env::var_os("PKG_CONFIG_SYSROOT_DIR").is_none())
    {
        command.env("PKG_CONFIG_SYSROOT_DIR", root);
    }
    Err(command.exec()).context("cannot run pkg-config")
}
