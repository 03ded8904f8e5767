//! A link: a [`Plan`] from the inputs' symbol tables, wasm-ld, the checks that it cannot make, and
//! the post-link passes.

mod bitcode;
mod command;
mod commons;
mod cxx;
mod export_filter;
mod finishing;
mod inputs;
mod kept_callees;
mod libraries;
pub(super) mod linker_script;
mod modes;
mod operands;
mod plan;
mod request;
mod resolution;
mod retention;
mod symbol_table;
mod symbols;
mod thread_locals;
mod uncalled;
pub(super) mod version_script;
mod visibility;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

pub use request::{Input, Position, Request};

use super::invocation::Invocation;
use crate::Report;
use crate::system::files;
use crate::system::process::Command;
use crate::system::threads::Threads;
use crate::toolchain::Toolchain;
use inputs::Inputs;
use plan::Plan;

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

/// A link as it is asked for. Its objects may have yet to be compiled.
pub struct Link {
    pub output: PathBuf,
    kind: Kind,
    request: Request,
    inputs: Inputs,
    /// A folder for intermediate files.
    scratch: PathBuf,
}

impl Link {
    pub fn new(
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
        let prefers_static = kind == Kind::Dynamic && invocation.own.prefer_static && !invocation.own.dynamic;
        let inputs = Inputs::resolve(toolchain, &request, kind, prefers_static)?;
        if prefers_static && inputs.shared.is_empty() {
            kind = Kind::Static;
        }
        let output = request.output.clone().or_else(|| invocation.output.clone()).unwrap_or("a.out".into());
        Ok(Self { output, kind, request, inputs, scratch: scratch.to_owned() })
    }

    /// The wasm-ld command, as far as the inputs that exist decide it.
    pub fn command(&self, toolchain: &Toolchain, invocation: &Invocation) -> Result<Command> {
        Plan::new(toolchain, invocation, self)?.command()
    }

    pub fn run(&self, toolchain: &Toolchain, invocation: &Invocation, report: &mut Report) -> Result<()> {
        if self.request.wants_version {
            println!("{}", super::queries::linker_version(toolchain)?);
        }
        report.warnings.extend(self.inputs.warnings.iter().cloned());
        let plan = Plan::new(toolchain, invocation, self)?;
        report.timings.end_phase("resolve symbols");
        let threads = Threads::claim();
        self.run_linker(&plan, &threads)?;
        report.timings.end_phase("wasm-ld");

        let contents = files::read(&self.linked())?;
        let linked = (*contents).as_ref();
        if self.kind == Kind::Relocatable {
            return files::write_whole(&self.output, files::PLAIN, |file| file.write_all(linked));
        }
        let options = plan.pass_options(linked, report)?;
        report.timings.end_phase("check symbols");
        let module = crate::process(linked, &options, threads.count, report)
            .with_context(|| self.output.display().to_string())?;
        files::write_whole(&self.output, files::EXECUTABLE, |file| module.write_to(file))?;
        report.timings.end_phase("write");
        Ok(())
    }

    /// Where wasm-ld writes.
    fn linked(&self) -> PathBuf {
        self.scratch.join("linked")
    }

    fn run_linker(&self, plan: &Plan, threads: &Threads) -> Result<()> {
        for (path, object) in &plan.operands.generated {
            std::fs::write(path, object).with_context(|| format!("cannot write {}", path.display()))?;
        }
        let mut command = plan.command()?;
        command.args.insert(0, format!("--threads={}", threads.count).into());
        if plan.invocation.verbose {
            std::io::stderr().write_all(&command.line())?;
        }
        let inputs: Vec<&Path> = plan.operands.list.iter().map(|(path, _)| path.as_path()).collect();
        let hazards = &plan.invocation.own.ignored_hazards;
        let output = super::lto::link(plan.toolchain, &command, &inputs, hazards, threads)?;
        // wasm-ld may crash on a damaged file, or fail without naming it.
        if !output.status.success() {
            for (path, _) in &self.inputs.files {
                if let Some(damage) = inputs::find_damage(path) {
                    bail!("{}: {damage}", path.display());
                }
            }
        }
        std::io::stdout().write_all(&output.stdout)?;
        std::io::stderr().write_all(&output.stderr)?;
        command.check(output.status)
    }
}
