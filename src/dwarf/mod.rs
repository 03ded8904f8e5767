//! Makes DWARF describe the code that the passes produce.
//!
//! Entries keep their size and place: a copy of `.debug_info` is patched, so references between
//! entries, the strings and the name indexes stay true without being read. Only line programs,
//! range lists and location lists are written anew. gimli does the reading; its writer is not
//! used, because it builds every entry in memory.

mod address_map;
mod entries;
mod expressions;
mod lines;
mod lists;
mod operand_stack;
mod patch;
mod sections;

pub use address_map::AddressMap;
pub use operand_stack::StackHeights;
pub use sections::Task;

use gimli::SectionId;

use crate::wasm::{Module, Numbering, Pieces, custom};
use sections::Piece;

type Reader<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;
type Result<T> = std::result::Result<T, Fault>;

/// The size of an address, and of an offset into a section.
const WORD: usize = 4;

/// The sections that refer to nothing that moves.
const STILL_TRUE: [&str; 10] = [
    ".debug_abbrev",
    ".debug_str",
    ".debug_str_offsets",
    ".debug_line_str",
    ".debug_macinfo",
    ".debug_names",
    ".debug_pubnames",
    ".debug_pubtypes",
    ".debug_gnu_pubnames",
    ".debug_gnu_pubtypes",
];

/// Why debug information cannot be rewritten.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("it is damaged ({0})")]
    Unreadable(#[from] gimli::Error),
    #[error("it is damaged ({0})")]
    Inconsistent(&'static str),
    #[error("{0} is not supported")]
    Unsupported(&'static str),
}

/// What every task reads.
struct Context<'c> {
    dwarf: gimli::Dwarf<Reader<'c>>,
    addresses: &'c AddressMap,
    numbering: &'c Numbering,
    /// The size of all debug sections.
    size: usize,
}

/// Takes the debug sections that change out of the module, and returns their new contents by name.
/// `run_all` runs tasks, and keeps their results in order.
///
/// On a fault the module is left without debug sections.
pub fn rewrite(
    module: &mut Module,
    numbering: &Numbering,
    addresses: &AddressMap,
    run_all: impl FnOnce(Vec<Task>) -> Result<Vec<Piece>>,
) -> Result<Vec<(&'static str, Pieces)>> {
    let old: Vec<_> = module.customs.extract_if(.., |custom| custom::is_dwarf(custom.name)).collect();
    let load = |id: SectionId| {
        let mut found = old.iter().filter(|custom| custom.name == id.name());
        match (found.next(), found.next()) {
            (only, None) => Ok(Reader::new(only.map_or(&[], |custom| &custom.data), gimli::LittleEndian)),
            _ => Err(Fault::Inconsistent("a section occurs twice")),
        }
    };
    let size = old.iter().map(|custom| custom.data.len()).sum();
    let context = Context { dwarf: gimli::Dwarf::load(load)?, addresses, numbering, size };
    let new = sections::rewrite(&context, run_all)?;

    module.customs.extend(old.into_iter().filter(|custom| STILL_TRUE.contains(&custom.name)));
    Ok(new.into_iter().filter(|(_, data)| data.size() > 0).map(|(id, data)| (id.name(), data)).collect())
}
