//! Assembles a module. Large parts are listed rather than copied together.

use std::borrow::Cow;
use std::io::{self, Write};

use wasm_encoder::reencode::Reencode;
use wasm_encoder::{
    ConstExpr, DataCountSection, ElementSection, Elements, Encode, EntityType, ExportSection,
    FunctionSection, GlobalSection, ImportSection, MemorySection, Section, SectionId, StartSection,
    TableSection, TagKind, TagSection, TagType, TypeSection,
};
use wasmparser::DataKind;

use super::{
    Data, EncodedFunction, FunctionId, FunctionSource, GlobalSource, Module, Numbering, Offset, TypeId,
    ValType, custom,
};
use crate::error::Result;

/// A finished module, which may borrow from the input.
#[derive(Default)]
pub struct Output<'a> {
    chunks: Vec<Cow<'a, [u8]>>,
}

impl<'a> Output<'a> {
    /// Writes the module's bytes.
    pub fn write_to(&self, writer: impl Write) -> io::Result<()> {
        let mut writer = io::BufWriter::with_capacity(1 << 16, writer);
        self.chunks.iter().try_for_each(|chunk| writer.write_all(chunk))?;
        writer.flush()
    }

    /// The module's bytes.
    pub fn to_vec(&self) -> Vec<u8> {
        self.chunks.concat()
    }

    fn section(&mut self, section: &impl Section) {
        let mut bytes = Vec::new();
        section.append_to(&mut bytes);
        self.chunks.push(bytes.into());
    }

    fn section_of_chunks(&mut self, id: SectionId, chunks: Vec<Cow<'a, [u8]>>) {
        let size: usize = chunks.iter().map(|chunk| chunk.len()).sum();
        self.chunks.push([&[id as u8], &encoded(&size)[..]].concat().into());
        self.chunks.extend(chunks);
    }

    fn custom(&mut self, name: &str, data: impl IntoIterator<Item = Cow<'a, [u8]>>) {
        self.section_of_chunks(SectionId::Custom, [encoded(name).into()].into_iter().chain(data).collect());
    }
}

fn encoded(value: &(impl Encode + ?Sized)) -> Vec<u8> {
    let mut bytes = Vec::new();
    value.encode(&mut bytes);
    bytes
}

/// The contents of a large section. Joining them would take their room a second time.
#[derive(Default)]
pub struct Pieces {
    chunks: Vec<Cow<'static, [u8]>>,
    size: usize,
}

impl Pieces {
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn push(&mut self, bytes: Vec<u8>) {
        self.size += bytes.len();
        self.chunks.push(bytes.into());
    }
}

impl From<Vec<u8>> for Pieces {
    fn from(bytes: Vec<u8>) -> Self {
        Self { size: bytes.len(), chunks: vec![bytes.into()] }
    }
}

/// The contents of the code section, laid out as bodies are added in their final order.
pub struct CodeSection(Pieces);

impl CodeSection {
    pub fn new(function_count: usize) -> Self {
        Self(encoded(&function_count).into())
    }

    /// Takes a function's bytes, and returns the range of its locals and operators in the section.
    pub fn add(&mut self, function: &mut EncodedFunction) -> std::ops::Range<usize> {
        self.0.push(std::mem::take(&mut function.bytes).into());
        self.0.size - function.size..self.0.size
    }
}

/// `dwarf` has the debug sections that were written anew, by name.
pub fn write<'a>(
    mut module: Module<'a>,
    mut numbering: &Numbering,
    CodeSection(code): CodeSection,
    dwarf: Vec<(&str, Pieces)>,
) -> Result<Output<'a>> {
    let mut out = Output::default();
    out.chunks.push(wasm_encoder::Module::HEADER.to_vec().into());
    // Loaders look for this one at the very start.
    for dylink in module.customs.extract_if(.., |custom| custom.name == custom::DYLINK) {
        out.custom(dylink.name, [dylink.data]);
    }
    macro_rules! unless_empty {
        ($($section:expr),*) => {$(
            let section = $section;
            if !section.is_empty() {
                out.section(&section);
            }
        )*};
    }
    unless_empty!(
        types(&module, numbering)?,
        imports(&module, numbering)?,
        functions(&module, numbering),
        tables(&module, numbering)?,
        memories(&module, numbering)?,
        tags(&module),
        globals(&module, numbering)?,
        exports(&module, numbering)?
    );
    if let Some(start) = module.start {
        out.section(&StartSection { function_index: numbering.function_index(start.0)? });
    }
    unless_empty!(elements(&module, numbering)?);
    if module.has_data_count {
        out.section(&DataCountSection { count: module.data.len() as u32 });
    }
    if code.chunks.len() > 1 {
        out.section_of_chunks(SectionId::Code, code.chunks);
    }
    if !module.data.is_empty() {
        out.section_of_chunks(SectionId::Data, data(&module, numbering)?);
    }

    // LLVM's tools insist on the order: debug information, names, then the rest.
    let names = module.write_names(numbering).as_custom().data.into_owned();
    for debug in module.customs.extract_if(.., |custom| custom::is_dwarf(custom.name)) {
        out.custom(debug.name, [debug.data]);
    }
    dwarf.into_iter().for_each(|(name, pieces)| out.custom(name, pieces.chunks));
    if !names.is_empty() {
        out.custom("name", [names.into()]);
    }
    module.customs.into_iter().for_each(|custom| out.custom(custom.name, [custom.data]));
    Ok(out)
}

fn types(module: &Module, mut numbering: &Numbering) -> Result<TypeSection> {
    let mut section = TypeSection::new();
    if let Some(input) = module.input_types.clone() {
        numbering.parse_type_section(&mut section, input)?;
    }
    for ty in &module.signatures()[module.input_type_count..] {
        section.ty().func_type(&numbering.func_type(ty.clone())?);
    }
    Ok(section)
}

fn tag_type(ty: TypeId) -> TagType {
    TagType { kind: TagKind::Exception, func_type_idx: ty.0 }
}

fn imports(module: &Module, mut numbering: &Numbering) -> Result<ImportSection> {
    let mut imports: Vec<(_, EntityType)> = Vec::new();
    for memory in &module.memories {
        imports.push((memory.import, numbering.memory_type(memory.ty)?.into()));
    }
    for table in &module.tables {
        imports.push((table.import, numbering.table_type(table.ty)?.into()));
    }
    for global in numbering.globals.order.iter().map(|&global| &module.globals[global]) {
        if let GlobalSource::Import(name) = global.source {
            imports.push((Some(name), numbering.global_type(global.ty)?.into()));
        }
    }
    for function in module.functions.iter() {
        if let FunctionSource::Import(name) = function.source {
            imports.push((Some(name), EntityType::Function(function.ty.0)));
        }
    }
    imports.extend(module.tags.iter().map(|tag| (tag.import, tag_type(tag.ty).into())));
    let mut section = ImportSection::new();
    for (name, ty) in imports {
        if let Some(name) = name {
            section.import(name.module, name.field, ty);
        }
    }
    Ok(section)
}

fn functions(module: &Module, numbering: &Numbering) -> FunctionSection {
    let mut section = FunctionSection::new();
    for &function in &numbering.functions.order {
        if module.function_import(function).is_none() {
            section.function(module.functions[function].ty.0);
        }
    }
    section
}

fn tables(module: &Module, mut numbering: &Numbering) -> Result<TableSection> {
    let mut section = TableSection::new();
    for table in module.tables.iter().filter(|table| table.import.is_none()) {
        let ty = numbering.table_type(table.ty)?;
        match table.init.clone() {
            Some(init) => section.table_with_init(ty, &numbering.const_expr(init)?),
            None => section.table(ty),
        };
    }
    Ok(section)
}

fn memories(module: &Module, mut numbering: &Numbering) -> Result<MemorySection> {
    let mut section = MemorySection::new();
    for memory in module.memories.iter().filter(|memory| memory.import.is_none()) {
        section.memory(numbering.memory_type(memory.ty)?);
    }
    Ok(section)
}

fn tags(module: &Module) -> TagSection {
    let mut section = TagSection::new();
    for tag in module.tags.iter().filter(|tag| tag.import.is_none()) {
        section.tag(tag_type(tag.ty));
    }
    section
}

fn globals(module: &Module, mut numbering: &Numbering) -> Result<GlobalSection> {
    let mut section = GlobalSection::new();
    for global in module.globals.iter() {
        let init = match (&global.source, global.ty.content_type) {
            (GlobalSource::Import(_) | GlobalSource::Removed, _) => continue,
            (GlobalSource::Input(init), _) => numbering.const_expr(init.clone())?,
            (&GlobalSource::Address(address), _) => offset_expr(address, numbering),
            (&GlobalSource::Integer(value), ValType::I64) => ConstExpr::i64_const(value.into()),
            (&GlobalSource::Integer(value), _) => ConstExpr::i32_const(value),
        };
        section.global(numbering.global_type(global.ty)?, &init);
    }
    Ok(section)
}

fn exports(module: &Module, mut numbering: &Numbering) -> Result<ExportSection> {
    let mut section = ExportSection::new();
    for export in &module.exports {
        let index = numbering.external_index(export.kind, export.index)?;
        section.export(&export.name, numbering.export_kind(export.kind)?, index);
    }
    Ok(section)
}

fn offset_expr(offset: Offset, numbering: &Numbering) -> ConstExpr {
    let constant = offset.constant.cast_signed();
    match offset.base {
        None => ConstExpr::i32_const(constant),
        Some(base) => {
            ConstExpr::global_get(numbering.globals.at(base)).with_i32_const(constant).with_i32_add()
        }
    }
}

/// Renumbers table entries, putting substitutes in.
struct TableEntries<'n>(&'n Module<'n>, &'n Numbering);

impl Reencode for TableEntries<'_> {
    type Error = std::convert::Infallible;

    fn function_index(&mut self, old: u32) -> Result<u32, wasm_encoder::reencode::Error> {
        let old = self.0.resolve(FunctionId(old));
        self.1.function_index(self.0.element_substitutes.get(&old).copied().unwrap_or(old).0)
    }

    fn global_index(&mut self, old: u32) -> Result<u32, wasm_encoder::reencode::Error> {
        self.1.global_index(old)
    }
}

fn elements(module: &Module, numbering: &Numbering) -> Result<ElementSection> {
    let mut section = ElementSection::new();
    for element in &module.elements {
        TableEntries(module, numbering).parse_element(&mut section, element.clone())?;
    }
    for (offset, functions) in &module.added_elements {
        let functions = functions.iter().map(|&old| TableEntries(module, numbering).function_index(old.0));
        let functions = functions.collect::<Result<_, _>>()?;
        section.active(None, &offset_expr(*offset, numbering), Elements::Functions(functions));
    }
    Ok(section)
}

fn data<'a>(module: &Module<'a>, mut numbering: &Numbering) -> Result<Vec<Cow<'a, [u8]>>> {
    const ACTIVE: u8 = 0;
    const PASSIVE: u8 = 1;
    const ACTIVE_WITH_INDEX: u8 = 2;
    let mut chunks = vec![encoded(&module.data.len()).into()];
    for segment in &module.data {
        let (mut header, offset, bytes): (_, _, Cow<[u8]>) = match segment {
            Data::Generated(None, bytes) => (vec![PASSIVE], None, bytes.clone().into()),
            Data::Generated(Some(offset), bytes) => {
                (vec![ACTIVE], Some(offset_expr(*offset, numbering)), bytes.clone().into())
            }
            Data::Input(data) => match &data.kind {
                DataKind::Passive => (vec![PASSIVE], None, data.data.into()),
                DataKind::Active { memory_index, offset_expr } => {
                    let header = match memory_index {
                        0 => vec![ACTIVE],
                        index => [vec![ACTIVE_WITH_INDEX], encoded(index)].concat(),
                    };
                    (header, Some(numbering.const_expr(offset_expr.clone())?), data.data.into())
                }
            },
        };
        if let Some(offset) = offset {
            offset.encode(&mut header);
        }
        bytes.len().encode(&mut header);
        chunks.extend([header.into(), bytes]);
    }
    Ok(chunks)
}
