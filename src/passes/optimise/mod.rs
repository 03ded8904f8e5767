//! Passes that make code smaller, faster, or quicker for the engine to compile, and change no result.
//!
//! They run after the passes that read what LLVM wrote, and before Asyncify. The engine optimises
//! values by itself, so these do only what it cannot.

pub mod idle_locals;
pub mod temporaries;
