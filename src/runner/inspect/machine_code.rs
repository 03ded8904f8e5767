//! Reads what wasmtime records in a precompiled module. Offsets are those of the file.

use object::read::elf::{ElfFile64, ElfSymbol64};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};

use crate::toolchain::libraries::PRECOMPILED_MAGIC;

pub const STACK_OVERFLOW: (&str, i32) = ("stack overflow", libc::SIGSEGV);

/// In the order of wasmtime's trap codes.
const TRAPS: [(&str, i32); 10] = [
    STACK_OVERFLOW,
    ("memory access out of bounds", libc::SIGSEGV),
    ("unaligned atomic access", libc::SIGBUS),
    ("call through a wild function pointer", libc::SIGSEGV),
    ("call through a null function pointer", libc::SIGSEGV),
    ("indirect call type mismatch", libc::SIGSEGV),
    ("integer overflow in a division", libc::SIGFPE),
    ("integer divide by zero", libc::SIGFPE),
    ("invalid conversion to an integer", libc::SIGFPE),
    ("unreachable code was reached", libc::SIGILL),
];

pub struct MachineCode<'f> {
    file: ElfFile64<'f, LittleEndian>,
    text_start: u64,
}

impl<'f> MachineCode<'f> {
    pub fn parse(bytes: &'f [u8]) -> Option<Self> {
        let file = ElfFile64::parse(bytes).ok().filter(|_| bytes.starts_with(PRECOMPILED_MAGIC))?;
        let (text_start, _) = file.section_by_name(".text")?.file_range()?;
        Some(Self { file, text_start })
    }

    /// The cause, and the matching signal.
    pub fn trap_at(&self, offset: u64) -> Option<(&'static str, i32)> {
        let [code] = self.look_up(".wasmtime.traps", offset)?;
        Some(TRAPS.get(usize::from(code)).copied().unwrap_or(("invalid operation", libc::SIGILL)))
    }

    /// Where the operator lies in the module that was compiled.
    pub fn module_offset_at(&self, offset: u64) -> Option<u32> {
        self.look_up(".wasmtime.addrmap", offset).map(u32::from_le_bytes).filter(|&offset| offset != u32::MAX)
    }

    /// The symbol of a function is `wasm[0]::function[INDEX]::NAME`, or lacks the last part.
    pub fn function_at(&self, offset: u64) -> Option<String> {
        let symbol = self.symbol_at(offset)?;
        let (index, name) = symbol.name().ok()?.strip_prefix("wasm[0]::function[")?.split_once(']')?;
        Some(name.strip_prefix("::").map_or_else(|| format!("function {index}"), str::to_owned))
    }

    pub fn distance_from_function_start(&self, offset: u64) -> Option<u64> {
        Some(offset - self.text_start - self.symbol_at(offset)?.address())
    }

    fn symbol_at(&self, offset: u64) -> Option<ElfSymbol64<'f, '_, LittleEndian>> {
        let address = offset.checked_sub(self.text_start)?;
        self.file
            .symbols()
            .find(|symbol| (symbol.address()..symbol.address() + symbol.size()).contains(&address))
    }

    /// A table is a count, that many rising addresses, and a value for each.
    fn look_up<const WIDTH: usize>(&self, section: &str, offset: u64) -> Option<[u8; WIDTH]> {
        let address = u32::try_from(offset.checked_sub(self.text_start)?).ok()?;
        let (count, table) = self.file.section_by_name(section)?.data().ok()?.split_first_chunk()?;
        let (addresses, values) =
            table.split_at_checked(u32::from_le_bytes(*count) as usize * size_of::<u32>())?;
        let after = addresses.as_chunks().0.partition_point(|&bytes| u32::from_le_bytes(bytes) <= address);
        values.as_chunks().0.get(after.checked_sub(1)?).copied()
    }
}
