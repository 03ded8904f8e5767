//! The transformations. A pass touches no file, process or environment, and calls no other pass.
//!
//! Most have two steps: `prepare` adds what the pass needs to the module, once, and `run`
//! rewrites one function body, on any thread.

pub mod asyncify;
pub mod atomic_stores;
pub mod casts;
pub mod entry;
pub mod exports;
pub mod hoist;
pub mod setjmp;
pub mod short_copies;
pub mod signals;
pub mod symbols;
pub mod throw_cache;
