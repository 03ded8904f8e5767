//! Runs a WASI module on wasmtime.

use anyhow::{Context, Result};
use lind_cc::cli::run::WasiLaunch;
use wasmtime::{Config, Engine, Linker, Module, Store, WasmBacktraceDetails};
use wasmtime_wasi::p1::{self, WasiP1Ctx};
use wasmtime_wasi::{FsPerms, I32Exit, WasiCtxBuilder};

/// Deep recursion must meet the program's own 8 MiB stack before the engine's.
const WASM_STACK: usize = 256 << 20;
const HOST_STACK: usize = WASM_STACK + (8 << 20);

/// What a shell reports for a program that aborts.
const TRAP_STATUS: u8 = 134;

pub fn run(launch: &WasiLaunch) -> Result<u8> {
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(HOST_STACK).spawn_scoped(scope, || execute(launch))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn execute(launch: &WasiLaunch) -> Result<u8> {
    let mut config = Config::new();
    config.wasm_exceptions(true).max_wasm_stack(WASM_STACK).async_stack_size(HOST_STACK);
    config.wasm_backtrace_details(WasmBacktraceDetails::Enable);
    let engine = Engine::new(&config)?;
    let module = Module::from_file(&engine, launch.program)?;

    let mut linker: Linker<WasiP1Ctx> = Linker::new(&engine);
    p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;
    // For a module with signal checks, whose flag nothing here raises.
    linker.func_wrap("lind", "epoch_callback", || ())?;
    let mut store = Store::new(&engine, context(launch)?);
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

fn context(launch: &WasiLaunch) -> Result<WasiP1Ctx> {
    let mut wasi = WasiCtxBuilder::new();
    wasi.inherit_stdio().allow_blocking_current_thread(true);
    for arg in launch.args {
        wasi.arg(arg.to_string_lossy());
    }
    for (name, value) in launch.environment.iter() {
        wasi.env(name, value);
    }
    for share in launch.shares {
        let guest = share.guest.clone().map_or_else(|| std::path::absolute(&share.host), Ok)?;
        let access = if share.is_read_only { FsPerms::ReadOnly } else { FsPerms::ReadWrite };
        let shared = wasi.preopened_dir(&share.host, guest.to_string_lossy(), access);
        shared
            .map_err(anyhow::Error::from)
            .with_context(|| format!("cannot share {}", share.host.display()))?;
    }
    Ok(wasi.build_p1())
}
