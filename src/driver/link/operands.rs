//! The objects and archives as wasm-ld gets them: the user's own files, or copies where one is edited.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

use super::inputs::Inputs;
use super::resolution::{Resolution, Unit};
use crate::driver::input_file::MemberId;
use crate::system::process::Command;
use crate::toolchain::object::Object;

/// By file and member: the object in its edited form, or `None` to leave it out.
pub struct Edits<'r> {
    symbols: &'r Resolution,
    members: FxHashMap<(usize, MemberId), Option<Object<'static>>>,
}

impl<'r> Edits<'r> {
    pub fn new(symbols: &'r Resolution) -> Self {
        Self { symbols, members: symbols.passed_over.iter().map(|member| (member.clone(), None)).collect() }
    }

    /// The object that will be linked in place of `unit`, which must not be bitcode.
    pub fn of(&mut self, unit: &Unit) -> Result<&mut Object<'static>> {
        let edited = self.members.entry((unit.file, unit.member.clone())).or_default();
        if let Some(object) = edited {
            return Ok(object);
        }
        let members = self.symbols.files[unit.file].iter().flat_map(|file| file.members()).flatten();
        let member = members.into_iter().find(|member| member.id == unit.member);
        let bytes = member.with_context(|| format!("{} has changed", unit.label))?.bytes.into_owned();
        Ok(edited.insert(Object::parse(bytes).context(unit.label.clone())?))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Treatment {
    Plain,
    WholeArchive,
    /// An object that is linked only if it is needed, like an archive's member.
    Lazy,
}

#[derive(Default)]
pub struct Operands {
    pub list: Vec<(PathBuf, Treatment)>,
    /// The files among them that must be written first.
    pub generated: Vec<(PathBuf, Vec<u8>)>,
}

impl Operands {
    /// A file with an edit is replaced by copies of all its objects, in `scratch`.
    pub fn new(inputs: &Inputs, edits: &Edits, scratch: &Path) -> Result<Self> {
        let edited_files: Vec<usize> = edits.members.keys().map(|&(file, _)| file).collect();
        let mut operands = Self::default();
        for (index, (path, is_whole)) in inputs.files.iter().enumerate() {
            let Some(file) = edits.symbols.files[index].as_ref().filter(|_| edited_files.contains(&index))
            else {
                operands
                    .list
                    .push((path.clone(), if *is_whole { Treatment::WholeArchive } else { Treatment::Plain }));
                continue;
            };
            let treatment = if file.is_archive() && !is_whole { Treatment::Lazy } else { Treatment::Plain };
            for member in file.members()? {
                let copy = scratch.join(member.id.name_of_copy(operands.list.len()));
                match edits.members.get(&(index, member.id)) {
                    None => operands.add_generated(copy, member.bytes.into_owned(), treatment),
                    Some(Some(object)) => operands.add_generated(copy, object.to_bytes(), treatment),
                    Some(None) => {}
                }
            }
        }
        Ok(operands)
    }

    pub fn add_generated(&mut self, path: PathBuf, object: Vec<u8>, treatment: Treatment) {
        self.list.push((path.clone(), treatment));
        self.generated.push((path, object));
    }
}

pub fn add_operand(command: &mut Command, path: &Path, treatment: Treatment) {
    match treatment {
        Treatment::Plain => command.arg(path),
        Treatment::WholeArchive => command.arg("--whole-archive").arg(path).arg("--no-whole-archive"),
        Treatment::Lazy => command.arg("--start-lib").arg(path).arg("--end-lib"),
    };
}
