//! Runs a WASI module on wasmtime.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use wasmtime::{Config, Engine, Linker, Module, Store, WasmBacktraceDetails};
use wasmtime_wasi::p1::{self, WasiP1Ctx};
use wasmtime_wasi::{FsPerms, I32Exit, WasiCtxBuilder};

/// Deep recursion must meet the program's own 8 MiB stack before the engine's.
const WASM_STACK: usize = 256 << 20;
const HOST_STACK: usize = WASM_STACK + (8 << 20);

/// What a shell reports for a program that aborts.
const TRAP_STATUS: u8 = 134;

pub fn run(command: &[OsString], dirs: &[PathBuf]) -> Result<u8> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(HOST_STACK)
            .spawn_scoped(scope, || execute(command, dirs))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn execute(command: &[OsString], dirs: &[PathBuf]) -> Result<u8> {
    let mut config = Config::new();
    config.wasm_exceptions(true).max_wasm_stack(WASM_STACK).async_stack_size(HOST_STACK);
    config.wasm_backtrace_details(WasmBacktraceDetails::Enable);
    let engine = Engine::new(&config)?;
    let module = Module::from_file(&engine, &command[0])?;

    let mut linker: Linker<WasiP1Ctx> = Linker::new(&engine);
    p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;
    // For a module with signal checks, whose flag nothing here raises.
    linker.func_wrap("lind", "epoch_callback", || ())?;
    let mut store = Store::new(&engine, context(command, dirs)?);
    let start = linker.instantiate(&mut store, &module)?.get_typed_func::<(), ()>(&mut store, "_start")?;
    Ok(match start.call(&mut store, ()) {
        Ok(()) => 0,
        Err(error) => match error.downcast_ref::<I32Exit>() {
            Some(exit) => exit.0 as u8,
            None => {
                eprintln!("lind-run: {error:?}");
                TRAP_STATUS
            }
        },
    })
}

fn context(command: &[OsString], dirs: &[PathBuf]) -> Result<WasiP1Ctx> {
    let mut wasi = WasiCtxBuilder::new();
    wasi.inherit_stdio().allow_blocking_current_thread(true);
    for arg in command {
        wasi.arg(arg.to_string_lossy());
    }
    for (name, value) in std::env::vars_os() {
        wasi.env(name.to_string_lossy(), value.to_string_lossy());
    }
    let cwd = std::env::current_dir()?;
    wasi.preopened_dir(&cwd, ".", FsPerms::ReadWrite)?;
    for dir in dirs.iter().chain([&cwd]) {
        let shared = wasi.preopened_dir(dir, std::path::absolute(dir)?.to_string_lossy(), FsPerms::ReadWrite);
        shared.map_err(anyhow::Error::from).with_context(|| format!("cannot share {}", dir.display()))?;
    }
    Ok(wasi.build_p1())
}
