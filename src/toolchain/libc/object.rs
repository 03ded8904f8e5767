//! Edits the symbol table of a WebAssembly object. Code refers to symbols by their place in the
//! table, so renaming one or adding one at the end needs no other change.

use std::ops::Range;

use anyhow::{Context, Result};
use wasm_encoder::{CustomSection, Encode, Section};
use wasmparser::{BinaryReader, FuncType, Parser, Payload, SymbolFlags, TypeRef};

/// The id of the symbol table among the subsections of "linking".
const SYMBOL_TABLE: u8 = 8;
/// The kinds of symbol whose entries differ from the rest.
const FUNCTION: u8 = 0;
const DATA: u8 = 1;
const SECTION: u8 = 3;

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
}

pub struct Object {
    bytes: Vec<u8>,
    pub symbols: Vec<Symbol>,
    /// Of each function, imported ones first.
    signatures: Vec<FuncType>,
    /// The whole "linking" section, its contents, and the symbol table's subsection in those.
    section: Range<usize>,
    contents: Range<usize>,
    table: Range<usize>,
}

impl Object {
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        let mut types = Vec::new();
        let mut type_indices = Vec::new();
        let mut linking = None;
        let mut section_start = 0;
        for payload in Parser::new(0).parse_all(&bytes) {
            let payload = payload?;
            match &payload {
                Payload::TypeSection(section) => {
                    types = section.clone().into_iter_err_on_gc_types().collect::<Result<_, _>>()?;
                }
                Payload::ImportSection(section) => {
                    for import in section.clone().into_imports() {
                        if let TypeRef::Func(ty) = import?.ty {
                            type_indices.push(ty);
                        }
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
        let (table, symbols) = read_symbol_table(&bytes, contents.clone())?;
        Ok(Self { bytes, symbols, signatures, section, contents, table })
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

/// An object without symbols has no table; it would go first.
fn read_symbol_table(bytes: &[u8], contents: Range<usize>) -> Result<(Range<usize>, Vec<Symbol>)> {
    let mut reader = BinaryReader::new(&bytes[contents.clone()], contents.start);
    let _version = reader.read_var_u32()?;
    let first = reader.original_position();
    while !reader.eof() {
        let start = reader.original_position();
        let id = reader.read_u8()?;
        let mut subsection = reader.read_reader()?;
        if id == SYMBOL_TABLE {
            let symbols = (0..subsection.read_var_u32()?).map(|_| Symbol::read(&mut subsection));
            return Ok((start..reader.original_position(), symbols.collect::<Result<_>>()?));
        }
    }
    Ok((first..first, Vec::new()))
}
