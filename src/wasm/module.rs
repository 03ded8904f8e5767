//! A module. Bulk data and function bodies stay in the input until they are needed.
//!
//! Entities keep their input index and new ones are appended, imports included.
//! [`super::Numbering`] gives them their final places.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use wasmparser::{
    ConstExpr, Element, ElementItems, ElementKind, FuncToValidate, FunctionBody, GlobalType, MemoryType,
    NameMap, Operator, TableType, TypeSectionReader, ValidatorResources,
};

use super::{Body, Callee, Code, ExternalKind, FuncType, ValType};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImportName<'a> {
    pub module: &'a str,
    pub field: &'a str,
}

pub struct Function<'a> {
    pub ty: u32,
    pub name: Option<Cow<'a, str>>,
    pub source: FunctionSource<'a>,
}

pub enum FunctionSource<'a> {
    Import(ImportName<'a>),
    Input(FunctionBody<'a>, FuncToValidate<ValidatorResources>),
    /// Made by a pass, and processed like the input's own functions.
    Generated(Box<Body>),
    /// Made by a pass in its final form: no later pass touches it, and it cannot suspend.
    /// If nothing uses it, only a stub is written.
    Helper(Box<Body>),
    /// An import that was bound to another function. It is not written.
    Alias(u32),
}

pub struct Global<'a> {
    pub ty: GlobalType,
    pub name: Option<Cow<'a, str>>,
    pub source: GlobalSource<'a>,
}

pub enum GlobalSource<'a> {
    Import(ImportName<'a>),
    Input(ConstExpr<'a>),
    Integer(i32),
    Address(Offset),
}

pub struct Tag<'a> {
    pub ty: u32,
    pub name: Option<Cow<'a, str>>,
    pub import: Option<ImportName<'a>>,
}

pub struct Table<'a> {
    pub ty: TableType,
    pub import: Option<ImportName<'a>>,
    pub init: Option<ConstExpr<'a>>,
}

pub struct Memory<'a> {
    pub ty: MemoryType,
    pub import: Option<ImportName<'a>>,
}

#[derive(Clone)]
pub struct Export<'a> {
    pub name: Cow<'a, str>,
    pub kind: ExternalKind,
    pub index: u32,
}

/// A place in a table or memory: a constant, plus a base global in relocatable modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offset {
    pub base: Option<u32>,
    pub constant: u32,
}

impl Offset {
    /// Reads the forms that linkers write.
    pub fn of(expr: &ConstExpr) -> Option<Self> {
        let mut ops = expr.get_operators_reader();
        let offset = match ops.read().ok()? {
            Operator::I32Const { value } => Self { base: None, constant: value.cast_unsigned() },
            Operator::GlobalGet { global_index } => Self { base: Some(global_index), constant: 0 },
            _ => return None,
        };
        ops.is_end_then_eof().then_some(offset)
    }
}

pub enum Data<'a> {
    Input(wasmparser::Data<'a>),
    /// Passive if it has no offset.
    Generated(Option<Offset>, Vec<u8>),
}

pub struct Custom<'a> {
    pub name: &'a str,
    pub data: Cow<'a, [u8]>,
}

#[derive(Default)]
pub struct Module<'a> {
    pub bytes: &'a [u8],
    pub name: Option<Cow<'a, str>>,
    /// Types that are not function types hold an empty one.
    pub(super) types: Vec<FuncType>,
    /// The first index of each type that a new signature may share.
    pub(super) type_indices: FxHashMap<FuncType, u32>,
    pub(super) input_types: Option<TypeSectionReader<'a>>,
    pub(super) input_type_count: usize,
    pub functions: Vec<Function<'a>>,
    pub globals: Vec<Global<'a>>,
    pub tags: Vec<Tag<'a>>,
    pub tables: Vec<Table<'a>>,
    pub memories: Vec<Memory<'a>>,
    pub exports: Vec<Export<'a>>,
    pub start: Option<u32>,
    pub elements: Vec<Element<'a>>,
    /// Functions added to the first table, each run with its first slot.
    pub added_elements: Vec<(Offset, Vec<u32>)>,
    /// Functions that stand in for others wherever a table holds them.
    pub element_substitutes: FxHashMap<u32, u32>,
    pub data: Vec<Data<'a>>,
    pub(super) has_data_count: bool,
    /// The file offset of the code section's contents, which DWARF addresses count from.
    pub code_start: usize,
    /// Every custom section but `name`.
    pub customs: Vec<Custom<'a>>,
    /// By function.
    pub(super) local_names: FxHashMap<u32, NameMap<'a>>,
    /// The subsections of `name` whose indices never change.
    pub(super) other_names: Vec<(u8, &'a [u8])>,
}

impl<'a> Module<'a> {
    pub fn signature(&self, ty: u32) -> &FuncType {
        &self.types[ty as usize]
    }

    pub fn signatures(&self) -> &[FuncType] {
        &self.types
    }

    pub fn function_type(&self, function: u32) -> &FuncType {
        self.signature(self.functions[function as usize].ty)
    }

    /// The callee's signature, which leaves out the operand that selects it.
    pub fn callee_type(&self, callee: Callee) -> &FuncType {
        match callee {
            Callee::Direct(function) => self.function_type(function),
            Callee::Indirect { ty, .. } | Callee::Ref { ty } => self.signature(ty),
        }
    }

    /// Every operand of a call.
    pub fn call_operands(&self, callee: Callee) -> Vec<ValType> {
        let selector = match callee {
            Callee::Direct(_) => None,
            Callee::Indirect { .. } => Some(ValType::I32),
            Callee::Ref { .. } => Some(ValType::FUNCREF),
        };
        self.callee_type(callee).params().iter().copied().chain(selector).collect()
    }

    pub fn payload(&self, tag: u32) -> &[ValType] {
        self.signature(self.tags[tag as usize].ty).params()
    }

    pub fn intern(&mut self, ty: FuncType) -> u32 {
        *self.type_indices.entry(ty).or_insert_with_key(|ty| {
            self.types.push(ty.clone());
            self.types.len() as u32 - 1
        })
    }

    pub fn intern_signature(&mut self, params: &[ValType], results: &[ValType]) -> u32 {
        self.intern(FuncType::new(params.to_vec(), results.to_vec()))
    }

    pub fn function_indices(&self) -> std::ops::Range<u32> {
        0..self.functions.len() as u32
    }

    /// The function that an index stands for, once aliases are followed.
    pub fn resolve(&self, function: u32) -> u32 {
        match self.functions[function as usize].source {
            FunctionSource::Alias(target) => target,
            _ => function,
        }
    }

    pub fn function_import(&self, function: u32) -> Option<ImportName<'a>> {
        match self.functions[function as usize].source {
            FunctionSource::Import(name) => Some(name),
            _ => None,
        }
    }

    /// The linker's name for a function: that of its import, or from the name section.
    pub fn symbol(&self, function: u32) -> Option<&str> {
        let import = self.function_import(function).map(|import| import.field);
        import.or(self.functions[function as usize].name.as_deref())
    }

    /// A name for messages.
    pub fn describe(&self, function: u32) -> String {
        let exported = || {
            let mut exports = self.exports.iter();
            let export = exports.find(|e| e.kind == ExternalKind::Func && e.index == function)?;
            Some(&*export.name)
        };
        self.symbol(function).or_else(exported).map_or_else(|| format!("#{function}"), From::from)
    }

    /// Names `function` as the place of an error.
    pub fn blame(&self, function: u32, cause: Error) -> Error {
        Error::Function { name: self.describe(function), cause: Box::new(cause) }
    }

    pub fn export(&self, name: &str, kind: ExternalKind) -> Option<u32> {
        let export = self.exports.iter().find(|e| e.name == name && e.kind == kind);
        export.map(|export| export.index)
    }

    pub fn imported_function(&self, name: ImportName) -> Option<u32> {
        self.function_indices().find(|&function| self.function_import(function) == Some(name))
    }

    pub fn find_function(&self, symbol: &str) -> Option<u32> {
        let named = || self.function_indices().find(|&f| self.symbol(f) == Some(symbol));
        self.export(symbol, ExternalKind::Func).or_else(named).map(|found| self.resolve(found))
    }

    pub fn find_global(&self, symbol: &str) -> Option<u32> {
        let position = self.globals.iter().position(|global| match global.source {
            GlobalSource::Import(import) => import.module == "env" && import.field == symbol,
            _ => global.name.as_deref() == Some(symbol),
        });
        position.map(|index| index as u32).or_else(|| self.export(symbol, ExternalKind::Global))
    }

    pub fn find_tag(&self, symbol: &str) -> Option<u32> {
        let position = self
            .tags
            .iter()
            .position(|tag| tag.import.map(|import| import.field).or(tag.name.as_deref()) == Some(symbol));
        position.map(|index| index as u32).or_else(|| self.export(symbol, ExternalKind::Tag))
    }

    /// Adds an export, unless one has the name already.
    pub fn add_export(&mut self, name: &'a str, kind: ExternalKind, index: u32) {
        if self.exports.iter().all(|export| export.name != name) {
            self.exports.push(Export { name: name.into(), kind, index });
        }
    }

    /// Adds a function whose operators `build` writes; `source` says how it is treated.
    pub fn add_function(
        &mut self,
        name: impl Into<Cow<'a, str>>,
        ty: u32,
        source: fn(Box<Body>) -> FunctionSource<'a>,
        build: impl FnOnce(&Self, &mut Body, &mut Code),
    ) -> u32 {
        let mut body = Body::new(self.signature(ty));
        let mut code = Code::default();
        build(self, &mut body, &mut code);
        body.instrs = code.instrs;
        let source = source(Box::new(body));
        self.functions.push(Function { ty, name: Some(name.into()), source });
        self.functions.len() as u32 - 1
    }

    /// The index of a function import, which is added if it is missing.
    pub fn import_function(&mut self, name: ImportName<'a>, params: &[ValType]) -> u32 {
        self.imported_function(name).unwrap_or_else(|| {
            let ty = self.intern_signature(params, &[]);
            let source = FunctionSource::Import(name);
            let name = Some(name.field.into());
            self.functions.push(Function { ty, name, source });
            self.functions.len() as u32 - 1
        })
    }

    /// Adds a mutable global.
    pub fn add_global(&mut self, name: &'a str, ty: ValType, source: GlobalSource<'a>) -> u32 {
        let ty = GlobalType { content_type: ty, mutable: true, shared: false };
        self.globals.push(Global { ty, name: Some(name.into()), source });
        self.globals.len() as u32 - 1
    }

    /// The constant global that holds one of a dynamic module's bases, imported if it is missing.
    pub fn import_base(&mut self, name: &'a str) -> u32 {
        self.find_global(name).unwrap_or_else(|| {
            let base = self.add_global(
                name,
                ValType::I32,
                GlobalSource::Import(ImportName { module: "env", field: name }),
            );
            self.globals[base as usize].ty.mutable = false;
            base
        })
    }

    /// Adds a data segment for [`super::Op::MemoryInit`].
    pub fn add_passive_data(&mut self, bytes: Vec<u8>) -> u32 {
        self.has_data_count = true;
        self.data.push(Data::Generated(None, bytes));
        self.data.len() as u32 - 1
    }

    pub fn custom(&self, name: &str) -> Option<&[u8]> {
        self.customs.iter().find(|custom| custom.name == name).map(|custom| &*custom.data)
    }

    /// Replaces a custom section, or appends it.
    pub fn set_custom(&mut self, name: &'a str, data: Vec<u8>) {
        match self.customs.iter_mut().find(|custom| custom.name == name) {
            Some(custom) => custom.data = data.into(),
            None => self.customs.push(Custom { name, data: data.into() }),
        }
    }

    /// The functions of an element segment; `None` stands for any other entry.
    pub fn element_functions(&self, element: &Element) -> Result<Vec<Option<u32>>> {
        Ok(match element.items.clone() {
            ElementItems::Functions(functions) => {
                let resolved = functions.into_iter().map(|f| f.map(|f| Some(self.resolve(f))));
                resolved.collect::<Result<_, _>>()?
            }
            ElementItems::Expressions(_, exprs) => {
                let resolved = exprs.into_iter().map(|e| e.map(|e| self.referenced_function(&e)));
                resolved.collect::<Result<_, _>>()?
            }
        })
    }

    pub fn referenced_function(&self, expr: &ConstExpr) -> Option<u32> {
        match expr.get_operators_reader().read() {
            Ok(Operator::RefFunc { function_index }) => Some(self.resolve(function_index)),
            _ => None,
        }
    }

    /// The first slot and the functions of a table that is filled as a linker does it: by one
    /// segment, to which [`Self::add_slots`] may have added.
    pub fn linked_slots(&self) -> Result<Option<(Offset, Vec<u32>)>> {
        let added = self.added_elements.iter().flat_map(|(_, functions)| functions).copied();
        let element = match &self.elements[..] {
            [] => return Ok(self.added_elements.first().map(|&(first, _)| (first, added.collect()))),
            [element] => element,
            _ => return Ok(None),
        };
        let ElementKind::Active { table_index: None | Some(0), offset_expr } = &element.kind else {
            return Ok(None);
        };
        let functions: Option<Vec<u32>> =
            self.element_functions(element)?.into_iter().chain(added.map(Some)).collect();
        Ok(Offset::of(offset_expr).zip(functions))
    }

    /// Grows the first table, and puts `functions` at `first`, which is where it ended.
    pub fn add_slots(&mut self, first: Offset, functions: Vec<u32>) -> Result<()> {
        let table = &mut self.tables[0].ty;
        table.initial += functions.len() as u64;
        table.maximum = table.maximum.map(|maximum| maximum.max(table.initial));
        if let Some(mut dylink) = self.dylink()? {
            dylink.table_size += functions.len() as u32;
            self.set_dylink(&dylink);
        }
        self.added_elements.push((first, functions));
        Ok(())
    }
}
