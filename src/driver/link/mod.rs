//! A link: wasm-ld, the checks that it cannot make, and the post-link passes.

mod command;
mod diagnostics;
mod export_filter;
mod finishing;
mod inputs;
mod kept_callees;
pub(super) mod linker_script;
mod modes;
mod request;
mod symbols;
mod trace;
pub(super) mod version_script;

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

pub use request::{Input, Position, Request};

use super::CxxRuntime;
use super::invocation::Invocation;
use crate::Report;
use crate::system::files;
use crate::system::process::Command;
use crate::system::threads::Threads;
use crate::toolchain::libc::Libc;
use crate::toolchain::libraries::{ALWAYS_PRELOADED, Interface, LoadOrder, SearchPath};
use crate::toolchain::{Toolchain, cxx};
use export_filter::ExportFilter;
use inputs::Inputs;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Static,
    Dynamic,
    Shared,
    Relocatable,
}

impl Kind {
    fn is_dynamic(self) -> bool {
        matches!(self, Self::Dynamic | Self::Shared)
    }
}

/// Where a module gets the C++ runtime. A process must have only one, for exceptions to cross modules.
#[derive(Clone, Copy, Debug, PartialEq)]
enum CxxLinkage {
    None,
    /// The sysroot's own libc++.
    WithoutExceptions,
    /// The parts that it uses, for an executable that is the only C++ in its process.
    Static,
    /// All of it, exported, for an executable that may `dlopen` C++ libraries.
    Exported,
    /// libc++.so, for a library and for an executable that starts with one.
    Shared,
}

pub struct Link {
    pub command: Command,
    pub output: PathBuf,
    /// Where wasm-ld writes.
    linked: PathBuf,
    kind: Kind,
    /// Whether the user asked for a dynamic executable, which the sysroot's libc++ rules out.
    is_static_by_need: bool,
    request: Request,
    inputs: Inputs,
    filter: ExportFilter,
    /// `None` on WASI, and for a relocatable object.
    libc: Option<Libc>,
    /// libc.so, in a dynamic link; and then every other library that is loaded before the module.
    shared_libc: Option<Interface>,
    libraries: LoadOrder,
    cxx: CxxLinkage,
    cxx_runtime: Option<CxxRuntime>,
}

impl Link {
    pub fn plan(
        toolchain: &Toolchain,
        invocation: &Invocation,
        request: Request,
        scratch: &Path,
    ) -> Result<Self> {
        let is_lind = toolchain.profile().is_lind;
        let mut kind = match request {
            Request { is_relocatable: true, .. } => Kind::Relocatable,
            Request { is_shared: true, .. } if !is_lind => {
                bail!("shared libraries need a Lind sysroot; set LIND_WASM_ROOT")
            }
            Request { is_shared: true, .. } => Kind::Shared,
            _ if !is_lind || invocation.is_static && !invocation.own.dynamic => Kind::Static,
            _ => Kind::Dynamic,
        };
        modes::check_sysroot(toolchain)?;
        let inputs = Inputs::resolve(toolchain, &request, kind)?;
        // The link of libc++.so cannot use its own result.
        let cxx_runtime = CxxRuntime::find(toolchain).filter(|_| request.soname != Some(cxx::SONAME.into()));
        let may_be_static = kind == Kind::Dynamic && inputs.shared.is_empty() && !invocation.own.dynamic;
        // Lind's own libc++ is not position-independent.
        let is_static_by_need = may_be_static
            && cxx_runtime.is_none()
            && wants_cxx(invocation, &inputs, kind)
            && !request.exports.all;
        if is_static_by_need || may_be_static && invocation.own.prefer_static {
            kind = Kind::Static;
        }
        let mut link = Self {
            command: Command::default(),
            output: request.output.clone().or_else(|| invocation.output.clone()).unwrap_or("a.out".into()),
            linked: scratch.join("linked"),
            filter: ExportFilter::new(
                &request.exports,
                request.exports.all || kind == Kind::Shared,
                &inputs.files,
            )?,
            libc: (is_lind && kind != Kind::Relocatable).then(|| Libc::get(toolchain)).transpose()?,
            shared_libc: None,
            libraries: LoadOrder::default(),
            cxx: CxxLinkage::None,
            cxx_runtime,
            kind,
            is_static_by_need,
            request,
            inputs,
        };
        link.find_libraries(toolchain, invocation)?;
        link.command = link.build_command(toolchain, invocation)?;
        Ok(link)
    }

    fn find_libraries(&mut self, toolchain: &Toolchain, invocation: &Invocation) -> Result<()> {
        let Request { link_paths, run_paths, library_dirs, .. } = &self.request;
        let first = link_paths.iter().chain(run_paths).chain(library_dirs).cloned().collect();
        let search = SearchPath { first, last: toolchain.library_dirs() };
        if let Some(libc) = self.libc.as_ref().filter(|_| self.kind.is_dynamic()) {
            self.shared_libc = Some(Interface::read(&libc.shared_library())?);
        }
        self.inputs.shared.retain(|(library, _)| !ALWAYS_PRELOADED.contains(&&*library.soname));
        for (library, _) in &self.inputs.shared {
            self.libraries.add(library.clone(), &search)?;
        }
        if let Some(runtime) = &self.cxx_runtime
            && self.libraries.missing.iter().any(|(soname, _)| soname == cxx::SONAME)
        {
            self.libraries.add(Interface::read(&runtime.shared_library(toolchain)?)?, &search)?;
        }

        self.cxx = match &self.cxx_runtime {
            _ if !wants_cxx(invocation, &self.inputs, self.kind) => CxxLinkage::None,
            None => CxxLinkage::WithoutExceptions,
            Some(_) if self.must_share_runtime() => return self.use_shared_runtime(toolchain),
            Some(_) => CxxLinkage::Static,
        };
        Ok(())
    }

    fn must_share_runtime(&self) -> bool {
        self.kind == Kind::Shared
            || self.libraries.libraries.iter().any(|library| library.soname == cxx::SONAME)
    }

    fn use_shared_runtime(&mut self, toolchain: &Toolchain) -> Result<()> {
        let runtime = self.cxx_runtime.as_ref().context("the C++ runtime is not built")?;
        let library = Interface::read(&runtime.shared_library(toolchain)?)?;
        // It needs nothing but the C library.
        self.libraries.add(library.clone(), &SearchPath { first: Vec::new(), last: Vec::new() })?;
        self.inputs.shared.push((library, false));
        self.cxx = CxxLinkage::Shared;
        Ok(())
    }

    /// Shares the C++ runtime if the linked module turns out to meet exceptions of other modules.
    /// Returns whether it must be linked again.
    fn widen_cxx_linkage(&mut self, toolchain: &Toolchain) -> Result<bool> {
        if !self.kind.is_dynamic() || self.cxx_runtime.is_none() {
            return Ok(false);
        }
        let module = Interface::read(&self.linked)?;
        let opens_libraries = module.imports_symbol("dlopen");
        let has_cleanups = module.exports.contains_key(crate::lind::CPP_TAG);
        match self.cxx {
            CxxLinkage::Static if opens_libraries => self.cxx = CxxLinkage::Exported,
            // C with -fexceptions, which natively needs libgcc_s in the same way.
            CxxLinkage::None if has_cleanups && (opens_libraries || self.must_share_runtime()) => {
                self.use_shared_runtime(toolchain)?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn run(&mut self, toolchain: &Toolchain, invocation: &Invocation, report: &mut Report) -> Result<()> {
        if self.request.wants_version {
            println!("{}", super::queries::linker_version(toolchain)?);
        }
        report.warnings.append(&mut self.inputs.warnings);
        let threads = Threads::claim();
        let mut said = self.run_linker(toolchain, invocation, &threads)?;
        if said.status.success() && self.widen_cxx_linkage(toolchain)? {
            self.command = self.build_command(toolchain, invocation)?;
            said = self.run_linker(toolchain, invocation, &threads)?;
        }
        self.review(toolchain, &said)?;
        report.timings.end_phase("wasm-ld");

        if self.kind == Kind::Relocatable {
            let contents = files::read(&self.linked)?;
            return files::write_whole(&self.output, files::PLAIN, |file| {
                file.write_all((*contents).as_ref())
            });
        }
        let earlier_warnings = report.warnings.len();
        self.finish(toolchain, invocation, &threads, HashSet::new(), report)?;
        if !report.missing_callees.is_empty() {
            let hidden = kept_callees::keep(&mut self.command, &self.linked, &report.missing_callees)?;
            // What is kept may need a symbol that nobody defines. Then the first output stands.
            if self.run_linker(toolchain, invocation, &threads)?.status.success() {
                report.warnings.truncate(earlier_warnings);
                self.finish(toolchain, invocation, &threads, hidden, report)?;
            }
        }
        Ok(())
    }

    /// Runs the passes on wasm-ld's output, and writes the result.
    fn finish(
        &self,
        toolchain: &Toolchain,
        invocation: &Invocation,
        threads: &Threads,
        hidden: HashSet<String>,
        report: &mut Report,
    ) -> Result<()> {
        let contents = files::read(&self.linked)?;
        let linked = (*contents).as_ref();
        let mut options = self.pass_options(toolchain, invocation, linked, report)?;
        options.link.get_or_insert_default().hidden.extend(hidden);
        report.timings.end_phase("check symbols");
        let module = crate::process(linked, &options, threads.count, report)
            .with_context(|| self.output.display().to_string())?;
        files::write_whole(&self.output, files::EXECUTABLE, |file| module.write_to(file))?;
        report.timings.end_phase("write");
        Ok(())
    }

    fn run_linker(
        &self,
        toolchain: &Toolchain,
        invocation: &Invocation,
        threads: &Threads,
    ) -> Result<std::process::Output> {
        let mut command = self.command.clone();
        command.args.insert(0, format!("--threads={}", threads.count).into());
        if invocation.verbose {
            std::io::stderr().write_all(&command.line())?;
        }
        let inputs: Vec<&Path> = self.inputs.files.iter().map(|(path, _)| path.as_path()).collect();
        super::lto::link(toolchain, &command, &inputs, &invocation.own.ignored_hazards, threads)
    }
}

/// libtool links C++ libraries with -nostdlib, and counts on naming the runtime itself.
fn wants_cxx(invocation: &Invocation, inputs: &Inputs, kind: Kind) -> bool {
    inputs.names_cxx_runtime || invocation.is_cxx_driver && (!invocation.no_libraries || kind == Kind::Shared)
}
