//! Works out what the post-link passes must do to wasm-ld's output.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::Kind;
use super::cxx::{CxxLinkage, TagLinkage};
use super::plan::Plan;
use crate::driver::flags::linker::Symbolic;
use crate::passes::entry::MAIN_SYMBOLS;
use crate::toolchain::libraries::{Import, Interface, ORIGIN, SONAME_END};
use crate::toolchain::{SetjmpMode, cache, cxx};
use crate::wasm::{ExternalKind, Module};
use crate::{Casts, Exceptions, Options, Report, SymbolFacts, lind};

impl Plan<'_> {
    pub fn pass_options(&self, linked: &[u8], report: &mut Report) -> Result<Options> {
        let (toolchain, invocation) = (self.toolchain, self.invocation);
        let mut link = crate::Link { hidden: self.temporary_exports(), ..crate::Link::default() };
        let mut shadowed = HashSet::new();
        if self.link.kind.is_dynamic() {
            let module = Module::parse(linked)?;
            let mut interface = Interface::of(&module, &self.link.linked())?;
            // So far, only the program's own symbols can have these names.
            for export in module.exports.iter().filter(|export| export.kind != ExternalKind::Memory) {
                if lind::CONTESTED_NAMES.contains(&&*export.name) {
                    let ty = export.function().map(|function| module.function_type(function).clone());
                    interface.exports.insert(export.name.to_string(), ty);
                    shadowed.insert(export.name.to_string());
                }
            }
            self.describe_dynamic(&module, &mut interface, &mut link, report)?;
            let is_public = |name: &str| interface.exports.contains_key(name) && !link.hidden.contains(name);
            self.check_undefined(&interface, is_public)?;
            // The host may have any of the libraries before this module, and refuses a name that it knows.
            shadowed.extend(
                interface.exports.into_keys().filter(|name| self.libraries.provider_of(name).is_some()),
            );
        }
        link.name = self.module_name(linked, &link);

        let (own, for_lind) = (&invocation.own, toolchain.profile().is_lind);
        let common = Options {
            for_lind,
            shadowed,
            link: Some(link),
            strip: self.link.request.strip,
            verify: own.verify,
            dump: own.dump.clone(),
            ..Options::default()
        };
        if own.raw {
            return Ok(common);
        }
        Ok(Options {
            exceptions: Exceptions::Translate,
            native_setjmp: true,
            signal_checks: for_lind || own.signal_checks,
            asyncify: for_lind || own.asyncify || toolchain.setjmp == SetjmpMode::Asyncify,
            faster_operators: for_lind,
            optimise: true,
            casts: self.choose_casts(if own.fpcast_emu { Some(Casts::Uniform) } else { own.casts })?,
            exclude: own.exclude.clone(),
            ..common
        })
    }

    /// Lind keeps per-module state by name, and two libraries may well share a file name.
    fn module_name(&self, linked: &[u8], link: &crate::Link) -> String {
        let name = self.link.request.soname.as_deref().or(self.link.output.file_name());
        let name = name.unwrap_or_default().to_string_lossy();
        if self.link.kind != Kind::Shared {
            return name.into_owned();
        }
        let sorted = |names| std::collections::BTreeSet::from_iter(names);
        let bindings = (&link.needed, &link.run_paths, sorted(&link.hidden), sorted(&link.symbolic));
        format!("{name}{SONAME_END}{}", cache::key(&(crate::wasm::hash_without_customs(linked), bindings)))
    }

    /// What wasm-ld exports only for the passes to find.
    fn temporary_exports(&self) -> HashSet<String> {
        let required = self.link.request.required_symbols();
        let is_exported_anyway = |name: &String| {
            let is_own = self
                .symbols
                .definition(name)
                .is_some_and(|entry| entry.is_exported || !entry.is_hidden && self.exports_visible());
            let is_entry = MAIN_SYMBOLS.contains(&&**name) || name == lind::GRATE_ENTRY;
            is_own || is_entry || required.contains(name) || self.wanted_by_libraries.contains(name)
        };
        let mut names: HashSet<String> =
            self.kept_callees.names.iter().filter(|name| !is_exported_anyway(name)).cloned().collect();
        names.insert(lind::LONGJMP_TAG.into());
        if self.tag != TagLinkage::Exported {
            names.insert(lind::CPP_TAG.into());
        }
        names
    }

    /// Adds the thread-local variables and the weakness that wasm-ld does not show to `interface`.
    fn describe_dynamic(
        &self,
        module: &Module,
        interface: &mut Interface,
        link: &mut crate::Link,
        report: &mut Report,
    ) -> Result<()> {
        link.import_types = self.mismatched_imports(interface, &mut report.warnings);
        link.variadic_imports =
            link.import_types.keys().filter(|name| self.is_variadic(name)).cloned().collect();
        link.imports_cpp_tag = self.tag == TagLinkage::Imported;
        link.hidden.extend(interface.exports.keys().filter(|name| self.hides(name)).cloned());
        let exports = interface.exports.iter();
        link.symbolic = exports
            .filter(|(name, ty)| self.is_symbolic(name, ty.is_some()))
            .map(|(name, _)| name.clone())
            .collect();
        let protected = self
            .symbols
            .entries()
            .filter(|entry| entry.is_protected && interface.exports.contains_key(&entry.name));
        link.symbolic.extend(protected.map(|entry| entry.name.clone()));
        self.list_needed(link);

        let is_bound = |name: &str| link.hidden.contains(name) || link.symbolic.contains(name);
        let mut facts = SymbolFacts {
            weak: self
                .symbols
                .lacking()
                .filter(|&(_, is_weak)| is_weak)
                .map(|(name, _)| name.to_owned())
                .collect(),
            thread_local_uses: self.thread_locals.uses(module, is_bound)?,
            stack_size: self.stack_size()?,
            is_symbolic: self.link.kind == Kind::Shared
                && matches!(self.link.request.symbolic, Symbolic::All),
            ..SymbolFacts::default()
        };
        let used: HashSet<&String> = facts.thread_local_uses.values().map(|(name, _)| name).collect();
        for name in self.thread_locals.imported.iter().filter(|name| used.contains(name)) {
            interface.imports.push(Import { name: name.clone(), called_as: None, is_weak: false });
        }
        for import in &mut interface.imports {
            import.is_weak |= facts.weak.contains(&import.name);
            if import.is_weak {
                facts.weak.insert(import.name.clone());
            }
            let provider = self.expected_provider(&import.name);
            if provider.zip(self.libraries.libc.as_ref()).is_some_and(|(one, libc)| std::ptr::eq(one, libc)) {
                facts.in_libc.insert(import.name.clone());
            }
        }
        for entry in interface.exports.keys().filter_map(|name| self.symbols.definition(name)) {
            if entry.has_private_alias && !is_bound(&entry.name) {
                facts.aliased.insert(entry.name.clone());
            }
            if entry.is_unique() {
                facts.unique.insert(entry.name.clone());
            }
            if !entry.is_function {
                facts.sizes.insert(entry.name.clone(), entry.size);
            }
        }
        link.facts = facts;
        Ok(())
    }

    fn hides(&self, name: &str) -> bool {
        let is_local = || self.symbols.definition(name).is_some() && self.filter.makes_local(name);
        if [lind::START, lind::GRATE_ENTRY, lind::CPP_TAG].contains(&name)
            || self.wanted_by_libraries.contains(name) && !is_local()
        {
            return false;
        }
        // To export the whole C++ runtime, wasm-ld is told to export everything.
        if self.cxx == CxxLinkage::Exported && !MAIN_SYMBOLS.contains(&name) {
            let Some(entry) = self.symbols.definition(name) else { return false };
            let is_asked_for =
                entry.is_exported || self.link.request.required_symbols().contains(&entry.name);
            if !self.exports_visible() && !is_asked_for {
                return true;
            }
        }
        !MAIN_SYMBOLS.contains(&name) && self.filter.hides(name)
    }

    /// Whether a library's own references mean its own definition, whoever else has one.
    fn is_symbolic(&self, name: &str, is_function: bool) -> bool {
        let by_flag = match self.link.request.symbolic {
            // GNU ld leaves these to the loader, which looks in such a library first.
            _ if self.symbols.definition(name).is_some_and(|own| own.is_unique() || own.is_thread_local) => {
                false
            }
            Symbolic::None => false,
            Symbolic::Functions => is_function,
            Symbolic::All => true,
        };
        self.link.kind == Kind::Shared && self.filter.is_listed(name).map_or(by_flag, |is_listed| !is_listed)
    }

    fn stack_size(&self) -> Result<u32> {
        let Some(text) = self.link.request.stack_size.as_ref().map(|size| size.to_string_lossy()) else {
            return Ok(0);
        };
        let size =
            text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u32::from_str_radix(digits, 16));
        size.with_context(|| format!("invalid stack size {text}"))
    }

    fn list_needed(&self, link: &mut crate::Link) {
        let run_paths = self.link.request.run_paths.iter();
        link.run_paths = run_paths.map(|path| path.to_string_lossy().into_owned()).collect();
        for library in &self.libraries.direct {
            link.needed.push(library.soname.clone());
            // So a program runs in its build folder with no further flag. A package must not lead there.
            if library.soname != cxx::SONAME
                && self.toolchain.settings.package_root.is_none()
                && let Some(run_path) = self.run_path_to(&library.path)
                && !link.run_paths.contains(&run_path)
            {
                link.run_paths.push(run_path);
            }
        }
    }

    /// A library's folder, relative to the output so that the build folder does not show.
    fn run_path_to(&self, library: &Path) -> Option<String> {
        let folder = |file: &Path| std::path::absolute(file).ok()?.parent()?.canonicalize().ok();
        let relative = pathdiff::diff_paths(folder(library)?, folder(&self.link.output)?)?;
        Some(format!("{ORIGIN}/{}", relative.to_str()?))
    }

    /// All modules of a process must have the same function-pointer ABI, and libc.so sets it.
    fn choose_casts(&self, wanted: Option<Casts>) -> Result<Casts> {
        let libc_is_uniform = self.libraries.libc.as_ref().is_some_and(|libc| libc.has_uniform_abi);
        let casts = wanted.unwrap_or(if libc_is_uniform { Casts::Uniform } else { Casts::Adapt });
        let name = |uniform| {
            if uniform {
                "Lind's uniform function-pointer ABI (--fpcast-emu)"
            } else {
                "the plain function-pointer ABI"
            }
        };
        // A library that is not finished yet has neither.
        match self
            .libraries
            .providers()
            .find(|library| library.has_asyncify && library.has_uniform_abi != (casts == Casts::Uniform))
        {
            Some(other) => bail!(
                "{} was built for {}, but this link is for {}",
                other.path.display(),
                name(other.has_uniform_abi),
                name(!other.has_uniform_abi)
            ),
            None => Ok(casts),
        }
    }
}
