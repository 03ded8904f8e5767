//! Everything that is decided about a link. It follows from the inputs' symbol tables, before wasm-ld
//! runs, and does not change afterwards.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::cxx::{CxxLinkage, TagLinkage};
use super::export_filter::ExportFilter;
use super::kept_callees::KeptCallees;
use super::libraries::Libraries;
use super::operands::{Edits, Operands, Treatment};
use super::resolution::Resolution;
use super::thread_locals::ThreadLocals;
use super::{Kind, Link, commons, modes, retention, uncalled, visibility};
use crate::driver::CxxRuntime;
use crate::driver::invocation::Invocation;
use crate::passes::entry::MAIN_SYMBOLS;
use crate::toolchain::libc::Libc;
use crate::toolchain::libraries::{Import, Interface, SearchPath};
use crate::toolchain::{Toolchain, cxx, for_each_archive_symbol};

pub struct Plan<'p> {
    pub toolchain: &'p Toolchain,
    pub invocation: &'p Invocation,
    pub link: &'p Link,
    pub symbols: Resolution,
    pub operands: Operands,
    pub libraries: Libraries,
    /// The C library of a static link.
    pub libc_archives: Vec<PathBuf>,
    pub cxx: CxxLinkage,
    /// The parts of the C++ runtime that are linked in.
    pub cxx_archives: Vec<(PathBuf, Treatment)>,
    pub tag: TagLinkage,
    pub filter: ExportFilter,
    /// What an executable exports because a library defines or uses the same name.
    pub wanted_by_libraries: BTreeSet<String>,
    pub kept_callees: KeptCallees,
    pub thread_locals: ThreadLocals,
}

impl<'p> Plan<'p> {
    pub fn new(toolchain: &'p Toolchain, invocation: &'p Invocation, link: &'p Link) -> Result<Self> {
        let Link { request, inputs, kind, scratch, .. } = link;
        let kind = *kind;
        let mut roots = request.required_symbols();
        if matches!(kind, Kind::Static | Kind::Dynamic) && !invocation.no_start_files {
            roots.extend(MAIN_SYMBOLS.map(String::from));
        }
        let symbols = Resolution::of(inputs, &roots, kind.is_dynamic());
        if kind != Kind::Relocatable {
            modes::check_inputs(toolchain, &symbols)?;
        }

        let has_own_libc = toolchain.profile().is_lind && kind != Kind::Relocatable;
        let libc = has_own_libc.then(|| Libc::get(toolchain)).transpose()?;
        let mut libraries = match &libc {
            Some(libc) if kind.is_dynamic() => Libraries::find(toolchain, link, libc, &symbols)?,
            _ => Libraries::default(),
        };
        let libc_archives = match &libc {
            _ if kind != Kind::Static || invocation.no_libraries && !inputs.names_libc => Vec::new(),
            Some(libc) => vec![libc.archive()],
            None => ["libc.a", "libm.a"].map(|name| toolchain.sysroot.lib.join(name)).into(),
        };

        let cxx = CxxLinkage::choose(link, invocation, &symbols, &libraries);
        let cxx_archives = add_cxx_runtime(toolchain, cxx, &mut libraries)?;
        let tag = TagLinkage::choose(kind, &symbols, &libraries);
        let mut wanted_by_libraries = BTreeSet::new();
        if kind == Kind::Dynamic {
            wanted_by_libraries = find_wanted(&symbols, &libraries, &cxx_archives)?;
        }

        let mut edits = Edits::new(&symbols);
        commons::settle(&symbols, &libraries, &libc_archives, &mut edits)?;
        let mut kept_callees = KeptCallees::default();
        if kind != Kind::Relocatable {
            kept_callees = KeptCallees::find(&symbols, &libc_archives, &mut edits)?;
            retention::keep(&symbols, request.keeps_unused, &mut edits)?;
        }
        if kind.is_dynamic() {
            visibility::merge(&symbols, &mut edits)?;
        }
        let mut operands = Operands::new(inputs, &edits, scratch)?;
        let thread_locals = ThreadLocals::find(&symbols, kind);
        // A stand-in must not pass for a definition.
        wanted_by_libraries.retain(|name| !thread_locals.imported.contains(name));
        if let Some(object) = thread_locals.stand_ins() {
            operands.add_generated(scratch.join("thread-locals.o"), object, Treatment::Plain);
        }
        if thread_locals.need_relocations()
            && let Some(object) = uncalled::caller(&symbols, &libraries)?
        {
            operands.add_generated(scratch.join("uncalled.o"), object, Treatment::Plain);
        }

        Ok(Self {
            filter: ExportFilter::new(
                &request.exports,
                request.exports.all || kind == Kind::Shared,
                &inputs.files,
            )?,
            toolchain,
            invocation,
            link,
            symbols,
            operands,
            libraries,
            libc_archives,
            cxx,
            cxx_archives,
            tag,
            wanted_by_libraries,
            kept_callees,
            thread_locals,
        })
    }

    /// Whether the module gets our start-up code, and so is bound by our loader.
    pub fn is_described(&self) -> bool {
        self.link.kind == Kind::Shared || self.link.kind == Kind::Dynamic && !self.invocation.no_start_files
    }

    /// Whether the user wants every visible symbol exported, or some that a filter picks from those.
    pub fn exports_visible(&self) -> bool {
        match self.link.kind {
            Kind::Shared => true,
            Kind::Dynamic => self.link.request.exports.all || self.filter.needs_all_exported(),
            _ => false,
        }
    }
}

/// Adds libc++.so to `libraries` if the process has it, and returns the archives to link.
fn add_cxx_runtime(
    toolchain: &Toolchain,
    linkage: CxxLinkage,
    libraries: &mut Libraries,
) -> Result<Vec<(PathBuf, Treatment)>> {
    if linkage == CxxLinkage::None && !libraries.have_cxx_runtime() {
        return Ok(Vec::new());
    }
    let runtime = CxxRuntime::find(toolchain).context(cxx::NOT_BUILT)?;
    let shared = || Interface::read(&runtime.shared_library(toolchain)?);
    let mut archives = Vec::new();
    match linkage {
        CxxLinkage::None => return libraries.all.add(shared()?, &SearchPath::default()).map(|()| archives),
        CxxLinkage::Shared => libraries.add(shared()?, &SearchPath::default())?,
        CxxLinkage::Exported => archives.push((runtime.archive(toolchain)?, Treatment::WholeArchive)),
        CxxLinkage::Static => archives.push((runtime.archive(toolchain)?, Treatment::Plain)),
    }
    archives.push((runtime.unwinder(toolchain)?, Treatment::Plain));
    Ok(archives)
}

fn find_wanted(
    symbols: &Resolution,
    libraries: &Libraries,
    cxx_archives: &[(PathBuf, Treatment)],
) -> Result<BTreeSet<String>> {
    let is_visible = |name: &str| symbols.definition(name).map(|_| !symbols.is_hidden(name));
    let mut wanted = BTreeSet::new();
    for entry in symbols.definitions().filter(|entry| !symbols.is_hidden(&entry.name)) {
        if libraries
            .consulted()
            .chain(&libraries.libc)
            .any(|library| library.exports.contains_key(&entry.name))
        {
            wanted.insert(entry.name.clone());
        }
    }
    for library in libraries.consulted() {
        // Clang hides everything unless it is told otherwise, which Lind's own toolchain does not mind.
        let is_wanted = |import: &&Import| match is_visible(&import.name) {
            Some(is_visible) => is_visible || !library.is_described,
            // To export it, wasm-ld would take the member.
            None if import.is_weak && symbols.is_in_archive(&import.name) => false,
            None => libraries.provider_of(&import.name).is_none(),
        };
        wanted.extend(library.imports.iter().filter(is_wanted).map(|import| import.name.clone()));
    }
    // The runtime stands in for libc++.so, so what overrides a part of it is exported too.
    for (archive, _) in cxx_archives.iter().filter(|(_, treatment)| *treatment == Treatment::WholeArchive) {
        for_each_archive_symbol(archive, |name| {
            let name = String::from_utf8_lossy(name);
            if is_visible(&name) == Some(true) {
                wanted.insert(name.into_owned());
            }
        })?;
    }
    Ok(wanted)
}
