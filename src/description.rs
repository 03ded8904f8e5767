//! The description that a dynamic module carries in its data, by which the loader in libc.so finds
//! its libraries and binds its symbols. Being data, it survives precompilation.
//!
//! `shims/runtime/module.h` has the same layout in C, and says what each field means.

use std::collections::HashMap;

use crate::wasm::{FuncType, ValType};

/// The last byte counts the layouts.
const MAGIC: &[u8; 16] = b"\xf7lind-cc module\x01";
const WORD: u32 = 4;

/// The words after the magic that are written here, and those that the module fills in.
const WRITTEN_WORDS: usize = 15;
const FILLED_WORDS: u32 = 11;
pub const MEMORY_BASE_FIELD: u32 = MAGIC.len() as u32 + WRITTEN_WORDS as u32 * WORD;
pub const TABLE_BASE_FIELD: u32 = MEMORY_BASE_FIELD + WORD;
pub const PROCESS_KEYS_FIELD: u32 = TABLE_BASE_FIELD + WORD;
const HEADER_SIZE: u32 = MEMORY_BASE_FIELD + FILLED_WORDS * WORD;
pub const JUMP_PERMIT_FIELD: u32 = MEMORY_BASE_FIELD + 10 * WORD;

const SYMBOL_SIZE: u32 = 5 * WORD;
const REFERENCE_SIZE: u32 = 9 * WORD;

/// The fields of a reference that are filled in at run time, by their offsets.
pub mod cell {
    pub const FROM_HOST: u32 = 20;
    pub const ADDRESS: u32 = 24;
    pub const CALLEE: u32 = 28;
    pub const IS_OVERRIDDEN: u32 = 32;
}

pub mod symbol_flag {
    pub const FUNCTION: u32 = 1 << 0;
    pub const THREAD_LOCAL: u32 = 1 << 1;
    pub const UNIQUE: u32 = 1 << 2;
    pub const WEAK: u32 = 1 << 3;
    pub const ONLY_CALLED: u32 = 1 << 4;
    pub const UNKNOWN_TO_HOST: u32 = 1 << 6;
}

pub mod module_flag {
    pub const IS_PROGRAM: u32 = 1 << 0;
    pub const HAS_UNIFORM_ABI: u32 = 1 << 1;
    pub const OPENS_LIBRARIES: u32 = 1 << 2;
    pub const NEEDS_TAG: u32 = 1 << 3;
    pub const SHARES_TAG: u32 = 1 << 4;
    pub const IS_SYMBOLIC: u32 = 1 << 5;
    pub const NEEDS_ONLY_CORE: u32 = 1 << 6;
    pub const PASSES_JUMPS: u32 = 1 << 8;
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Symbol {
    pub name: String,
    pub flags: u32,
    pub offset: u32,
    /// A function's [`signature`], or a variable's size.
    pub detail: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reference {
    pub name: String,
    pub flags: u32,
    pub signature: u32,
}

/// What a module offers for miscast calls from others.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SlotKeys {
    /// From the memory base.
    pub offset: u32,
    pub count: u32,
    /// From the table base.
    pub entry: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Description {
    pub flags: u32,
    pub data_size: u32,
    pub slot_count: u32,
    pub stack_size: u32,
    pub name: String,
    pub needed: Vec<String>,
    pub run_paths: Vec<String>,
    pub symbols: Vec<Symbol>,
    pub references: Vec<Reference>,
    pub keys: SlotKeys,
}

/// FNV-1a, which the loader can compute in a few lines.
fn hash(bytes: impl IntoIterator<Item = u8>) -> u32 {
    bytes.into_iter().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

/// A number for a function type that is the same in every module, and never zero.
pub fn signature(ty: &FuncType) -> u32 {
    let letter = |ty: &ValType| match ty {
        ValType::I32 => b'i',
        ValType::I64 => b'j',
        ValType::F32 => b'f',
        ValType::F64 => b'd',
        ValType::V128 => b'v',
        ValType::Ref(_) => b'r',
    };
    hash(ty.params().iter().map(letter).chain([b':']).chain(ty.results().iter().map(letter))).max(1)
}

/// Where a reference lies in the description.
pub fn reference_offset(index: usize) -> u32 {
    HEADER_SIZE + index as u32 * REFERENCE_SIZE
}

/// The strings at the end of a description that is being written.
struct Strings {
    start: u32,
    bytes: Vec<u8>,
}

impl Strings {
    fn add(&mut self, text: &str) -> u32 {
        let offset = self.start + self.bytes.len() as u32;
        self.bytes.extend(text.as_bytes());
        self.bytes.push(0);
        offset
    }

    fn add_list(&mut self, list: &[String]) -> u32 {
        let offset = self.start + self.bytes.len() as u32;
        for text in list {
            self.add(text);
        }
        self.bytes.push(0);
        offset
    }
}

impl Description {
    pub fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut symbols: Vec<(u32, &Symbol)> =
            self.symbols.iter().map(|symbol| (hash(symbol.name.bytes()), symbol)).collect();
        symbols.sort_by_key(|&(hash, _)| hash);
        let symbols_start = reference_offset(self.references.len());
        let mut strings =
            Strings { start: symbols_start + symbols.len() as u32 * SYMBOL_SIZE, bytes: Vec::new() };

        let mut symbol_words = Vec::new();
        // By name: one more than the symbol's index, and the offset of the name.
        let mut own = HashMap::new();
        for (number, &(hash, symbol)) in (1..).zip(&symbols) {
            let name = strings.add(&symbol.name);
            own.insert(&symbol.name, (number, name));
            symbol_words.extend([hash, name, symbol.flags, symbol.offset, symbol.detail]);
        }
        let mut reference_words = Vec::new();
        for Reference { name: text, flags, signature } in &self.references {
            let (number, name) = own.get(text).copied().unwrap_or_else(|| (0, strings.add(text)));
            reference_words.extend([hash(text.bytes()), name, *flags, *signature, number, 0, 0, 0, 0]);
        }
        let (name, needed, run_paths) =
            (strings.add(&self.name), strings.add_list(&self.needed), strings.add_list(&self.run_paths));

        let header: [u32; WRITTEN_WORDS] = [
            strings.start + strings.bytes.len() as u32,
            self.flags,
            self.data_size,
            self.slot_count,
            self.stack_size,
            name,
            needed,
            run_paths,
            symbols_start,
            symbols.len() as u32,
            HEADER_SIZE,
            self.references.len() as u32,
            self.keys.offset,
            self.keys.count,
            self.keys.entry,
        ];
        let words = [&header[..], &[0; FILLED_WORDS as usize], &reference_words, &symbol_words].concat();
        let words: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
        [&MAGIC[..], &words, &strings.bytes].concat()
    }

    /// Looks through a module or its machine code, where the description is the last data.
    pub fn find(file: &[u8]) -> Option<Self> {
        Self::decode(&file[memchr::memmem::rfind(file, MAGIC)?..])
    }

    /// Makes the list of run paths in a module's description begin at the null byte that ends it.
    pub fn clear_run_paths(file: &mut [u8]) -> Option<()> {
        const RUN_PATHS_FIELD: usize = MAGIC.len() + 7 * WORD as usize;
        let start = memchr::memmem::rfind(file, MAGIC)?;
        let paths = Self::decode(&file[start..])?.run_paths;
        let [list] = words(&file[start..], RUN_PATHS_FIELD as u32)?;
        let end = list + paths.iter().map(|path| path.len() as u32 + 1).sum::<u32>();
        file[start + RUN_PATHS_FIELD..][..WORD as usize].copy_from_slice(&end.to_le_bytes());
        Some(())
    }

    /// `None` unless the bytes start with a whole description.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        if !bytes.starts_with(MAGIC) {
            return None;
        }
        let [_, flags, data_size, slot_count, stack_size, name, needed, run_paths, rest @ ..] =
            words::<WRITTEN_WORDS>(bytes, MAGIC.len() as u32)?;
        let [first_symbol, symbol_count, first_reference, reference_count, offset, count, entry] = rest;
        let strings = |offset: u32| {
            let texts = bytes.get(offset as usize..).unwrap_or_default().split(|&byte| byte == 0);
            texts.take_while(|text| !text.is_empty()).map(|text| String::from_utf8_lossy(text).into_owned())
        };
        let symbols = (first_symbol..).step_by(SYMBOL_SIZE as usize).take(symbol_count as usize).map(|at| {
            let [_, name, flags, offset, detail] = words(bytes, at)?;
            Some(Symbol { name: strings(name).next()?, flags, offset, detail })
        });
        let references =
            (first_reference..).step_by(REFERENCE_SIZE as usize).take(reference_count as usize).map(|at| {
                let [_, name, flags, signature] = words(bytes, at)?;
                Some(Reference { name: strings(name).next()?, flags, signature })
            });
        Some(Self {
            flags,
            data_size,
            slot_count,
            stack_size,
            name: strings(name).next().unwrap_or_default(),
            needed: strings(needed).collect(),
            run_paths: strings(run_paths).collect(),
            symbols: symbols.collect::<Option<_>>()?,
            references: references.collect::<Option<_>>()?,
            keys: SlotKeys { offset, count, entry },
        })
    }
}

fn words<const COUNT: usize>(bytes: &[u8], offset: u32) -> Option<[u32; COUNT]> {
    let (chunks, _) = bytes.get(offset as usize..)?.as_chunks();
    Some(chunks.first_chunk::<COUNT>()?.map(u32::from_le_bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn example() -> Description {
        Description {
            flags: module_flag::OPENS_LIBRARIES,
            data_size: 48,
            slot_count: 3,
            stack_size: 0,
            keys: SlotKeys { offset: 200, count: 3, entry: 2 },
            name: "liba.so#1".into(),
            needed: vec!["libb.so".into(), "libc++.so".into()],
            run_paths: vec!["$ORIGIN/with space".into()],
            symbols: vec![Symbol { name: "own".into(), flags: 0, offset: 16, detail: 4 }],
            references: ["other", "own"]
                .map(|name| Reference { name: name.into(), flags: symbol_flag::WEAK, signature: 7 })
                .into(),
        }
    }

    #[test]
    fn it_is_found_again_among_other_bytes() {
        let file = [b"\x7fELF", &example().encode()[..], b"tail"].concat();
        assert_eq!(Description::find(&file), Some(example()));
    }

    #[test]
    fn run_paths_are_cleared_in_place() {
        let mut file = example().encode();
        Description::clear_run_paths(&mut file);
        assert_eq!(Description::find(&file), Some(Description { run_paths: Vec::new(), ..example() }));
    }

    #[test]
    fn a_truncated_one_is_none() {
        assert_eq!(Description::decode(&example().encode()[..HEADER_SIZE as usize + 8]), None);
    }

    #[test]
    fn the_hash_is_the_published_one() {
        assert_eq!(hash(*b"foobar"), 0xbf9c_f968);
    }
}
