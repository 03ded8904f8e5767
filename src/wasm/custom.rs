//! The custom sections of the WebAssembly tool conventions that we read or change.

use wasm_encoder::Encode;
use wasmparser::{BinaryReader, Dylink0SectionReader, Dylink0Subsection, SymbolFlags};

use super::Module;
use crate::error::Result;

pub const BUILD_ID: &str = "build_id";
pub const DYLINK: &str = "dylink.0";
pub const LINKING: &str = "linking";
/// Ours. Each lists an object's symbols of a kind that WebAssembly lacks, one on a line.
pub const COMMON_SYMBOLS: &str = "lind_cc.common";
pub const PROTECTED_SYMBOLS: &str = "lind_cc.protected";
pub const SYMBOL_LISTS: [&str; 2] = [COMMON_SYMBOLS, PROTECTED_SYMBOLS];
const TARGET_FEATURES: &str = "target_features";

pub fn is_dwarf(name: &str) -> bool {
    name.starts_with(".debug_")
}

/// Whether a section is one that only a linker reads.
pub fn is_for_linker(name: &str) -> bool {
    name == LINKING || name.starts_with("reloc.") || SYMBOL_LISTS.contains(&name)
}

/// Whether a section holds code offsets that we cannot bring up to date.
pub fn goes_stale(name: &str) -> bool {
    matches!(name, "sourceMappingURL" | "external_debug_info") || name.starts_with("metadata.code.")
}

/// What a loader must know about a dynamic module.
#[derive(Default)]
pub struct Dylink {
    pub memory_size: u32,
    pub memory_alignment: u32,
    pub table_size: u32,
    pub table_alignment: u32,
    pub needed: Vec<String>,
    pub run_paths: Vec<String>,
    /// The imports that may stay unresolved.
    pub weak_imports: Vec<String>,
    pub thread_local_exports: Vec<String>,
    /// Every subsection that has no field above, encoded.
    other_subsections: Vec<u8>,
}

impl Dylink {
    const MEM_INFO: u8 = 1;
    const NEEDED: u8 = 2;
    const RUNTIME_PATH: u8 = 5;

    pub fn parse(data: &[u8]) -> Result<Self> {
        let mut dylink = Self::default();
        let mut reader = Dylink0SectionReader::new(BinaryReader::new(data, 0));
        let mut start = 0;
        while let Some(subsection) = reader.next() {
            let encoded = &data[start..reader.original_position()];
            start += encoded.len();
            match subsection? {
                Dylink0Subsection::MemInfo(info) => {
                    dylink.memory_size = info.memory_size;
                    dylink.memory_alignment = info.memory_alignment;
                    dylink.table_size = info.table_size;
                    dylink.table_alignment = info.table_alignment;
                }
                Dylink0Subsection::Needed(names) => {
                    dylink.needed.extend(names.into_iter().map(String::from));
                }
                Dylink0Subsection::RuntimePath(paths) => {
                    dylink.run_paths.extend(paths.into_iter().map(String::from));
                }
                other => {
                    if let Dylink0Subsection::ExportInfo(exports) = &other {
                        let thread_local = exports.iter().filter(|e| e.flags.contains(SymbolFlags::TLS));
                        dylink.thread_local_exports.extend(thread_local.map(|export| export.name.to_owned()));
                    }
                    if let Dylink0Subsection::ImportInfo(imports) = other {
                        let weak = imports.iter().filter(|i| i.flags.contains(SymbolFlags::BINDING_WEAK));
                        dylink.weak_imports.extend(weak.map(|import| import.field.to_owned()));
                    }
                    dylink.other_subsections.extend_from_slice(encoded);
                }
            }
        }
        Ok(dylink)
    }

    pub fn with_needed(self, needed: Vec<String>, run_paths: Vec<String>) -> Self {
        Self { needed, run_paths, ..self }
    }

    fn encode(&self) -> Vec<u8> {
        let mut sizes = Vec::new();
        for value in [self.memory_size, self.memory_alignment, self.table_size, self.table_alignment] {
            value.encode(&mut sizes);
        }
        let mut data = vec![Self::MEM_INFO];
        sizes.encode(&mut data);
        let list = |id, names: &[String]| {
            let (mut subsection, mut contents) = (vec![id], Vec::new());
            names.len().encode(&mut contents);
            names.iter().for_each(|name| name.encode(&mut contents));
            contents.encode(&mut subsection);
            if names.is_empty() { Vec::new() } else { subsection }
        };
        data.extend(list(Self::NEEDED, &self.needed));
        data.extend_from_slice(&self.other_subsections);
        data.extend(list(Self::RUNTIME_PATH, &self.run_paths));
        data
    }
}

impl Module<'_> {
    pub fn is_dynamic(&self) -> bool {
        self.custom(DYLINK).is_some()
    }

    pub fn dylink(&self) -> Result<Option<Dylink>> {
        self.custom(DYLINK).map(Dylink::parse).transpose()
    }

    pub fn set_dylink(&mut self, dylink: &Dylink) {
        self.set_custom(DYLINK, dylink.encode());
    }

    /// Lists features that added code uses, for the tools that read the list to know what to accept.
    pub fn declare_features(&mut self, added: &[&str]) -> Result<()> {
        let Some(data) = self.custom(TARGET_FEATURES) else { return Ok(()) };
        let mut reader = BinaryReader::new(data, 0);
        let mut features = std::collections::BTreeMap::new();
        for _ in 0..reader.read_var_u32()? {
            let policy = reader.read_u8()?;
            features.insert(reader.read_string()?, policy);
        }
        features.extend(added.iter().map(|&name| (name, b'+')));
        let mut data = Vec::new();
        features.len().encode(&mut data);
        for (name, policy) in features {
            data.push(policy);
            name.encode(&mut data);
        }
        self.set_custom(TARGET_FEATURES, data);
        Ok(())
    }
}
