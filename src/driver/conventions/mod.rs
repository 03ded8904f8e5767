//! What sources expect of ELF, and clang drops or refuses for WebAssembly.
//!
//! A look at its [text](clues) tells whether a source may use any of it. Only such a source takes a
//! further stage, in which its IR is rewritten before the optimiser can draw conclusions from it.
//!
//! ```text
//! source → clang's front end → IR → rewrite → the usual compile, from that IR
//! ```

mod clues;
mod commons;
mod headers;
mod interposition;
mod ir;
mod protected;
mod startup;
mod symbol_versions;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use super::compile::{self, Compile};
use super::invocation::{Invocation, Source};
use super::language;
use crate::system::files;
use crate::system::process::Command;
use crate::toolchain::Toolchain;
use crate::wasm::custom;
use clues::Clues;
use ir::Module;
use protected::Probe;

/// The repair of exceptions goes by some of the front end's names.
const FRONT_END_FLAGS: [&str; 7] = [
    "-S",
    "-emit-llvm",
    "-Xclang",
    "-disable-llvm-passes",
    "-fno-discard-value-names",
    "-Wno-unsupported-visibility",
    "-Qunused-arguments",
];

/// The front end has given these warnings already.
const LATER_FLAGS: [&str; 3] =
    ["-Qunused-arguments", "-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument"];

/// The work for one source.
pub enum Job {
    Usual(Compile),
    Rewriting(Box<Rewriting>),
}

pub struct Rewriting {
    _scratch: TempDir,
    front_end: Compile,
    probe: Option<Probe>,
    written_ir: PathBuf,
    rewritten_ir: PathBuf,
    is_interposable: bool,
    onward: Compile,
    /// The same without LTO, for an object that the link must look into or edit.
    onward_to_code: Compile,
}

impl Job {
    /// Plans the source at `index`. `translate` gives the usual work for it, from any invocation.
    pub fn plan(
        toolchain: &Toolchain,
        invocation: &Invocation,
        index: usize,
        translate: impl Fn(&Invocation) -> Compile,
    ) -> Result<Self> {
        let source = &invocation.sources[index];
        if source.is_llvm_ir() || !language::makes_object_or_assembly(invocation, source) {
            return Ok(Self::Usual(translate(invocation)));
        }
        let is_cxx = invocation.is_cxx(source);
        let is_interposable = toolchain.profile().is_lind && interposition::is_asked_for(invocation);
        let clues = Clues::find(toolchain, invocation, source)?;
        let needs_rewriting = invocation.wants_common && !is_cxx
            || invocation.has_flag(|flag| flag == b"-fvisibility=protected")
            || clues.has_elf_attribute()
            || clues.has_protected()
            || clues.has_symbol_versions()
            || is_interposable && (is_cxx || clues.has_public_inline());
        if needs_rewriting {
            let rewriting =
                Rewriting::plan(toolchain, invocation, index, &clues, is_interposable, translate)?;
            return Ok(Self::Rewriting(Box::new(rewriting)));
        }
        if is_interposable {
            return Ok(Self::Usual(translate(&invocation.with_flags([interposition::FLAG]))));
        }
        Ok(Self::Usual(translate(invocation)))
    }

    pub fn commands(&self) -> Vec<Command> {
        match self {
            Self::Usual(compile) => compile.commands(),
            Self::Rewriting(job) => [job.front_end.commands(), job.onward.commands()].concat(),
        }
    }

    pub fn run(&self) -> Result<()> {
        match self {
            Self::Usual(compile) => compile.run(),
            Self::Rewriting(job) => job.run(),
        }
    }
}

impl Rewriting {
    fn plan(
        toolchain: &Toolchain,
        invocation: &Invocation,
        index: usize,
        clues: &Clues,
        is_interposable: bool,
        translate: impl Fn(&Invocation) -> Compile,
    ) -> Result<Self> {
        let scratch = files::scratch()?;
        let source = &invocation.sources[index];
        let common = invocation.wants_common.then_some("-fcommon");
        let front = invocation.with_flags(FRONT_END_FLAGS.into_iter().chain(common));
        let (front_end, written_ir) = compile::for_link(toolchain, &front, index, scratch.path());
        let probe = clues.has_protected().then(|| Probe::plan(toolchain, &front, index, scratch.path()));

        // The object is named after this.
        let rewritten_ir =
            scratch.path().join(source.path.file_name().unwrap_or_default()).with_extension("ll");
        let onward = from_ir(invocation, index, &rewritten_ir);
        Ok(Self {
            front_end,
            probe,
            written_ir,
            rewritten_ir,
            is_interposable,
            onward_to_code: translate(&onward.with_flags(["-fno-lto"])),
            onward: translate(&onward),
            _scratch: scratch,
        })
    }

    fn run(&self) -> Result<()> {
        self.front_end.run()?;
        let mut module = Module::read(&self.written_ir)?;
        let mut protected = protected::stated_in(&module);
        if let Some(probe) = &self.probe {
            protected.extend(probe.run(&module)?);
        }
        let commons = commons::weaken(&mut module);
        startup::lower(&mut module);
        symbol_versions::lower(&mut module);
        if self.is_interposable {
            interposition::shield_functions(&mut module, &protected);
        }
        module.list_symbols(custom::COMMON_SYMBOLS, &commons);
        module.list_symbols(custom::PROTECTED_SYMBOLS, &protected);
        module.write(&self.rewritten_ir)?;

        let has_sections =
            module.variables().any(|variable| variable.section().is_some_and(|name| name != "llvm.metadata"));
        let is_for_link_to_see = has_sections || !commons.is_empty() || !protected.is_empty();
        if is_for_link_to_see { &self.onward_to_code } else { &self.onward }.run()
    }
}

/// The invocation with `ir_file` in place of the source at `index`.
fn from_ir(invocation: &Invocation, index: usize, ir_file: &Path) -> Invocation {
    let mut onward = invocation.clone();
    // Of the flags for further files, those that begin with -f report on the optimiser.
    let is_onward = |flag: &OsString| {
        invocation.generator_flags.contains(flag) || flag.as_encoded_bytes().starts_with(b"-f")
    };
    onward.compile_flags.retain(is_onward);
    let source = &mut onward.sources[index];
    *source = Source {
        path: ir_file.to_owned(),
        language: Some("ir".into()),
        link_position: source.link_position,
        original: Some(Box::new(source.clone())),
    };
    onward.with_flags(LATER_FLAGS)
}
