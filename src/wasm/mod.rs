//! WebAssembly in memory: a module, its function bodies, and reading and writing both.

mod body;
pub mod custom;
mod decode;
mod encode;
mod index;
mod module;
mod names;
mod numbering;
mod op;
mod origins;
mod print;
mod read;
mod sections;
mod write;

pub use body::{BlockType, Body, Catch, Code, Instr, SignalLanding};
pub use decode::decode;
pub use encode::{EncodedFunction, MAX_LOCALS, Moves, encode};
pub(crate) use index::define_ids;
pub use index::{
    BranchTable, CatchList, FunctionId, GlobalId, Id, IdSet, IdVec, Label, Local, TagId, TypeId, ids,
};
pub use module::{
    Custom, Data, Export, Function, FunctionSource, Global, GlobalSource, ImportName, Memory, Module, Offset,
    Table, Tag,
};
pub use numbering::Numbering;
pub use op::{Callee, CheckPlace, Effect, Op, size_in_memory};
pub use origins::Origins;
pub use print::print;
pub use read::FEATURES;
pub use sections::{empty_dwarf, hash_without_customs, is_bitcode, is_dynamic, without_exnref_tables};
pub use write::{CodeSection, Output, Pieces, write};

pub use wasmparser::ValType::{self, F32, F64, I32, I64, V128};
pub use wasmparser::{ExternalKind, FuncType};
