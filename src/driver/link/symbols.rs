//! Checks a dynamic module's imports against what its libraries really export.
//!
//! wasm-ld turns every undefined symbol into an import, which would fail only at run time. Without
//! this check, configure would find each function that it asks for.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail};

use super::Kind;
use super::plan::Plan;
use crate::lind;
use crate::passes::casts::direct::exports_variadic;
use crate::system::files;
use crate::toolchain::cxx;
use crate::toolchain::demangle;
use crate::toolchain::libraries::{Import, Interface};
use crate::wasm::FuncType;

impl Plan<'_> {
    /// `is_public` tells whether the finished module exports a symbol.
    pub fn check_undefined(&self, module: &Interface, is_public: impl Fn(&str) -> bool) -> Result<()> {
        let request = &self.link.request;
        let is_program = self.link.kind != Kind::Shared;
        let is_needed = |import: &&Import| !import.is_weak && import.name != lind::SIGNAL_CALLBACK;
        let mut faults = BTreeSet::new();

        if request.check_undefined.unwrap_or(is_program) {
            let output = self.link.output.display();
            let counts = |import: &&Import| {
                is_needed(import) || import.is_weak && self.libraries.insist_on(&import.name)
            };
            let lacking = module.imports.iter().filter(counts).map(|import| &import.name);
            for name in lacking.filter(|name| !module.exports.contains_key(*name)) {
                let mut named = self.libraries.direct.iter().chain(&self.libraries.libc);
                if named.any(|library| library.exports.contains_key(name)) {
                    continue;
                }
                let advice = self.libraries.provider_of(name).map(|library| {
                    format!("; {} has it, but is missing from the command line", library.path.display())
                });
                let (name, advice) = (demangle(name), advice.unwrap_or_default());
                faults.insert(format!("\n{output}: undefined reference to `{name}'{advice}"));
            }
        }

        // Other toolchains leave references in their libraries that nothing ever defines or calls.
        let is_checked =
            |library: &&Interface| request.check_libraries.unwrap_or(is_program && library.is_described);
        for library in self.libraries.all.libraries.iter().filter(is_checked) {
            for Import { name, .. } in library.imports.iter().filter(is_needed) {
                if !is_public(name) && self.libraries.provider_of(name).is_none() {
                    faults.insert(format!(
                        "\n{}: undefined reference to `{}'",
                        library.path.display(),
                        demangle(name)
                    ));
                }
            }
        }
        if !faults.is_empty() {
            bail!("undefined symbols:{}{}", String::from_iter(faults), self.list_missing_libraries());
        }
        Ok(())
    }

    fn list_missing_libraries(&self) -> String {
        let missing = self.libraries.all.missing.iter().filter(|(soname, _)| soname != cxx::SONAME);
        let line = |(soname, user): &(String, std::path::PathBuf)| {
            format!("\n{soname}, which {} needs, was not found; try -rpath or -rpath-link", user.display())
        };
        missing.map(line).collect()
    }

    /// The library to which the host binds an import, or that the loader is expected to find it in.
    /// A library imports from libc.so whatever that has, since it cannot know who will come first.
    pub fn expected_provider(&self, symbol: &str) -> Option<&Interface> {
        let libc =
            self.libraries.libc.as_ref().filter(|_| self.link.kind == Kind::Shared || !self.is_described());
        libc.filter(|libc| libc.exports.contains_key(symbol)).or_else(|| self.libraries.provider_of(symbol))
    }

    pub fn is_variadic(&self, symbol: &str) -> bool {
        let library = self.expected_provider(symbol).and_then(|library| files::read(&library.path).ok());
        library.is_some_and(|library| exports_variadic((*library).as_ref(), symbol))
    }

    /// The real types of the functions that the module declares wrongly, and a warning for each.
    pub fn mismatched_imports(
        &self,
        module: &Interface,
        warnings: &mut Vec<String>,
    ) -> HashMap<String, FuncType> {
        let mut real_types = HashMap::new();
        for import in module.imports.iter().filter(|import| !module.exports.contains_key(&import.name)) {
            let Some(library) = self.expected_provider(&import.name) else { continue };
            if let (Some(declared), Some(real)) = (&import.called_as, &library.exports[&import.name])
                && declared != real
            {
                let (name, soname) = (demangle(&import.name), &library.soname);
                warnings.push(format!(
                    "function signature mismatch: {name} is declared as {declared}, but is {real} in {soname}"
                ));
                real_types.insert(import.name.clone(), real.clone());
            }
        }
        real_types
    }
}
