//! Takes a dynamic module's symbols out of the host's hands, and gives them to our loader.
//!
//! The host has one cell for each name, shared by all modules, and binds a call for good to whatever
//! was loaded earlier. ELF's rules need a binding for each module. So the module gets a
//! [description](crate::description) after its data, with a *reference* for each symbol that it uses:
//!
//! ```text
//! global.get $GOT.x        →   load the reference's address
//! call $in_a_library       →   if the reference has a callee: call that through the table;  else bind or adapt
//! call $own or $in_libc    →   if the reference is overridden: the same, in a stub;  else as before
//! i32.const x@TLSREL       →   the distance from this module's thread-local storage to x
//! ```
//!
//! An executable comes first in every search, so its uses of its own symbols and of libc's core
//! functions stay as they are. The host's cells stay too: they are all that is known of other toolchains' modules.
//!
//! [`collect`] runs early, and writes the functions that other passes must see. [`lower`] runs after
//! Asyncify, for which a call through a stub is still one call of an import.

pub mod collect;
pub mod lower;
mod start_up;
mod stubs;

use rustc_hash::FxHashMap;

use super::ProcessSlots;
use crate::description::{self, Description, SlotKeys};
use crate::wasm::{FunctionId, GlobalId, IdSet, Op};

/// What [`collect`] leaves for [`lower`].
pub struct Bindings {
    description: Description,
    place: Place,
    /// The passive segment that holds the description.
    segment: u32,
    /// The globals that stand for an address, or for a thread-local variable; each with its reference.
    addresses: Vec<(GlobalId, usize)>,
    thread_locals: Vec<(GlobalId, usize)>,
    calls: Vec<Call>,
    is_libc: bool,
    pub process_slots: ProcessSlots,
}

/// Where the description lies in memory.
#[derive(Clone, Copy)]
struct Place {
    memory_base: GlobalId,
    offset: u32,
}

/// A function that is called through a reference.
struct Call {
    function: FunctionId,
    reference: usize,
    /// Whether the function itself is the one to call, unless the loader finds another.
    is_guarded: bool,
    /// Makes the call if the loader gave no callee. It takes the reference last.
    slow_path: FunctionId,
}

impl Place {
    /// The distance from the memory base to a field of a reference.
    fn field(self, reference: usize, cell: u32) -> u32 {
        self.offset + description::reference_offset(reference) + cell
    }

    fn load(self, reference: usize, cell: u32) -> [Op; 2] {
        [Op::GlobalGet(self.memory_base), Op::load(crate::wasm::I32, self.field(reference, cell))]
    }

    fn address_of(self, reference: usize) -> [Op; 3] {
        [Op::GlobalGet(self.memory_base), Op::u32_const(self.field(reference, 0)), Op::I32_ADD]
    }
}

impl Bindings {
    pub fn set_keys(&mut self, keys: SlotKeys) {
        self.description.keys = keys;
    }

    /// Loads whether `longjmp` may unwind the stack, which the loader decides.
    pub fn jump_permit(&self) -> [Op; 2] {
        let field = self.place.offset + description::JUMP_PERMIT_FIELD;
        [Op::GlobalGet(self.place.memory_base), Op::load(crate::wasm::I32, field)]
    }

    pub fn declare_passing_jumps(&mut self) {
        self.description.flags |= description::module_flag::PASSES_JUMPS;
    }

    /// The functions in whose place another module's may run, and suspend.
    pub fn overridable(&self) -> IdSet<FunctionId> {
        self.calls.iter().filter(|call| call.is_guarded).map(|call| call.function).collect()
    }
}

/// References by name, in the order in which they were first asked for.
#[derive(Default)]
struct References {
    list: Vec<description::Reference>,
    indices: FxHashMap<String, usize>,
}

impl References {
    fn index(&mut self, name: &str, flags: u32) -> usize {
        if let Some(&index) = self.indices.get(name) {
            return index;
        }
        self.indices.insert(name.to_owned(), self.list.len());
        self.list.push(description::Reference { name: name.to_owned(), flags, signature: 0 });
        self.list.len() - 1
    }
}
