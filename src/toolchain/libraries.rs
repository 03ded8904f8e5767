//! What a linked module offers and needs, and finding the shared libraries that it needs.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::description::{Description, Reference, module_flag, symbol_flag};
use crate::lind;
use crate::system::files;
use crate::wasm::{Data, ExternalKind, FuncType, GlobalSource, ImportName, Module, custom};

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
    /// Whether it is still to be linked.
    pub is_object: bool,
    pub is_dynamic: bool,
    pub is_program: bool,
    /// Whether our loader binds it. Otherwise the host does, which loads no library by itself.
    pub is_described: bool,
    pub opens_libraries: bool,
    /// Whether it is a program that can do with the core of libc.so.
    pub needs_only_core: bool,
    /// Whether it imports or exports the tag of C++ exceptions.
    pub shares_cpp_tag: bool,
    pub has_asyncify: bool,
    pub has_uniform_abi: bool,
    pub needed: Vec<String>,
    pub run_paths: Vec<String>,
    /// The symbols that the loader publishes, each function with its type.
    pub exports: HashMap<String, Option<FuncType>>,
    /// Those of them that its sources define.
    pub symbols: Vec<String>,
    /// Those of them that the host is given under another name.
    pub shadows: HashSet<String>,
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

    /// Also takes the output of `lind-boot --precompile`, of which only a description tells anything.
    pub fn read_runnable(path: &Path) -> Result<Option<Self>> {
        let contents = files::read(path)?;
        if !(*contents).as_ref().starts_with(b"\x7fELF") {
            return Self::read(path).map(Some);
        }
        let Some(description) = Description::find((*contents).as_ref()) else { return Ok(None) };
        let mut interface = Self {
            path: path.to_owned(),
            soname: soname(Some(&description.name), path),
            is_for_lind: true,
            is_dynamic: true,
            has_asyncify: true,
            ..Self::default()
        };
        interface.add_description(description);
        Ok(Some(interface))
    }

    /// A library that is to be loaded, of which nothing may be known but its name.
    pub fn read_library(path: &Path) -> Result<Self> {
        let opaque = || Self { path: path.to_owned(), soname: soname(None, path), ..Self::default() };
        Ok(Self::read_runnable(path)?.unwrap_or_else(opaque))
    }

    /// It has the true names of symbols, where the host's are shadowed, and the imports that the host is not shown.
    fn add_description(&mut self, description: Description) {
        let mut exports = HashMap::new();
        for (name, ty) in self.exports.drain() {
            let plain = name.strip_suffix(&description.name).and_then(|name| name.strip_suffix('@'));
            self.shadows.extend(plain.map(String::from));
            exports.insert(plain.unwrap_or(&name).to_owned(), ty);
        }
        // Machine code can be given no other names.
        for symbol in &description.symbols {
            if !exports.contains_key(&symbol.name) {
                exports.insert(symbol.name.clone(), None);
                self.shadows.insert(symbol.name.clone());
            }
        }
        if description.has(module_flag::SHARES_TAG) && !description.has(module_flag::NEEDS_TAG) {
            exports.insert(lind::CPP_TAG.into(), None);
        }
        let foreign =
            description.references.iter().filter(|reference| !exports.contains_key(&reference.name));
        let import = |reference: &Reference| Import {
            name: reference.name.clone(),
            called_as: None,
            is_weak: reference.flags & symbol_flag::WEAK != 0,
        };
        self.imports = foreign.map(import).collect();
        self.exports = exports;
        self.symbols = description.symbols.iter().map(|symbol| symbol.name.clone()).collect();
        self.is_described = true;
        self.needs_only_core = description.has(module_flag::NEEDS_ONLY_CORE);
        self.is_program = description.has(module_flag::IS_PROGRAM);
        self.opens_libraries = description.has(module_flag::OPENS_LIBRARIES);
        self.shares_cpp_tag = description.has(module_flag::SHARES_TAG);
        self.has_uniform_abi |= description.has(module_flag::HAS_UNIFORM_ABI);
        (self.needed, self.run_paths) = (description.needed, description.run_paths);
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
        imports.extend(module.globals.iter().filter_map(|global| match global.source {
            GlobalSource::Import(name) if name.module.starts_with("GOT.") => Some(import(name, None)),
            _ => None,
        }));
        imports.retain(|import| !lind::is_loader_symbol(&import.name));

        let is_shared =
            |tag| module.tags[tag].import.is_some() || module.exports.iter().any(|e| e.tag() == Some(tag));
        let mut interface = Self {
            path: path.to_owned(),
            soname: soname(module.name.as_deref(), path),
            is_described: false,
            needs_only_core: false,
            shadows: HashSet::new(),
            opens_libraries: imports.iter().any(|import| import.name == "dlopen"),
            shares_cpp_tag: module.find_tag(lind::CPP_TAG).is_some_and(is_shared),
            is_for_lind,
            is_object: module.custom(custom::LINKING).is_some(),
            is_dynamic: module.is_dynamic(),
            is_program: !module.is_dynamic(),
            symbols: Vec::new(),
            has_asyncify: module.export(lind::START_UNWIND, ExternalKind::Func).is_some(),
            has_uniform_abi: module.exports.iter().any(|export| export.name.starts_with(lind::FPCAST_PREFIX)),
            needed: dylink.needed,
            run_paths: dylink.run_paths,
            exports: exports.collect(),
            imports,
        };
        let description = module.data.iter().rev().find_map(|segment| match segment {
            Data::Input(segment) => Description::decode(segment.data),
            Data::Generated(..) => None,
        });
        if let Some(description) = description.filter(|_| module.is_dynamic()) {
            interface.add_description(description);
        }
        Ok(interface)
    }

    pub fn origin(&self) -> PathBuf {
        let real = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        real.parent().unwrap_or(&real).to_owned()
    }

    /// The run paths on this machine.
    pub fn run_folders(&self) -> Vec<PathBuf> {
        let expand = |path: &String| match path.strip_prefix(ORIGIN).or(path.strip_prefix("${ORIGIN}")) {
            Some(below) => self.origin().join(below.trim_start_matches('/')),
            None => path.into(),
        };
        self.run_paths.iter().map(expand).collect()
    }
}

fn soname(module_name: Option<&str>, path: &Path) -> String {
    match module_name.and_then(|name| name.rsplit_once(SONAME_END)) {
        Some((soname, _)) => soname.to_owned(),
        None => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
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
                .chain(module.run_folders())
                .chain(search.last.iter().cloned())
                .chain([module.origin(), module.origin().with_file_name("lib")]);
            // As on Linux, a file for another machine is passed over: LD_LIBRARY_PATH may hold both.
            match dirs.map(|dir| dir.join(soname)).find(|path| is_module(path)) {
                Some(path) => {
                    self.add(Interface { soname: soname.clone(), ..Interface::read_library(&path)? }, search)?
                }
                None => self.missing.push((soname.clone(), module.path.clone())),
            }
        }
        Ok(())
    }
}

/// The shared libraries for Lind in a folder.
pub fn libraries_in(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let named_so = entries.filter(|entry| entry.file_name().to_string_lossy().contains(".so"));
    named_so.map(|entry| entry.path()).filter(|path| is_module(path))
}

/// Machine code is an ELF file with wasmtime's own number for the system.
pub const PRECOMPILED_MAGIC: &[u8] = b"\x7fELF\x02\x01\x01\xc8";
pub const MODULE_MAGIC: &[u8] = b"\0asm\x01\0\0\0";

fn is_module(path: &Path) -> bool {
    let is_either = |bytes: &[u8]| bytes.starts_with(MODULE_MAGIC) || bytes.starts_with(PRECOMPILED_MAGIC);
    path.is_file() && files::read(path).is_ok_and(|contents| is_either((*contents).as_ref()))
}
