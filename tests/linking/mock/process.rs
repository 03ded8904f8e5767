//! The part of a mock process that is not instances: memory, files and output.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use wasmtime::{Engine, MemoryType, SharedMemory};

use super::host::{Handle, Loaded};

const WASM_PAGE: u32 = 1 << 16;

#[derive(Clone)]
pub struct Process {
    pub memory: SharedMemory,
    /// libc.so, the program, and then what was opened.
    pub modules: Vec<Loaded>,
    pub handles: Vec<Handle>,
    pub has_had_threads: bool,
    /// Names and contents.
    pub files: Vec<(String, Vec<u8>)>,
    /// Standard output and standard error.
    pub printed: Arc<Mutex<[Vec<u8>; 2]>>,
}

fn new_memory(engine: &Engine, pages: u64) -> Result<SharedMemory> {
    Ok(SharedMemory::new(engine, MemoryType::shared(pages as u32, WASM_PAGE))?)
}

impl Process {
    pub fn new(engine: &Engine, files: Vec<(String, Vec<u8>)>) -> Result<Self> {
        Ok(Self {
            memory: new_memory(engine, 0)?,
            modules: Vec::new(),
            handles: Vec::new(),
            has_had_threads: false,
            files,
            printed: Arc::default(),
        })
    }

    pub fn forked(&mut self, engine: &Engine) -> Result<Self> {
        let (memory, size) = (new_memory(engine, self.memory.size())?, self.memory.data_size() as u32);
        let mut child = Self { memory, has_had_threads: false, ..self.clone() };
        child.bytes(0, size)?.copy_from_slice(self.bytes(0, size)?);
        Ok(child)
    }

    /// Returns the address of new memory.
    pub fn allocate(&mut self, size: u32) -> Result<u32> {
        Ok(self.memory.grow(size.div_ceil(WASM_PAGE).into())? as u32 * WASM_PAGE)
    }

    pub fn bytes(&mut self, address: u32, size: u32) -> Result<&mut [u8]> {
        let cells = self.memory.data().get(address as usize..).and_then(|rest| rest.get(..size as usize));
        let cells = cells.context("an address is outside the memory")?;
        // SAFETY: the guest's threads take turns on one of ours, and none runs while this is borrowed.
        Ok(unsafe {
            std::slice::from_raw_parts_mut(std::cell::UnsafeCell::raw_get(cells.as_ptr()), cells.len())
        })
    }

    pub fn text(&mut self, address: u32) -> Result<String> {
        let rest = self.bytes(address, (self.memory.data_size() as u32).saturating_sub(address))?;
        Ok(std::ffi::CStr::from_bytes_until_nul(rest)?.to_str()?.to_owned())
    }

    pub fn find_file(&self, path: &str) -> Option<usize> {
        self.files.iter().position(|(name, _)| name == name_in_root(path))
    }
}

pub fn name_in_root(path: &str) -> &str {
    path.trim_start_matches(['/', '.'])
}
