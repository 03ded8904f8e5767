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

struct Mapping {
    addresses: Range<u64>,
    file_offset: u64,
    inode: u64,
    path: PathBuf,
}

impl Mapping {
    fn list(thread: Pid, permissions: &str) -> Vec<Self> {
        let parse = |line: &str| {
            let fields: Vec<&str> = line.splitn(6, ' ').collect();
            let [addresses, own_permissions, file_offset, _, inode, path] = fields[..] else { return None };
            let hex = |text| u64::from_str_radix(text, 16).ok();
            let (start, end) = addresses.split_once('-').filter(|_| own_permissions == permissions)?;
            let (inode, path) = (inode.parse().ok()?, path.trim_start().into());
            Some(Self { addresses: hex(start)?..hex(end)?, file_offset: hex(file_offset)?, inode, path })
        };
        let maps = std::fs::read(format!("/proc/{thread}/maps")).unwrap_or_default();
        String::from_utf8_lossy(&maps).lines().filter_map(parse).collect()
    }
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
    /// The executable ones.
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
        self.mappings = Mapping::list(thread, "r-xp");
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

    pub fn read_word(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes).map(|()| u64::from_le_bytes(bytes))
    }

    /// A thread's stack, and whether the kernel grows it on demand.
    pub fn stack_around(thread: Pid, pointer: u64) -> Option<(Range<u64>, bool)> {
        let stack =
            Mapping::list(thread, "rw-p").into_iter().find(|mapping| mapping.addresses.contains(&pointer))?;
        Some((stack.addresses, stack.path == Path::new("[stack]")))
    }

    /// An address within the call, and the caller's frame. The engine's code always keeps a frame pointer.
    pub fn caller_of(&self, frame: u64) -> Option<(u64, u64)> {
        let address = self.read_word(frame.checked_add(8)?)?.checked_sub(1)?;
        Some((address, self.read_word(frame).filter(|&outer| outer > frame)?))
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
