//! Finds the symbols with protected visibility.
//!
//! The flag and the pragma show in the IR. The attribute does not: clang takes it for "default". So
//! the source goes through the front end once more, with "hidden" in its place. What is hidden only
//! then is protected, by clang's own rules for classes, namespaces and templates.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use memchr::memmem;

use super::ir::{Module, Symbols};
use crate::driver::compile;
use crate::driver::invocation::{Invocation, Source};
use crate::system::files;
use crate::system::process::Command;
use crate::toolchain::Toolchain;

const PROTECTED: &[u8] = b"\"protected\"";
/// As long as the other, so that it can overwrite it.
const HIDDEN: &[u8] = b"\"hidden\"   ";

pub fn stated_in(module: &Module) -> Symbols {
    with_visibility(module, "protected")
}

fn with_visibility(module: &Module, visibility: &str) -> Symbols {
    module.globals().filter(|global| global.is(visibility)).map(|global| global.symbol.to_owned()).collect()
}

pub struct Probe {
    /// `None` if the source is preprocessed already.
    preprocessor: Option<Command>,
    reads_standard_input: bool,
    preprocessed: PathBuf,
    variant: PathBuf,
    front_end: Command,
    variant_ir: PathBuf,
}

impl Probe {
    /// `front` is the invocation that takes the source at `index` through the front end.
    pub fn plan(toolchain: &Toolchain, front: &Invocation, index: usize, scratch: &Path) -> Self {
        let command_for = |invocation: &Invocation| {
            let (compile, output) = compile::for_link(toolchain, invocation, index, &scratch.join("probe"));
            (compile.commands().remove(0), output)
        };
        let source = &front.sources[index];
        let mut quiet = front.with_flags(["-w"]);
        quiet.compile_flags.retain(|flag| quiet.generator_flags.contains(flag));
        let (preprocessor, output) = command_for(&quiet.with_flags(["-E"]));

        let variant = scratch.join("probe/variant");
        let language = if front.is_cxx(source) { "c++-cpp-output" } else { "cpp-output" };
        quiet.sources[index] =
            Source { path: variant.clone(), language: Some(language.into()), ..source.clone() };
        let (front_end, variant_ir) = command_for(&quiet);
        Self {
            preprocessor: (!source.is_preprocessed()).then_some(preprocessor),
            reads_standard_input: source.is_standard_input(),
            preprocessed: if source.is_preprocessed() {
                front.working_directory.join(&source.path)
            } else {
                output
            },
            variant,
            front_end,
            variant_ir,
        }
    }

    /// Returns the symbols of `module` that have the attribute.
    pub fn run(&self, module: &Module) -> Result<Symbols> {
        files::create_dir(&self.variant.with_file_name(""))?;
        if self.reads_standard_input {
            files::rewind_standard_input()?;
        }
        if let Some(preprocessor) = &self.preprocessor {
            preprocessor.read()?;
        }
        let original = files::read(&self.preprocessed)?;
        let original = (*original).as_ref();
        let mut variant = original.to_vec();
        for position in memmem::find_iter(original, PROTECTED) {
            let before =
                original[..position].trim_ascii_end().strip_suffix(b"(").unwrap_or_default().trim_ascii_end();
            if before.ends_with(b"visibility") || before.ends_with(b"visibility__") {
                variant[position..][..HIDDEN.len()].copy_from_slice(HIDDEN);
            }
        }
        if variant == original {
            return Ok(Symbols::new());
        }
        files::write_bytes(&self.variant, &variant)?;
        self.front_end.read().context("cannot tell which symbols are protected")?;
        let hidden_there = with_visibility(&Module::read(&self.variant_ir)?, "hidden");
        Ok(&hidden_there - &with_visibility(module, "hidden"))
    }
}
