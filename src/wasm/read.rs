//! Reads and validates a module's sections. Function bodies are left to [`super::decode`].

use wasmparser::{
    CompositeInnerType, Parser, Payload, TableInit, TypeRef, TypeSectionReader, ValidPayload, Validator,
    WasmFeatures,
};

use super::{
    Custom, Data, Export, FuncType, Function, FunctionId, FunctionSource, Global, GlobalSource, ImportName,
    Memory, Module, Table, Tag, TypeId,
};
use crate::error::{Result, refuse};

/// WebAssembly 3.0 with threads and legacy exceptions. Of the GC proposal, only types pass
/// the decoder.
pub const FEATURES: WasmFeatures =
    WasmFeatures::WASM3.union(WasmFeatures::THREADS).union(WasmFeatures::LEGACY_EXCEPTIONS);

/// The size at which engines refuse a module.
const MAX_MODULE_SIZE: usize = 1 << 30;

/// Says what a file is, if it is not a core module.
fn check_header(bytes: &[u8]) -> Result<()> {
    match bytes {
        _ if bytes.len() > MAX_MODULE_SIZE => refuse!("the module is over the limit of 1 GiB"),
        _ if Parser::is_core_wasm(bytes) => Ok(()),
        _ if Parser::is_component(bytes) => refuse!("this is a component, not a core module"),
        [0x7f, b'E', b'L', b'F', ..] => {
            refuse!("this is an ELF file (native code or a precompiled module), not WebAssembly")
        }
        [] => refuse!("the file is empty"),
        _ => refuse!("this is not a WebAssembly module"),
    }
}

impl<'a> Module<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        check_header(bytes)?;
        let mut module = Module { bytes, ..Module::default() };
        let mut validator = Validator::new_with_features(FEATURES);
        let mut parser = Parser::new(0);
        parser.set_features(FEATURES);
        let mut names = None;
        for payload in parser.parse_all(bytes) {
            let payload = payload?;
            if let ValidPayload::Func(validation, body) = validator.payload(&payload)? {
                let ty = TypeId(validation.ty);
                let source = FunctionSource::Input(body, validation);
                module.functions.push(Function { ty, name: None, source });
            }
            match payload {
                Payload::CustomSection(section) if section.name() == "name" => {
                    names = Some(section);
                }
                payload => module.read_section(payload)?,
            }
        }
        if module.memories.iter().any(|memory| memory.ty.memory64)
            || module.tables.iter().any(|table| table.ty.table64)
        {
            refuse!("this is a wasm64 module; only wasm32 is supported");
        }
        if let Some(section) = names {
            // The specification has engines ignore damage here, so keep what came before it.
            let _ = module.read_names(&section);
        }
        Ok(module)
    }

    fn read_section(&mut self, payload: Payload<'a>) -> Result<()> {
        match payload {
            Payload::TypeSection(section) => self.read_types(section)?,
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    let import = import?;
                    self.add_import(ImportName { module: import.module, field: import.name }, import.ty);
                }
            }
            Payload::TableSection(section) => {
                for table in section {
                    let table = table?;
                    let init = match table.init {
                        TableInit::RefNull => None,
                        TableInit::Expr(expr) => Some(expr),
                    };
                    self.tables.push(Table { ty: table.ty, import: None, init });
                }
            }
            Payload::MemorySection(section) => {
                for ty in section {
                    self.memories.push(Memory { ty: ty?, import: None });
                }
            }
            Payload::TagSection(section) => {
                for tag in section {
                    self.tags.push(Tag { ty: TypeId(tag?.func_type_idx), name: None, import: None });
                }
            }
            Payload::GlobalSection(section) => {
                for global in section {
                    let global = global?;
                    let source = GlobalSource::Input(global.init_expr);
                    self.globals.push(Global { ty: global.ty, name: None, source });
                }
            }
            Payload::ExportSection(section) => {
                for export in section {
                    let wasmparser::Export { name, kind, index } = export?;
                    self.exports.push(Export { name: name.into(), kind, index });
                }
            }
            Payload::StartSection { func, .. } => self.start = Some(FunctionId(func)),
            Payload::ElementSection(section) => {
                self.elements = section.into_iter().collect::<Result<_, _>>()?;
            }
            Payload::DataCountSection { .. } => self.has_data_count = true,
            Payload::DataSection(section) => {
                let segments = section.into_iter().map(|data| data.map(Data::Input));
                self.data = segments.collect::<Result<_, _>>()?;
            }
            Payload::CodeSectionStart { range, .. } => self.code_start = range.start,
            Payload::CustomSection(section) => {
                self.customs.push(Custom { name: section.name(), data: section.data().into() });
            }
            _ => {}
        }
        Ok(())
    }

    fn read_types(&mut self, section: TypeSectionReader<'a>) -> Result<()> {
        for group in section.clone() {
            let group = group?;
            let alone = group.types().len() == 1;
            for ty in group.into_types() {
                let CompositeInnerType::Func(signature) = ty.composite_type.inner else {
                    self.types.push(FuncType::new([], []));
                    continue;
                };
                // Other types have an identity of their own, which an indirect call checks.
                if alone && ty.is_final && ty.supertype_idx.is_none() {
                    self.type_indices.entry(signature.clone()).or_insert(self.types.next_id());
                }
                self.types.push(signature);
            }
        }
        self.input_types = Some(section);
        self.input_type_count = self.types.len();
        Ok(())
    }

    fn add_import(&mut self, name: ImportName<'a>, ty: TypeRef) {
        let import = Some(name);
        match ty {
            TypeRef::Func(ty) | TypeRef::FuncExact(ty) => {
                let source = FunctionSource::Import(name);
                self.functions.push(Function { ty: TypeId(ty), name: None, source });
            }
            TypeRef::Table(ty) => self.tables.push(Table { ty, import, init: None }),
            TypeRef::Memory(ty) => self.memories.push(Memory { ty, import }),
            TypeRef::Global(ty) => {
                self.globals.push(Global { ty, name: None, source: GlobalSource::Import(name) });
            }
            TypeRef::Tag(tag) => {
                self.tags.push(Tag { ty: TypeId(tag.func_type_idx), name: None, import });
            }
        }
    }
}
