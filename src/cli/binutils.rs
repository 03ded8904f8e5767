//! The tools that a cross build expects beside the compiler.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result};

use crate::system::process::Command;
use crate::toolchain::{Llvm, Settings};

pub fn find_llvm_tool(name: &str) -> Result<Command> {
    Ok(Command::new(Llvm::find(Settings::load()?.clang.as_deref())?.tool(name)?))
}

pub fn llvm_tool(name: &str, args: Vec<OsString>) -> Result<()> {
    find_llvm_tool(name)?.args(args).exec()
}

/// Runs pkg-config on the search prefix, and never on this machine's libraries.
pub fn pkg_config(args: Vec<OsString>) -> Result<()> {
    let prefix = Settings::load()?.search_prefix();
    let dirs =
        prefix.iter().flat_map(|prefix| ["lib/pkgconfig", "share/pkgconfig"].map(|dir| prefix.join(dir)));
    let mut command = Command::new("pkg-config").args(args).to_std();
    if std::env::var_os("PKG_CONFIG_LIBDIR").is_none() {
        command.env("PKG_CONFIG_LIBDIR", std::env::join_paths(dirs)?);
    }
    Err(command.exec()).context("cannot run pkg-config")
}
