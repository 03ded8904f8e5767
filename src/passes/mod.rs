//! The transformations. A pass touches no file, process or environment, and calls no other pass.
//!
//! Most have two steps: `prepare` adds what the pass needs to the module, once, and the
//! [`BodyPass`] that it returns rewrites one function at a time, on any thread. Their order is in
//! `pipeline::table`.

pub mod asyncify;
pub mod atomic_stores;
pub mod binding;
pub mod casts;
pub mod entry;
pub mod exports;
pub mod hoist;
pub mod leaf_frames;
pub mod merge_locals;
pub mod optimise;
pub mod own_unwinding;
pub mod recursion_frames;
pub mod setjmp;
pub mod short_copies;
pub mod signals;
pub mod symbols;
pub mod throws;
pub mod unwind_room;

use std::cell::OnceCell;

use crate::analysis::Summary;
use crate::error::Result;
use crate::wasm::{Body, FunctionId, GlobalId, Module};

pub trait BodyPass: Sync {
    /// A quick test, so that most functions cost a pass nothing.
    fn applies_to(&self, function: &Subject) -> bool;

    fn run(&self, function: &mut Subject) -> Result<()>;
}

/// How a module that our loader binds reaches what is known of all slots in its process.
#[derive(Clone, Copy)]
pub struct ProcessSlots {
    pub memory_base: GlobalId,
    /// The distance from there to the address of the slots' keys.
    pub keys_field: u32,
    /// From a slot to the slot that takes miscast calls of it, or to zero.
    pub find_entry: FunctionId,
}

/// The function that the passes are working on.
pub struct Subject<'s, 'a> {
    pub module: &'s Module<'a>,
    pub id: FunctionId,
    pub body: Body,
    pub warnings: Vec<&'static str>,
    summary: OnceCell<Summary>,
}

impl<'s, 'a> Subject<'s, 'a> {
    pub fn new(module: &'s Module<'a>, id: FunctionId, body: Body) -> Self {
        Self { module, id, body, warnings: Vec::new(), summary: OnceCell::new() }
    }

    /// Describes the body as the previous pass left it.
    pub fn summary(&self) -> &Summary {
        self.summary.get_or_init(|| Summary::of(&self.body))
    }

    /// Runs `pass` if it applies, and returns whether it did.
    pub fn undergo(&mut self, pass: &dyn BodyPass) -> Result<bool> {
        if !pass.applies_to(self) {
            return Ok(false);
        }
        pass.run(self)?;
        self.summary.take();
        Ok(true)
    }
}
