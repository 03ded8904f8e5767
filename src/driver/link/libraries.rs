//! The shared libraries of a dynamic link.

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::inputs::SharedInput;
use super::resolution::Resolution;
use super::{Kind, Link};
use crate::toolchain::Toolchain;
use crate::toolchain::cxx;
use crate::toolchain::libc::Libc;
use crate::toolchain::libraries::{ALWAYS_PRELOADED, Interface, LoadOrder, SearchPath};

#[derive(Default)]
pub struct Libraries {
    pub libc: Option<Interface>,
    /// Those that the output names as needed.
    pub direct: Vec<Interface>,
    /// Those, and all that they need in turn.
    pub all: LoadOrder,
    /// With `--allow-shlib-undefined`, GNU ld does not read the libraries that are needed only in turn.
    ignores_indirect: bool,
}

impl Libraries {
    pub fn find(toolchain: &Toolchain, link: &Link, libc: &Libc, symbols: &Resolution) -> Result<Self> {
        let request = &link.request;
        let first = request.link_paths.iter().chain(&request.run_paths).chain(&request.library_dirs).cloned();
        let search = SearchPath { first: first.collect(), last: toolchain.library_dirs() };
        let mut libraries = Self { libc: Some(Interface::read(&libc.shared_library())?), ..Self::default() };
        libraries.ignores_indirect = !request.check_libraries.unwrap_or(link.kind != Kind::Shared);
        for library in choose_needed(&link.inputs.shared, symbols) {
            libraries.add(library.clone(), &search)?;
        }
        Ok(libraries)
    }

    pub fn add(&mut self, library: Interface, search: &SearchPath) -> Result<()> {
        if self.direct.iter().all(|earlier| earlier.soname != library.soname) {
            self.direct.push(library.clone());
        }
        self.all.add(library, search)
    }

    /// libc.so comes last, as in the loader's search.
    pub fn providers(&self) -> impl Iterator<Item = &Interface> {
        self.direct.iter().chain(&self.all.libraries).chain(&self.libc)
    }

    pub fn provider_of(&self, symbol: &str) -> Option<&Interface> {
        self.providers().find(|library| library.exports.contains_key(symbol))
    }

    /// Those whose symbols decide what an executable exports.
    pub fn consulted(&self) -> impl Iterator<Item = &Interface> {
        // Only the link can tell what a library from another toolchain needs.
        let counts = |library: &&Interface| !self.ignores_indirect || !library.is_described;
        self.direct.iter().chain(self.all.libraries.iter().filter(counts))
    }

    /// GNU ld takes a weak reference for a strong one if a library has that too, and it sees no definition.
    pub fn insist_on(&self, symbol: &str) -> bool {
        let needs = |library: &Interface| {
            library.imports.iter().any(|import| import.name == symbol && !import.is_weak)
        };
        self.direct.iter().any(|library| library.is_described && needs(library))
            && self.consulted().chain(&self.libc).all(|library| !library.exports.contains_key(symbol))
    }

    pub fn any(&self, holds: impl Fn(&Interface) -> bool) -> bool {
        self.all.libraries.iter().any(holds)
    }

    pub fn have_cxx_runtime(&self) -> bool {
        self.any(|library| {
            library.soname == cxx::SONAME || library.needed.iter().any(|name| name == cxx::SONAME)
        })
    }
}

/// Under `--as-needed` a library stays if it is the first to define something that the objects need,
/// or that an earlier library needs without naming it.
fn choose_needed<'i>(inputs: &'i [SharedInput], symbols: &Resolution) -> Vec<&'i Interface> {
    let mut unmet: FxHashSet<&str> =
        symbols.lacking().filter(|&(_, is_weak)| !is_weak).map(|(name, _)| name).collect();
    let mut chosen: Vec<&Interface> = Vec::new();
    for (place, SharedInput { interface: library, as_needed, .. }) in inputs.iter().enumerate() {
        let is_open = |name: &String| {
            symbols.definition(name).is_none() && chosen.iter().all(|other| !other.exports.contains_key(name))
        };
        let serves = |user: &&Interface| {
            let mut needs = user.imports.iter().filter(|import| !import.is_weak).map(|import| &import.name);
            needs.any(|name| library.exports.contains_key(name) && is_open(name))
        };
        let is_used = || {
            let is_named = chosen.iter().any(|user| user.needed.contains(&library.soname));
            symbols.needed_in_place.contains(&place)
                || library.exports.keys().any(|name| unmet.contains(&**name))
                || !is_named && chosen.iter().any(serves)
        };
        if !ALWAYS_PRELOADED.contains(&&*library.soname) && (!as_needed || is_used()) {
            unmet.retain(|name| !library.exports.contains_key(*name));
            chosen.push(library);
        }
    }
    chosen
}
