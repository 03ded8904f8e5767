//! Explains a trap, from the registers and the stack of the thread that has just stopped at it.

mod machine_code;
mod sources;

use std::collections::HashMap;
use std::fmt::{Display, Formatter};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use nix::sys::ptrace;
use nix::unistd::Pid;

use super::code_service::CodeService;
use crate::system::files::{self, Contents};
use machine_code::MachineCode;
use sources::Sources;

const MOST_FRAMES: usize = 40;
/// How far up the stack the program's frames may begin, at a fault in the runtime's own code.
const RUNTIME_FRAMES: u64 = 4096;

pub struct Trap {
    cause: &'static str,
    /// What the same fault raises natively.
    pub signal: i32,
    /// The engine cannot recover from such a fault.
    pub is_in_runtime: bool,
    /// The innermost first.
    frames: Vec<String>,
    is_cut_short: bool,
}

impl Trap {
    /// `None` if the program has nothing to do with the signal.
    pub fn examine(thread: Pid, code: &CodeService) -> Option<Self> {
        let (mut address, mut frame, stack) = registers(thread)?;
        let mut process = Process::open(thread, code)?;
        let (cause, signal, is_in_runtime) = match process.module_at(address) {
            Some((module, offset)) => {
                let (cause, signal) = MachineCode::parse((*module.code).as_ref())?.trap_at(offset)?;
                (cause, signal, false)
            }
            None => {
                frame = (stack..stack + RUNTIME_FRAMES).step_by(8).find(|&slot| process.is_frame(slot))?;
                (address, frame) = process.caller_of(frame)?;
                ("memory access out of bounds, in a copy or fill", libc::SIGSEGV, true)
            }
        };

        let mut frames = Vec::new();
        while frames.len() <= MOST_FRAMES
            && let Some(described) = process.describe(address)
        {
            frames.extend(described);
            if frames.last_mut().is_some_and(rename_main) {
                break;
            }
            let Some(caller) = process.caller_of(frame) else { break };
            (address, frame) = caller;
        }
        let is_cut_short = frames.len() > MOST_FRAMES;
        frames.truncate(MOST_FRAMES);
        Some(Self { cause, signal, is_in_runtime, frames, is_cut_short })
    }
}

/// Clang has names of its own for `main`. Returns whether the frame is that function's.
fn rename_main(frame: &mut String) -> bool {
    let (name, place) = frame.split_once(' ').unwrap_or_default();
    let is_main = ["main", "__original_main", "__main_argc_argv"].contains(&name);
    if is_main {
        *frame = format!("main {place}");
    }
    is_main
}

impl Display for Trap {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        let signal = signal_hook::low_level::signal_name(self.signal).unwrap_or_default();
        writeln!(f, "{} ({signal})", self.cause)?;
        for (depth, frame) in self.frames.iter().enumerate() {
            writeln!(f, "  #{depth:<2} {frame}")?;
        }
        if self.is_cut_short {
            writeln!(f, "  ...")?;
        }
        Ok(())
    }
}

/// The program counter, the frame pointer and the stack pointer.
#[cfg(target_arch = "x86_64")]
fn registers(thread: Pid) -> Option<(u64, u64, u64)> {
    ptrace::getregs(thread).ok().map(|registers| (registers.rip, registers.rbp, registers.rsp))
}

#[cfg(not(target_arch = "x86_64"))]
fn registers(_: Pid) -> Option<(u64, u64, u64)> {
    None
}

/// Executable memory that comes from a file.
struct Mapping {
    addresses: Range<u64>,
    file_offset: u64,
    inode: u64,
    path: PathBuf,
}

struct LoadedModule {
    name: String,
    code: Contents,
    sources: Option<Sources>,
}

struct Process<'p> {
    memory: File,
    mappings: Vec<Mapping>,
    code: &'p CodeService,
    /// By inode. `None` for a native file.
    modules: HashMap<u64, Option<LoadedModule>>,
}

impl<'p> Process<'p> {
    fn open(thread: Pid, code: &'p CodeService) -> Option<Self> {
        let parse = |line: &str| {
            let fields: Vec<&str> = line.splitn(6, ' ').collect();
            let [addresses, "r-xp", file_offset, _, inode, path] = fields[..] else { return None };
            let hex = |text| u64::from_str_radix(text, 16).ok();
            let (start, end) = addresses.split_once('-')?;
            let (inode, path) = (inode.parse().ok()?, path.trim_start().into());
            Some(Mapping { addresses: hex(start)?..hex(end)?, file_offset: hex(file_offset)?, inode, path })
        };
        let maps = std::fs::read(format!("/proc/{thread}/maps")).ok()?;
        let mappings = String::from_utf8_lossy(&maps).lines().filter_map(parse).collect();
        Some(Self {
            memory: File::open(format!("/proc/{thread}/mem")).ok()?,
            mappings,
            code,
            modules: HashMap::new(),
        })
    }

    /// With the offset in its file.
    fn module_at(&mut self, address: u64) -> Option<(&LoadedModule, u64)> {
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

    /// An address within the call, and the caller's frame. The engine's code always keeps a frame pointer.
    fn caller_of(&self, frame: u64) -> Option<(u64, u64)> {
        let word = |address| {
            let mut bytes = [0; 8];
            self.memory.read_exact_at(&mut bytes, address).ok().map(|()| u64::from_le_bytes(bytes))
        };
        Some((word(frame.checked_add(8)?)?.checked_sub(1)?, word(frame).filter(|&outer| outer > frame)?))
    }

    fn is_frame(&mut self, slot: u64) -> bool {
        let is_near = |&(_, outer): &(u64, u64)| outer - slot < 1 << 20;
        let caller = self.caller_of(slot).filter(is_near);
        caller.and_then(|(address, _)| self.describe(address)).is_some_and(|frames| !frames.is_empty())
    }

    /// One line for a function, and for each that was inlined there. None for a helper of the engine's.
    fn describe(&mut self, address: u64) -> Option<Vec<String>> {
        let (module, offset) = self.module_at(address)?;
        let code = MachineCode::parse((*module.code).as_ref())?;
        let Some(function) = code.function_at(offset) else { return Some(Vec::new()) };
        let lines = module.sources.as_ref().zip(code.module_offset_at(offset));
        let described =
            lines.map(|(sources, offset)| sources.describe(offset, &function)).unwrap_or_default();
        Some(if described.is_empty() { vec![format!("{function} in {}", module.name)] } else { described })
    }
}
