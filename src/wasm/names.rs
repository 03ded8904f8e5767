//! The `name` section, whose indices follow the renumbering.

use std::borrow::Cow;

use wasm_encoder::{IndirectNameMap, NameMap, NameSection};
use wasmparser::{BinaryReader, CustomSectionReader, IndirectNaming, Naming};

use super::{FunctionId, Module, Numbering};
use crate::error::Result;

const MODULE: u8 = 0;
const FUNCTIONS: u8 = 1;
const LOCALS: u8 = 2;
const LABELS: u8 = 3;
const GLOBALS: u8 = 7;
const TAGS: u8 = 11;

impl<'a> Module<'a> {
    pub(super) fn read_names(&mut self, section: &CustomSectionReader<'a>) -> Result<()> {
        let mut subsections = BinaryReader::new(section.data(), section.data_offset());
        while !subsections.eof() {
            let id = subsections.read_u8()?;
            let mut reader = subsections.read_reader()?;
            match id {
                MODULE => self.name = Some(reader.read_unlimited_string()?.into()),
                FUNCTIONS => read_map(reader, &mut self.functions, |function| &mut function.name)?,
                GLOBALS => read_map(reader, &mut self.globals, |global| &mut global.name)?,
                TAGS => read_map(reader, &mut self.tags, |tag| &mut tag.name)?,
                LOCALS => {
                    for naming in wasmparser::IndirectNameMap::new(reader)? {
                        let IndirectNaming { index, names } = naming?;
                        if (index as usize) < self.functions.len() {
                            self.local_names.insert(FunctionId(index), names);
                        }
                    }
                }
                // Labels are counted in the order of their blocks, which the passes change.
                LABELS => {}
                _ => self.other_names.push((id, reader.read_bytes(reader.bytes_remaining())?)),
            }
        }
        Ok(())
    }

    /// Drops every name but the module's own.
    pub fn forget_names(&mut self) {
        self.functions.iter_mut().for_each(|function| function.name = None);
        self.local_names.clear();
        self.globals.iter_mut().for_each(|global| global.name = None);
        self.tags.iter_mut().for_each(|tag| tag.name = None);
        self.other_names.clear();
    }

    pub(super) fn write_names(&self, numbering: &Numbering) -> NameSection {
        let mut section = NameSection::new();
        if let Some(name) = &self.name {
            section.module(name);
        }
        let functions = &numbering.functions.order;
        if let Some(map) = write_map(functions, |index| &self.functions[index].name) {
            section.functions(&map);
        }
        if !self.local_names.is_empty() {
            section.locals(&self.write_local_names(functions));
        }
        let copy = |section: &mut NameSection, ids: std::ops::Range<u8>| {
            let others = self.other_names.iter().filter(|(id, _)| ids.contains(id));
            others.for_each(|&(id, data)| section.raw(id, data));
        };
        copy(&mut section, LABELS..GLOBALS);
        if let Some(map) = write_map(&numbering.globals.order, |index| &self.globals[index].name) {
            section.globals(&map);
        }
        copy(&mut section, GLOBALS..TAGS);
        if let Some(map) = write_map(&numbering.tags.order, |index| &self.tags[index].name) {
            section.tags(&map);
        }
        section
    }

    fn write_local_names(&self, order: &[FunctionId]) -> IndirectNameMap {
        let mut all = IndirectNameMap::new();
        for (new, old) in (0..).zip(order) {
            if let Some(names) = self.local_names.get(old).cloned() {
                let mut map = NameMap::new();
                names.into_iter().map_while(Result::ok).for_each(|local| map.append(local.index, local.name));
                all.append(new, &map);
            }
        }
        all
    }
}

fn read_map<'a, T>(
    reader: BinaryReader<'a>,
    entities: &mut [T],
    name_of: impl Fn(&mut T) -> &mut Option<Cow<'a, str>>,
) -> Result<()> {
    for naming in wasmparser::NameMap::new(reader)? {
        let Naming { index, name } = naming?;
        if let Some(entity) = entities.get_mut(index as usize) {
            *name_of(entity) = Some(name.into());
        }
    }
    Ok(())
}

fn write_map<'m, I: Copy>(order: &[I], name_of: impl Fn(I) -> &'m Option<Cow<'m, str>>) -> Option<NameMap> {
    let mut map = NameMap::new();
    for (new, &old) in (0..).zip(order) {
        if let Some(name) = name_of(old) {
            map.append(new, name);
        }
    }
    (!map.is_empty()).then_some(map)
}
