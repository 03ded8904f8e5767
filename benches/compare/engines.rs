//! The peer's post-link step, and precompiling and running a module, on Lind or on wasmtime.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use wasmtime::{Config, Engine, Linker, Module, Store};
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;
use wasmtime_wasi::{FsPerms, WasiCtxBuilder, p1};

use crate::support::{self, Tools};

/// The options that select the full set of passes, for lind-opt and on Lind for its script too.
pub fn preset(tools: &Tools, is_static: bool) -> &'static str {
    match (&tools.lind, is_static) {
        (None, _) => "--asyncify",
        (_, true) => "--static",
        (_, false) => "--target=main",
    }
}

pub fn peer(tools: &Tools, is_static: bool, dir: &Path) -> Result<Command> {
    let program = match &tools.lind {
        Some(root) => root.join("scripts/bin/lind-wasm-opt"),
        None => {
            support::dependency("binaryen/bin/wasm-opt").context("Binaryen is missing; run scripts/bench")?
        }
    };
    let mut command = Command::new(program);
    command.arg(preset(tools, is_static));
    command.args(
        ["--enable-reference-types", "--translate-to-exnref", "-O2", "-g"]
            .iter()
            .filter(|_| tools.lind.is_none()),
    );
    Ok(tools.configure(command, dir))
}

fn wasmtime() -> Result<Engine> {
    Ok(Engine::new(Config::new().wasm_exceptions(true))?)
}

pub fn precompile(tools: &Tools, module: &Path) -> Result<PathBuf> {
    let compiled = module.with_extension("cwasm");
    match &tools.lind {
        Some(root) => {
            _ = support::succeed(Command::new(root.join("build/lind-boot")).arg("--precompile").arg(module))?
        }
        None => std::fs::write(&compiled, wasmtime()?.precompile_module(&std::fs::read(module)?)?)?,
    }
    Ok(compiled)
}

/// Runs a precompiled module, and returns what it prints.
pub fn run(tools: &Tools, module: &Path, args: &[String], dirs: &[PathBuf]) -> Result<String> {
    if tools.lind.is_some() {
        let mut command = tools.command("lind-run", module.parent().unwrap_or(module));
        return support::stdout(
            command.env("LIND_RUN_DIRS", std::env::join_paths(dirs)?).arg(module).args(args),
        );
    }
    let engine = wasmtime()?;
    let printed = MemoryOutputPipe::new(1 << 20);
    let mut wasi = WasiCtxBuilder::new();
    wasi.stdout(printed.clone()).arg("program").args(args);
    for dir in dirs {
        wasi.preopened_dir(dir, dir.to_string_lossy(), FsPerms::ReadOnly)?;
    }
    let mut linker = Linker::new(&engine);
    p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;
    let mut store = Store::new(&engine, wasi.build_p1());
    // SAFETY: `precompile` wrote this file with the same configuration.
    let module = unsafe { Module::deserialize_file(&engine, module) }?;
    let _ = linker
        .instantiate(&mut store, &module)?
        .get_typed_func::<(), ()>(&mut store, "_start")?
        .call(&mut store, ());
    Ok(String::from_utf8(printed.contents().to_vec())?)
}
