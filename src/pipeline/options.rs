//! What the pipeline can be asked to do.

use std::collections::{HashMap, HashSet};

/// The passes to run. The default runs none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// What to do with legacy exception instructions.
    pub exceptions: Exceptions,
    /// Make `setjmp` and `longjmp` behave as they do natively.
    pub native_setjmp: bool,
    /// Add what Lind's loader needs, and economise on exception objects.
    pub for_lind: bool,
    /// Poll for signals.
    pub signal_checks: bool,
    /// Let the host unwind and rewind the stack. Legacy exceptions are translated first.
    pub asyncify: bool,
    /// Replace the operators that are slow on Lind's engine: short copies and fills, and atomic stores.
    pub faster_operators: bool,
    /// Make the code smaller, faster and quicker to compile.
    pub optimise: bool,
    /// What a call through a pointer of the wrong type does.
    pub casts: Casts,
    /// Functions that get no signal checks and trap if they are suspended.
    pub exclude: Vec<glob::Pattern>,
    /// What to leave out of the output.
    pub strip: Strip,
    /// The module's name, if it has none yet.
    pub default_name: Option<String>,
    /// Symbols that a library loaded earlier exports too, which Lind does not allow.
    pub shadowed: HashSet<String>,
    /// The last steps of a link, for the driver.
    pub link: Option<Link>,
    /// Check each function after each pass, and validate the output, as a guard against faults of our own.
    pub verify: bool,
    /// Functions to print into [`super::Report::dump`] after each pass that works on them.
    pub dump: Vec<glob::Pattern>,
}

impl Options {
    /// Everything that a module needs to run on Lind.
    pub fn lind() -> Self {
        Self {
            exceptions: Exceptions::Translate,
            native_setjmp: true,
            for_lind: true,
            signal_checks: true,
            asyncify: true,
            faster_operators: true,
            optimise: true,
            casts: Casts::Adapt,
            ..Self::default()
        }
    }
}

/// What to do with legacy exception instructions.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Exceptions {
    /// Leave them.
    #[default]
    Keep,
    /// Translate them to `try_table` and `exnref`.
    Translate,
    /// Move catch arms out of their `try`, and keep the encoding. The list has the names or
    /// indices of the tags whose arms move; an empty one means all.
    Hoist(Vec<String>),
}

/// What a call through a function pointer of the wrong type does.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Casts {
    /// Trap, as WebAssembly does
    #[default]
    Trap,
    /// Adapt the arguments, if the callee is in the caller's module
    Adapt,
    /// Use Lind's ABI of eighteen parameters for all indirect calls
    Uniform,
}

/// What to leave out of the output. The module's name always stays, since Lind needs it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strip {
    /// Keep everything.
    #[default]
    Nothing,
    /// Drop DWARF.
    Debug,
    /// Drop DWARF and the names of functions and variables.
    All,
}

/// The edits that finish wasm-ld's output.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Link {
    /// The module's name.
    pub name: String,
    /// The libraries to list as needed, for a dynamic module.
    pub needed: Vec<String>,
    /// The folders to look for them in.
    pub run_paths: Vec<String>,
    /// Symbols that become private to the module.
    pub hidden: HashSet<String>,
    /// Symbols that stay public, but that the module's own references always mean.
    pub symbolic: HashSet<String>,
    /// What the loader is to know besides.
    pub facts: crate::SymbolFacts,
    /// The real type of each imported function that the module declares with another.
    pub import_types: HashMap<String, wasmparser::FuncType>,
    /// Those of them that are variadic.
    pub variadic_imports: HashSet<String>,
    /// Whether another module defines the tag of C++ exceptions.
    pub imports_cpp_tag: bool,
}
