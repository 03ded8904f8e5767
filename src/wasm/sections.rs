//! Jobs on a file's sections as they are. Unlike [`super::Module::parse`], these validate nothing.

use wasm_encoder::{CustomSection, Encode, RawSection};
use wasmparser::{KnownCustom, Parser, Payload, RefType};

use super::custom;
use crate::error::Result;

/// A hash of a module's code and data, which debug information does not change.
pub fn hash_without_customs(bytes: &[u8]) -> u64 {
    let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
    let sections =
        Parser::new(0).parse_all(bytes).map_while(Result::ok).filter_map(|payload| payload.as_section());
    sections
        .filter(|&(id, _)| id != 0)
        .for_each(|(_, range)| hasher.update(bytes.get(range).unwrap_or_default()));
    hasher.digest()
}

/// Whether a file is a dynamic module.
pub fn is_dynamic(bytes: &[u8]) -> bool {
    let mut sections = Parser::new(0).parse_all(bytes).map_while(Result::ok);
    sections
        .any(|payload| matches!(payload, Payload::CustomSection(section) if section.name() == custom::DYLINK))
}

/// Whether a file is what `-flto` writes in place of an object.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC")
}

/// Empties an object file's DWARF. The sections stay, since symbols and relocations go by their numbers.
pub fn empty_dwarf(object: &[u8]) -> Result<Vec<u8>> {
    let mut output = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(object) {
        let payload = payload?;
        let Some((id, range)) = payload.as_section() else { continue };
        match payload {
            Payload::CustomSection(section)
                if custom::is_dwarf(section.name().trim_start_matches("reloc.")) =>
            {
                let mut data = Vec::new();
                if let KnownCustom::Reloc(relocations) = section.as_known() {
                    [relocations.section_index(), 0].iter().for_each(|number| number.encode(&mut data));
                }
                output.section(&CustomSection { name: section.name().into(), data: data.into() })
            }
            _ => output.section(&RawSection { id, data: object.get(range).unwrap_or_default() }),
        };
    }
    Ok(output.finish())
}

/// A copy of a module in which each table of `exnref` claims to hold `externref`, if it has any.
/// It is not valid, but LLVM 18's tools read it, and everything else is where it was.
pub fn without_exnref_tables(module: &[u8]) -> Option<Vec<u8>> {
    const EXTERNREF: u8 = 0x6f;
    let tables =
        Parser::new(0).parse_all(module).map_while(Result::ok).find_map(|payload| match payload {
            Payload::TableSection(tables) => Some(tables),
            _ => None,
        })?;
    let mut copy = None;
    for (offset, table) in tables.into_iter_with_offsets().map_while(Result::ok) {
        if table.ty.element_type == RefType::EXNREF {
            copy.get_or_insert_with(|| module.to_vec())[offset] = EXTERNREF;
        }
    }
    copy
}
