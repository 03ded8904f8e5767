//! The memory of `lind-boot`, and the modules whose machine code is mapped there.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use nix::unistd::Pid;

use super::machine_code::MachineCode;
use super::sources::Sources;
use crate::runner::code_service::CodeService;
use crate::system::files::{self, Contents};

/// The program counter, the frame pointer and the stack pointer.
#[cfg(target_arch = "x86_64")]
pub fn registers(thread: Pid) -> Option<(u64, u64, u64)> {
    nix::sys::ptrace::getregs(thread).ok().map(|registers| (registers.rip, registers.rbp, registers.rsp))
}

#[cfg(not(target_arch = "x86_64"))]
pub fn registers(_: Pid) -> Option<(u64, u64, u64)> {
    None
}

/// Executable memory that comes from a file.
struct Mapping {
    addresses: Range<u64>,
    file_offset: u64,
    inode: u64,
    path: PathBuf,
}

pub struct LoadedModule {
    pub name: String,
    code: Contents,
    sources: Option<Sources>,
}

impl LoadedModule {
    pub fn machine_code(&self) -> Option<MachineCode<'_>> {
        MachineCode::parse((*self.code).as_ref())
    }
}

pub struct Process<'p> {
    memory: Option<File>,
    mappings: Vec<Mapping>,
    code: &'p CodeService,
    /// By inode. `None` for a native file.
    modules: HashMap<u64, Option<LoadedModule>>,
}

impl<'p> Process<'p> {
    pub fn new(code: &'p CodeService) -> Self {
        Self { memory: None, mappings: Vec::new(), code, modules: HashMap::new() }
    }

    /// Any exec or dlopen changes them.
    pub fn read_mappings(&mut self, thread: Pid) {
        let parse = |line: &str| {
            let fields: Vec<&str> = line.splitn(6, ' ').collect();
            let [addresses, "r-xp", file_offset, _, inode, path] = fields[..] else { return None };
            let hex = |text| u64::from_str_radix(text, 16).ok();
            let (start, end) = addresses.split_once('-')?;
            let (inode, path) = (inode.parse().ok()?, path.trim_start().into());
            Some(Mapping { addresses: hex(start)?..hex(end)?, file_offset: hex(file_offset)?, inode, path })
        };
        let maps = std::fs::read(format!("/proc/{thread}/maps")).unwrap_or_default();
        self.mappings = String::from_utf8_lossy(&maps).lines().filter_map(parse).collect();
        self.memory = File::open(format!("/proc/{thread}/mem")).ok();
    }

    /// With the offset in its file.
    pub fn module_at(&mut self, address: u64) -> Option<(&LoadedModule, u64)> {
        let mapping = self.mappings.iter().find(|mapping| mapping.addresses.contains(&address))?;
        let load = || {
            let compiled = self.code.find_by_inode(mapping.inode);
            let (name, file): (&Path, &Path) = compiled
                .as_ref()
                .map_or((&mapping.path, &mapping.path), |compiled| (&compiled.name, &compiled.code));
            let code =
                files::read(file).ok().filter(|code| MachineCode::parse((**code).as_ref()).is_some())?;
            let sources = compiled.as_ref().and_then(|compiled| Sources::read(&compiled.module));
            Some(LoadedModule { name: name.file_name()?.display().to_string(), code, sources })
        };
        let module = self.modules.entry(mapping.inode).or_insert_with(load).as_ref()?;
        Some((module, address - mapping.addresses.start + mapping.file_offset))
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        self.memory.as_ref()?.read_exact_at(bytes, address).ok()
    }

    /// An address within the call, and the caller's frame. The engine's code always keeps a frame pointer.
    pub fn caller_of(&self, frame: u64) -> Option<(u64, u64)> {
        let word = |address| {
            let mut bytes = [0; 8];
            self.read(address, &mut bytes).map(|()| u64::from_le_bytes(bytes))
        };
        Some((word(frame.checked_add(8)?)?.checked_sub(1)?, word(frame).filter(|&outer| outer > frame)?))
    }

    pub fn is_frame(&mut self, slot: u64) -> bool {
        let is_near = |&(_, outer): &(u64, u64)| outer - slot < 1 << 20;
        let caller = self.caller_of(slot).filter(is_near);
        caller.and_then(|(address, _)| self.describe(address)).is_some_and(|frames| !frames.is_empty())
    }

    /// One line for a function, and for each that was inlined there. None for a helper of the engine's.
    pub fn describe(&mut self, address: u64) -> Option<Vec<String>> {
        let (module, offset) = self.module_at(address)?;
        let code = module.machine_code()?;
        let Some(function) = code.function_at(offset) else { return Some(Vec::new()) };
        let lines = module.sources.as_ref().zip(code.module_offset_at(offset));
        let described =
            lines.map(|(sources, offset)| sources.describe(offset, &function)).unwrap_or_default();
        Some(if described.is_empty() { vec![format!("{function} in {}", module.name)] } else { described })
    }
}
