//! Reads and edits the symbol table of a WebAssembly object. Code refers to symbols by their place in the
//! table, so renaming one or adding one at the end needs no other change.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Context, Result};
use rustc_hash::{FxHashMap, FxHashSet};
use wasm_encoder::{CustomSection, Encode, Section};
use wasmparser::{
    BinaryReader, ComdatMap, ComdatSymbolKind, FuncType, Parser, Payload, RelocSectionReader, RelocationType,
    SymbolFlags, TypeRef,
};

use crate::wasm::custom;

/// The ids of some subsections of "linking".
const SEGMENTS: u8 = 5;
const COMDATS: u8 = 7;
const SYMBOL_TABLE: u8 = 8;
/// The kinds of symbol.
const FUNCTION: u8 = 0;
const DATA: u8 = 1;
const GLOBAL: u8 = 2;
const SECTION: u8 = 3;
const TAG: u8 = 4;
const TABLE: u8 = 5;

#[derive(Clone)]
pub struct Symbol {
    kind: u8,
    pub flags: SymbolFlags,
    /// `None` for a section, and for an import that goes by its own name.
    pub name: Option<String>,
    /// The index of the function or the like; for defined data, its segment, offset and size.
    place: Vec<u64>,
}

impl Symbol {
    fn read(reader: &mut BinaryReader) -> Result<Self> {
        let kind = reader.read_u8()?;
        let flags = SymbolFlags::from_bits_retain(reader.read_var_u32()?);
        let is_defined = !flags.contains(SymbolFlags::UNDEFINED);
        let mut symbol = Self { kind, flags, name: None, place: Vec::new() };
        if kind == DATA {
            symbol.name = Some(reader.read_unlimited_string()?.to_owned());
            for _ in 0..if is_defined { 3 } else { 0 } {
                symbol.place.push(reader.read_var_u64()?);
            }
        } else {
            symbol.place.push(reader.read_var_u64()?);
            if kind != SECTION && (is_defined || flags.contains(SymbolFlags::EXPLICIT_NAME)) {
                symbol.name = Some(reader.read_unlimited_string()?.to_owned());
            }
        }
        Ok(symbol)
    }

    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.push(self.kind);
        self.flags.bits().encode(bytes);
        let (before, after) =
            if self.kind == DATA { (&[][..], &self.place[..]) } else { (&self.place[..], &[][..]) };
        before.iter().for_each(|number| number.encode(bytes));
        if let Some(name) = &self.name {
            name.encode(bytes);
        }
        after.iter().for_each(|number| number.encode(bytes));
    }

    /// Its name, if it is a function or variable that the object defines for others.
    pub fn definition(&self) -> Option<&str> {
        let is_global = !self.flags.intersects(SymbolFlags::UNDEFINED | SymbolFlags::BINDING_LOCAL);
        self.name.as_deref().filter(|_| is_global && matches!(self.kind, FUNCTION | DATA))
    }

    /// Symbols with the same function are aliases.
    pub fn function(&self) -> Option<u64> {
        (self.kind == FUNCTION).then(|| self.place[0])
    }

    /// Whether it is a function or variable of this object's, global or not.
    pub fn is_defined_here(&self) -> bool {
        matches!(self.kind, FUNCTION | DATA) && !self.flags.contains(SymbolFlags::UNDEFINED)
    }

    /// Of a variable that the object defines.
    pub fn size(&self) -> Option<u32> {
        self.place.get(2).map(|&size| size as u32)
    }
}

struct Segment {
    /// Its name, if the source gave it one. LLVM's own begin with a dot.
    section: Option<String>,
    flags_position: usize,
}

impl Segment {
    /// The flag for one that the linker must keep.
    const RETAIN: u8 = 4;

    fn read(reader: &mut BinaryReader) -> Result<Self> {
        let (name, _alignment) = (reader.read_unlimited_string()?, reader.read_var_u32()?);
        let (flags_position, _flags) = (reader.original_position(), reader.read_var_u32()?);
        Ok(Self { section: (!name.starts_with('.')).then(|| name.to_owned()), flags_position })
    }
}

pub struct Object<'b> {
    bytes: Cow<'b, [u8]>,
    /// By kind of symbol, the names of the imports.
    imports: FxHashMap<u8, Vec<String>>,
    /// The kind and the index of each function and data segment that belongs to a comdat.
    in_comdats: FxHashSet<(u8, u64)>,
    pub symbols: Vec<Symbol>,
    segments: Vec<Segment>,
    /// By the name of each custom section that lists symbols, its contents.
    lists: FxHashMap<String, String>,
    /// Of each function, imported ones first.
    signatures: Vec<FuncType>,
    /// The contents of "reloc.CODE".
    relocations: Range<usize>,
    /// The whole "linking" section, its contents, and the symbol table's subsection in those.
    section: Range<usize>,
    contents: Range<usize>,
    table: Range<usize>,
}

impl<'b> Object<'b> {
    pub fn parse(bytes: impl Into<Cow<'b, [u8]>>) -> Result<Self> {
        let bytes = bytes.into();
        let mut imports: FxHashMap<u8, Vec<String>> = FxHashMap::default();
        let mut types = Vec::new();
        let mut type_indices = Vec::new();
        let (mut linking, mut relocations) = (None, 0..0);
        let mut lists: FxHashMap<String, String> = FxHashMap::default();
        let mut section_start = 0;
        for payload in Parser::new(0).parse_all(&bytes) {
            let payload = payload?;
            match &payload {
                Payload::TypeSection(section) => {
                    types = section.clone().into_iter_err_on_gc_types().collect::<Result<_, _>>()?;
                }
                Payload::ImportSection(section) => {
                    for import in section.clone().into_imports() {
                        let import = import?;
                        let kind = match import.ty {
                            TypeRef::Func(ty) | TypeRef::FuncExact(ty) => {
                                type_indices.push(ty);
                                FUNCTION
                            }
                            TypeRef::Global(_) => GLOBAL,
                            TypeRef::Tag(_) => TAG,
                            TypeRef::Table(_) => TABLE,
                            TypeRef::Memory(_) => continue,
                        };
                        imports.entry(kind).or_default().push(import.name.to_owned());
                    }
                }
                Payload::FunctionSection(section) => {
                    type_indices.extend(section.clone().into_iter().collect::<Result<Vec<_>, _>>()?);
                }
                Payload::CustomSection(section) if section.name() == "linking" => {
                    linking = Some((
                        section_start..section.range().end,
                        section.data_offset()..section.range().end,
                    ));
                }
                Payload::CustomSection(section) if section.name() == "reloc.CODE" => {
                    relocations = section.data_offset()..section.range().end;
                }
                Payload::CustomSection(section) if custom::SYMBOL_LISTS.contains(&section.name()) => {
                    lists.insert(section.name().into(), String::from_utf8_lossy(section.data()).into());
                }
                Payload::Version { range, .. } => section_start = range.end,
                _ => {}
            }
            if let Some((_, range)) = payload.as_section() {
                section_start = range.end;
            }
        }
        let (section, contents) = linking.context("it is not an object file")?;
        let signatures = type_indices.iter().map(|&index| types.get(index as usize).cloned());
        let signatures = signatures.collect::<Option<_>>().context("a function has no type")?;
        // An object without symbols has no table; it would go first.
        let (mut table, mut symbols) = (contents.start + 1..contents.start + 1, Vec::new());
        let mut in_comdats = FxHashSet::default();
        let mut segments = Vec::new();
        let mut reader = BinaryReader::new(&bytes[contents.clone()], contents.start);
        let _version = reader.read_u8()?;
        while !reader.eof() {
            let (start, id) = (reader.original_position(), reader.read_u8()?);
            let mut subsection = reader.read_reader()?;
            if id == SYMBOL_TABLE {
                table = start..reader.original_position();
                symbols = (0..subsection.read_var_u32()?)
                    .map(|_| Symbol::read(&mut subsection))
                    .collect::<Result<_>>()?;
            } else if id == COMDATS {
                in_comdats = read_comdats(subsection)?;
            } else if id == SEGMENTS {
                segments = (0..subsection.read_var_u32()?)
                    .map(|_| Segment::read(&mut subsection))
                    .collect::<Result<_>>()?;
            }
        }
        Ok(Self {
            bytes,
            imports,
            in_comdats,
            symbols,
            segments,
            lists,
            signatures,
            relocations,
            section,
            contents,
            table,
        })
    }

    /// `None` for a section.
    pub fn name_of<'s>(&'s self, symbol: &'s Symbol) -> Option<&'s str> {
        let imported = || self.imports.get(&symbol.kind)?.get(*symbol.place.first()? as usize);
        symbol.name.as_ref().or_else(imported).map(String::as_str)
    }

    /// For each symbol, whether the code calls it.
    pub fn called(&self) -> Vec<bool> {
        let mut called = vec![false; self.symbols.len()];
        let section = RelocSectionReader::new(BinaryReader::new(&self.bytes[self.relocations.clone()], 0));
        for relocation in section.iter().flat_map(|section| section.entries()).flatten() {
            if let Some(is_called) = called.get_mut(relocation.index as usize) {
                *is_called |= relocation.ty == RelocationType::FunctionIndexLeb;
            }
        }
        called
    }

    pub fn is_in_comdat(&self, symbol: &Symbol) -> bool {
        symbol.place.first().is_some_and(|&index| self.in_comdats.contains(&(symbol.kind, index)))
    }

    /// The section that a variable is placed in by name.
    pub fn section_of(&self, symbol: &Symbol) -> Option<&str> {
        let segment = symbol.place.first().filter(|_| symbol.kind == DATA)?;
        self.segments.get(*segment as usize)?.section.as_deref()
    }

    pub fn sections(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().filter_map(|segment| segment.section.as_deref())
    }

    /// Leaves it to the symbols whether the segments in comdats are kept.
    pub fn release_comdat_segments(&mut self) {
        for (index, segment) in (0..).zip(&self.segments) {
            if self.in_comdats.contains(&(DATA, index)) {
                self.bytes.to_mut()[segment.flags_position] &= !Segment::RETAIN;
            }
        }
    }

    /// The names in one of [`custom::SYMBOL_LISTS`].
    pub fn listed(&self, section: &str) -> FxHashSet<&str> {
        self.lists.get(section).iter().flat_map(|list| list.lines()).collect()
    }

    /// Turns the definition of a variable into a reference to another object's.
    pub fn undefine_variable(&mut self, name: &str) {
        for symbol in
            self.symbols.iter_mut().filter(|symbol| symbol.kind == DATA && symbol.definition() == Some(name))
        {
            symbol.flags = symbol.flags.difference(SymbolFlags::BINDING_WEAK) | SymbolFlags::UNDEFINED;
            symbol.place.clear();
        }
    }

    pub fn signature(&self, symbol: &Symbol) -> Option<&FuncType> {
        self.signatures.get(symbol.function()? as usize)
    }

    pub fn find(&self, name: &str) -> Option<&Symbol> {
        self.symbols.iter().find(|symbol| symbol.definition() == Some(name))
    }

    /// Gives `target` the further name `alias`, which a program may define for itself.
    pub fn add_alias(&mut self, target: &str, alias: &str) {
        if let Some(symbol) = self.find(target) {
            let flags = SymbolFlags::BINDING_WEAK | SymbolFlags::VISIBILITY_HIDDEN;
            self.symbols.push(Symbol { name: Some(alias.to_owned()), flags, ..symbol.clone() });
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut table = Vec::new();
        self.symbols.len().encode(&mut table);
        self.symbols.iter().for_each(|symbol| symbol.write(&mut table));
        let mut contents = self.bytes[self.contents.start..self.table.start].to_vec();
        contents.push(SYMBOL_TABLE);
        table.as_slice().encode(&mut contents);
        contents.extend(&self.bytes[self.table.end..self.contents.end]);

        let mut bytes = self.bytes[..self.section.start].to_vec();
        CustomSection { name: "linking".into(), data: contents.into() }.append_to(&mut bytes);
        bytes.extend(&self.bytes[self.section.end..]);
        bytes
    }
}

fn read_comdats(subsection: BinaryReader) -> Result<FxHashSet<(u8, u64)>> {
    let mut members = FxHashSet::default();
    for comdat in ComdatMap::new(subsection)? {
        for member in comdat?.symbols {
            let member = member?;
            match member.kind {
                ComdatSymbolKind::Data => members.insert((DATA, member.index.into())),
                ComdatSymbolKind::Func => members.insert((FUNCTION, member.index.into())),
                _ => false,
            };
        }
    }
    Ok(members)
}
