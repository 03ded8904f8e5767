//! What a linked module offers and needs, and finding the shared libraries that it needs.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::lind;
use crate::system::files;
use crate::wasm::{ExternalKind, FuncType, GlobalSource, ImportName, Module};

/// The libraries that Lind preloads for every dynamic program.
pub const ALWAYS_PRELOADED: [&str; 2] = ["libc.so", "libm.so"];

/// Stands for the module's own folder in a run path.
pub const ORIGIN: &str = "$ORIGIN";

/// Separates a library's soname from the hash that makes its module name unique.
pub const SONAME_END: char = '#';

/// A module as the loader sees it.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub path: PathBuf,
    pub soname: String,
    /// Whether it is for Lind rather than for WASI.
    pub is_for_lind: bool,
    pub has_asyncify: bool,
    pub has_uniform_abi: bool,
    pub needed: Vec<String>,
    pub run_paths: Vec<String>,
    /// The symbols that the loader publishes, each function with its type.
    pub exports: HashMap<String, Option<FuncType>>,
    pub imports: Vec<Import>,
}

/// A symbol that another module must define.
#[derive(Clone, Debug)]
pub struct Import {
    pub name: String,
    /// The type, if the function is called rather than pointed to.
    pub called_as: Option<FuncType>,
    pub is_weak: bool,
}

impl Interface {
    pub fn read(path: &Path) -> Result<Self> {
        let contents = files::read(path)?;
        let interface = Module::parse((*contents).as_ref()).and_then(|module| Self::of(&module, path));
        interface.with_context(|| path.display().to_string())
    }

    /// `None` for the output of `lind-boot --precompile`, which is machine code.
    pub fn read_unless_precompiled(path: &Path) -> Result<Option<Self>> {
        let is_precompiled = (*files::read(path)?).as_ref().starts_with(b"\x7fELF");
        (!is_precompiled).then(|| Self::read(path)).transpose()
    }

    pub fn of(module: &Module, path: &Path) -> Result<Self, crate::Error> {
        let dylink = module.dylink()?.unwrap_or_default();
        let published = module.exports.iter().filter(|export| !lind::is_private_export(&export.name));
        let exports = published.filter(|export| export.name != lind::SIGNAL_CALLBACK).map(|export| {
            let ty = export.function().map(|function| module.function_type(function).clone());
            (export.name.to_string(), ty)
        });

        let weak: HashSet<&str> = dylink.weak_imports.iter().map(String::as_str).collect();
        let import = |name: ImportName, called_as| Import {
            name: name.field.into(),
            called_as,
            is_weak: weak.contains(name.field),
        };
        let mut imports = Vec::new();
        let mut is_for_lind = module.is_dynamic();
        for function in module.function_indices() {
            let Some(name) = module.function_import(function) else { continue };
            is_for_lind |= name == lind::MAKE_SYSCALL;
            imports.extend(
                (name.module == "env").then(|| import(name, Some(module.function_type(function).clone()))),
            );
        }
        imports.extend(module.tags.iter().filter_map(|tag| Some(import(tag.import?, None))));
        imports.extend(module.globals.iter().filter_map(|global| match global.source {
            GlobalSource::Import(name) if name.module.starts_with("GOT.") => Some(import(name, None)),
            _ => None,
        }));
        imports.retain(|import| !lind::is_loader_symbol(&import.name));

        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let soname = module
            .name
            .as_deref()
            .and_then(|name| name.rsplit_once(SONAME_END))
            .map_or(&*file_name, |name| name.0);
        Ok(Self {
            path: path.to_owned(),
            soname: soname.to_owned(),
            is_for_lind,
            has_asyncify: module.export(lind::START_UNWIND, ExternalKind::Func).is_some(),
            has_uniform_abi: module.exports.iter().any(|export| export.name.starts_with(lind::FPCAST_PREFIX)),
            needed: dylink.needed,
            run_paths: dylink.run_paths,
            exports: exports.collect(),
            imports,
        })
    }

    pub fn imports_symbol(&self, name: &str) -> bool {
        self.imports.iter().any(|import| import.name == name)
    }

    /// The folders where this module expects its libraries.
    fn own_search_path(&self) -> impl Iterator<Item = PathBuf> {
        let real = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let origin = real.parent().unwrap_or(&real).to_owned();
        let beside = [origin.clone(), origin.with_file_name("lib")];
        let expand = move |path: &String| match path.strip_prefix(ORIGIN) {
            Some(rest) => origin.join(rest.trim_start_matches('/')),
            None => path.into(),
        };
        self.run_paths.iter().map(expand).chain(beside)
    }
}

/// Libraries in an order in which they can be loaded: each after those that it needs.
#[derive(Default)]
pub struct LoadOrder {
    pub libraries: Vec<Interface>,
    /// The sonames that were not found, each with the file that needs it.
    pub missing: Vec<(String, PathBuf)>,
    seen: HashSet<String>,
}

/// Folders to search before and after those that a module names itself.
#[derive(Default)]
pub struct SearchPath {
    pub first: Vec<PathBuf>,
    pub last: Vec<PathBuf>,
}

impl LoadOrder {
    pub fn add(&mut self, library: Interface, search: &SearchPath) -> Result<()> {
        if self.seen.insert(library.soname.clone()) {
            self.add_needed_by(&library, search)?;
            self.libraries.push(library);
        }
        Ok(())
    }

    pub fn add_needed_by(&mut self, module: &Interface, search: &SearchPath) -> Result<()> {
        for soname in module.needed.iter().filter(|soname| !ALWAYS_PRELOADED.contains(&soname.as_str())) {
            if self.seen.contains(soname) {
                continue;
            }
            let dirs = search
                .first
                .iter()
                .cloned()
                .chain(module.own_search_path())
                .chain(search.last.iter().cloned());
            // As on Linux, a file for another machine is passed over: LD_LIBRARY_PATH may hold both.
            match dirs.map(|dir| dir.join(soname)).find(|path| is_wasm(path)) {
                Some(path) => {
                    self.add(Interface { soname: soname.clone(), ..Interface::read(&path)? }, search)?
                }
                None => self.missing.push((soname.clone(), module.path.clone())),
            }
        }
        Ok(())
    }
}

fn is_wasm(path: &Path) -> bool {
    files::read(path).is_ok_and(|contents| wasmparser::Parser::is_core_wasm((*contents).as_ref()))
}
