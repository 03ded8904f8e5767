//! lind-cc: a C and C++ toolchain for the Lind-Wasm sandbox.
//!
//! As a library it offers the post-link passes: see [`process`] and [`Options`].
//!
//! Dependencies point one way:
//! `cli → manage, runner → driver → toolchain → pipeline → passes → analysis → wasm`. The driver also
//! uses `repair`, which depends on nothing else.

#![warn(missing_docs)]

mod analysis;
#[doc(hidden)]
pub mod cli;
mod description;
mod driver;
mod dwarf;
mod error;
mod lind;
mod manage;
mod passes;
mod pipeline;
mod repair;
mod runner;
mod system;
mod toolchain;
mod wasm;

pub use error::Error;
pub use passes::binding::collect::{LibcNames, SymbolFacts};
pub use pipeline::{Casts, Exceptions, Link, Options, Report, Strip, Timings, process};
pub use wasm::Output;
