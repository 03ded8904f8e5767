//! Reuses exception objects, because Lind never frees one and dies when its heap for them is full.
//!
//! An exception is immutable and has no identity that code can see, so one with the same tag and
//! payload will do, and [`cache`] keeps such objects. Our `longjmp` always throws the same address.
//! C++ throws addresses from `malloc`, which [`fixed_payload`] takes out of the exception.

pub mod cache;
pub mod fixed_payload;

use crate::analysis::CallGraph;
use crate::wasm::{I32, Module, TagId};

/// The tag of this name, if the module throws it, and with an address as its payload.
fn find_thrown(module: &Module, graph: &CallGraph, name: &str) -> Option<TagId> {
    let is_thrown = |tag: TagId| graph.any(|summary| summary.thrown_tags.contains(&tag));
    module.find_tag(name).filter(|&tag| module.payload(tag) == [I32] && is_thrown(tag))
}
