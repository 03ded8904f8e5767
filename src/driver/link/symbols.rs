//! Checks a dynamic module's imports against what its libraries really export.
//!
//! wasm-ld turns every undefined symbol into an import, and Lind turns every unknown import into a
//! trap. Without this check, configure would find each function that it asks for.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use anyhow::{Result, bail};

use super::version_script::demangle;
use super::{Kind, Link};
use crate::lind;
use crate::toolchain::libraries::{Import, Interface};
use crate::wasm::FuncType;

impl Link {
    /// In load order.
    pub(super) fn providers(&self) -> impl Iterator<Item = &Interface> {
        self.shared_libc.iter().chain(&self.libraries.libraries)
    }

    fn provider_of(&self, symbol: &str) -> Option<&Interface> {
        self.providers().find(|library| library.exports.contains_key(symbol))
    }

    /// The symbols that libraries leave to the executable.
    pub(super) fn wanted_by_libraries(&self) -> Vec<&str> {
        let imports = self.libraries.libraries.iter().flat_map(|library| &library.imports);
        let mut names: Vec<&str> =
            imports.map(|import| &*import.name).filter(|name| self.provider_of(name).is_none()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    pub(super) fn check_undefined(&self, module: &Interface) -> Result<()> {
        let is_missing = |import: &&Import| {
            let provided =
                module.exports.contains_key(&import.name) || self.provider_of(&import.name).is_some();
            !provided && !import.is_weak && import.name != lind::SIGNAL_CALLBACK
        };
        let own = self.request.check_undefined.unwrap_or(self.kind != Kind::Shared).then_some(module);
        let libraries = self.libraries.libraries.iter().filter(|_| self.request.check_libraries);
        let mut message = String::new();
        let mut reported = HashSet::new();
        for user in own.into_iter().chain(libraries) {
            for import in
                user.imports.iter().filter(is_missing).filter(|import| reported.insert(&import.name))
            {
                let name = demangle(&import.name);
                let file = if std::ptr::eq(user, module) { &self.output } else { &user.path };
                write!(message, "\n{}: undefined reference to `{name}'", file.display())?;
            }
        }
        if !message.is_empty() {
            bail!("undefined symbols:{message}");
        }
        Ok(())
    }

    /// The real types of the functions that the module declares wrongly, and a warning for each.
    pub(super) fn mismatched_imports(
        &self,
        module: &Interface,
        warnings: &mut Vec<String>,
    ) -> HashMap<String, FuncType> {
        let mut real_types = HashMap::new();
        for import in module.imports.iter().filter(|import| !module.exports.contains_key(&import.name)) {
            let Some(library) = self.provider_of(&import.name) else { continue };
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

    /// The module's exports that a library loaded before it has too.
    pub(super) fn shadowed_exports(&self, module: &Interface) -> HashSet<String> {
        module.exports.keys().filter(|name| self.provider_of(name).is_some()).cloned().collect()
    }
}
