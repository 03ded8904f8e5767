//! WebAssembly in memory: a module, its function bodies, and reading and writing both.

mod body;
pub mod custom;
mod decode;
mod encode;
mod module;
mod names;
mod numbering;
mod op;
mod origins;
mod read;
mod sections;
mod write;

pub use body::{BlockType, Body, Catch, Code, Instr, Label, SignalLanding};
pub use decode::decode;
pub use encode::{EncodedFunction, Moves, encode};
pub use module::{
    Custom, Data, Export, Function, FunctionSource, Global, GlobalSource, ImportName, Memory, Module, Offset,
    Table, Tag,
};
pub use numbering::Numbering;
pub use op::{Callee, Effect, Op};
pub use origins::Origins;
pub use read::FEATURES;
pub use sections::{empty_dwarf, hash_without_customs, is_bitcode, is_dynamic};
pub use write::{CodeSection, Output, Pieces, write};

pub use wasmparser::ValType::{self, F32, F64, I32, I64, V128};
pub use wasmparser::{ExternalKind, FuncType};
