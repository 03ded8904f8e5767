//! Where a module gets the C++ runtime and the tag of its exceptions. A process must have only one of
//! each, for exceptions to cross modules.

use super::libraries::Libraries;
use super::resolution::Resolution;
use super::{Kind, Link};
use crate::driver::invocation::Invocation;
use crate::lind;

/// What code with handlers or cleanups refers to, as an object and as bitcode.
const SIGNS_OF_HANDLERS: [&str; 3] = [lind::CPP_TAG, "__gxx_wasm_personality_v0", "__gcc_personality_v0"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CxxLinkage {
    None,
    /// The parts that it uses, for an executable that is the only C++ in its process.
    Static,
    /// All of it, exported, for an executable whose process may `dlopen` C++ libraries.
    Exported,
    /// libc++.so, for a library and for an executable that starts with one.
    Shared,
}

/// The host binds a tag itself, to that of the executable or of a library that it has preloaded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TagLinkage {
    /// Its own, if it needs one at all.
    Private,
    Exported,
    Imported,
}

fn may_open_libraries(symbols: &Resolution, libraries: &Libraries) -> bool {
    symbols.lacks("dlopen") || libraries.any(|library| library.opens_libraries)
}

impl CxxLinkage {
    pub fn choose(link: &Link, invocation: &Invocation, symbols: &Resolution, libraries: &Libraries) -> Self {
        // libtool links C++ libraries with -nostdlib, and counts on naming the runtime itself.
        let is_implied = invocation.is_cxx_driver && (!invocation.no_libraries || link.kind == Kind::Shared);
        match link.kind {
            _ if !is_implied && !link.inputs.names_cxx_runtime => Self::None,
            Kind::Relocatable => Self::None,
            Kind::Shared => Self::Shared,
            Kind::Dynamic if libraries.have_cxx_runtime() => Self::Shared,
            Kind::Dynamic if may_open_libraries(symbols, libraries) => Self::Exported,
            Kind::Dynamic | Kind::Static => Self::Static,
        }
    }
}

impl TagLinkage {
    pub fn choose(kind: Kind, symbols: &Resolution, libraries: &Libraries) -> Self {
        let is_used_by_libraries = libraries.any(|library| library.shares_cpp_tag);
        let has_handlers = symbols.entries().any(|entry| SIGNS_OF_HANDLERS.contains(&&*entry.name));
        match kind {
            Kind::Shared if has_handlers || is_used_by_libraries => Self::Imported,
            // lind-run has the host preload libraries without a description, and so a tag for them.
            Kind::Dynamic if is_used_by_libraries && libraries.any(|library| !library.is_described) => {
                Self::Imported
            }
            Kind::Dynamic if is_used_by_libraries || may_open_libraries(symbols, libraries) => Self::Exported,
            _ => Self::Private,
        }
    }
}
