//! Runs dynamic programs without Lind: the real driver, passes and loader, on a host that follows
//! Lind's contract for dynamic linking.

mod calls;
#[allow(dead_code, reason = "the oracle uses more of it")]
#[path = "../../passes/oracle/expose.rs"]
mod expose;
mod host;
mod process;
mod sysroot;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use wasmtime::{Config, Engine, OptLevel};

use crate::Run;
use crate::support::Tools;
use host::Image;
use process::Process;

pub struct Mock {
    pub sysroot: PathBuf,
    engine: Engine,
    libc: Image,
}

impl Mock {
    pub fn new(tools: &Tools, sysroot: PathBuf) -> Result<Self> {
        let mut config = Config::new();
        config.wasm_exceptions(true).wasm_gc(true).wasm_function_references(true).shared_memory(true);
        config.cranelift_opt_level(OptLevel::None).parallel_compilation(false).native_unwind_info(false);
        let engine = Engine::new(&config)?;
        let libc = Image::new(&engine, &sysroot::build(tools, &sysroot)?)?;
        Ok(Self { sysroot, engine, libc })
    }

    /// Runs the program `main`, with `dir` as the root.
    pub fn run(&self, dir: &Path) -> Result<Run> {
        let mut files = Vec::new();
        for entry in walkdir::WalkDir::new(dir).min_depth(1).sort_by_file_name() {
            let entry = entry?;
            files.push((entry.file_name().to_string_lossy().into_owned(), fs::read(entry.path())?));
        }
        let process = Process::new(&self.engine, files)?;
        let streams = process.printed.clone();
        let program = Image::new(&self.engine, &fs::read(dir.join("main"))?)?;
        let status = calls::exit_status(host::start(&self.libc, program, process));
        let streams = streams.lock().expect("nothing panics with it");
        let [printed, mut message] =
            streams.each_ref().map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        message.extend(status.as_ref().err().map(|trap| format!("{trap:#}")));
        Ok(Run { printed, status: status.ok(), message })
    }
}
