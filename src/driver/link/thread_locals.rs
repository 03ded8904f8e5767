//! Thread-local variables that lie in another module, or that another module may override.
//!
//! LLVM compiles every use as a constant from the module's own `__tls_base`. So a variable that no
//! object defines gets a stand-in, and wasm-ld is asked to keep its relocations, which show the passes
//! each constant that they must replace.

use std::collections::BTreeSet;

use anyhow::Result;
use rustc_hash::FxHashMap;
use wasm_encoder::{ConstExpr, CustomSection, DataSection, Encode, ImportSection, MemoryType};
use wasmparser::{BinaryReader, RelocSectionReader, RelocationType, SegmentFlags, SymbolFlags};

use super::Kind;
use super::resolution::Resolution;
use crate::toolchain::object::Object;
use crate::wasm::Module;

/// Each module links its own, from the C++ runtime's unwinder.
const OF_UNWINDER: &str = "__wasm_lpad_context";

#[derive(Default)]
pub struct ThreadLocals {
    /// Those that no object defines.
    pub imported: BTreeSet<String>,
    /// Those that a library defines for all to see.
    overridable: BTreeSet<String>,
}

impl ThreadLocals {
    pub fn find(symbols: &Resolution, kind: Kind) -> Self {
        let mut found = Self::default();
        for entry in symbols.entries().filter(|entry| entry.is_thread_local && entry.name != OF_UNWINDER) {
            match symbols.definition(&entry.name) {
                None if kind.is_dynamic() => found.imported.insert(entry.name.clone()),
                Some(own) if kind == Kind::Shared && !symbols.is_hidden(&own.name) => {
                    found.overridable.insert(own.name.clone())
                }
                _ => false,
            };
        }
        found
    }

    pub fn need_relocations(&self) -> bool {
        !self.imported.is_empty() || !self.overridable.is_empty()
    }

    /// An object that defines each imported variable, hidden, as the same one byte.
    pub fn stand_ins(&self) -> Option<Vec<u8>> {
        const VERSION: u32 = 2;
        const SEGMENT_INFO: u8 = 5;
        const SYMBOL_TABLE: u8 = 8;
        const DATA_SYMBOL: u8 = 1;
        if self.imported.is_empty() {
            return None;
        }
        let mut segments = vec![1];
        ".tdata.lind_cc".encode(&mut segments);
        segments.extend([0, SegmentFlags::TLS.bits() as u8]);
        let mut table = Vec::new();
        self.imported.len().encode(&mut table);
        for name in &self.imported {
            table.push(DATA_SYMBOL);
            (SymbolFlags::VISIBILITY_HIDDEN | SymbolFlags::TLS).bits().encode(&mut table);
            name.encode(&mut table);
            // The segment, the offset and the size.
            table.extend([0, 0, 1]);
        }
        let mut linking = Vec::new();
        VERSION.encode(&mut linking);
        for (id, contents) in [(SYMBOL_TABLE, table), (SEGMENT_INFO, segments)] {
            linking.push(id);
            contents.encode(&mut linking);
        }

        let memory =
            MemoryType { minimum: 1, maximum: None, memory64: false, shared: false, page_size_log2: None };
        let mut object = wasm_encoder::Module::new();
        object.section(ImportSection::new().import("env", "__linear_memory", memory));
        object.section(DataSection::new().active(0, &ConstExpr::i32_const(0), [0]));
        object.section(&CustomSection { name: "linking".into(), data: linking.into() });
        Some(object.finish())
    }

    /// The constants in wasm-ld's output that stand for these variables, unless `is_bound` says that
    /// the module keeps one to itself.
    pub fn uses(
        &self,
        linked: &Module,
        is_bound: impl Fn(&str) -> bool,
    ) -> Result<FxHashMap<u32, (String, i32)>> {
        let mut uses = FxHashMap::default();
        let Some(relocations) = linked.custom("reloc.CODE").filter(|_| self.need_relocations()) else {
            return Ok(uses);
        };
        let object = Object::parse(linked.bytes)?;
        for relocation in RelocSectionReader::new(BinaryReader::new(relocations, 0))?.entries() {
            let relocation = relocation?;
            let symbol = object.symbols.get(relocation.index as usize);
            if relocation.ty == RelocationType::MemoryAddrTlsSleb
                && let Some(name) = symbol.and_then(|symbol| symbol.definition())
                && (self.imported.contains(name) || self.overridable.contains(name) && !is_bound(name))
            {
                // The constant follows its opcode.
                let operator = linked.code_start as u32 + relocation.offset - 1;
                uses.insert(operator, (name.to_owned(), relocation.addend as i32));
            }
        }
        Ok(uses)
    }
}
