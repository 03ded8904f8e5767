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

use super::{
    Body, Callee, Code, ExternalKind, FuncType, FunctionId, GlobalId, IdVec, Op, TagId, TypeId, ValType,
};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImportName<'a> {
    pub module: &'a str,
    pub field: &'a str,
}

pub struct Function<'a> {
    pub ty: TypeId,
    pub name: Option<Cow<'a, str>>,
    pub source: FunctionSource<'a>,
}

impl Function<'_> {
    /// Whether it has a body that goes through the passes.
    pub fn is_transformed(&self) -> bool {
        matches!(self.source, FunctionSource::Input(..) | FunctionSource::Generated(_))
    }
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
    Alias(FunctionId),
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
    /// A pass replaces every use of it. It is not written.
    Removed,
}

pub struct Tag<'a> {
    pub ty: TypeId,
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
    /// Counts entities of that kind.
    pub index: u32,
}

impl Export<'_> {
    pub fn function(&self) -> Option<FunctionId> {
        (self.kind == ExternalKind::Func).then_some(FunctionId(self.index))
    }

    pub fn global(&self) -> Option<GlobalId> {
        (self.kind == ExternalKind::Global).then_some(GlobalId(self.index))
    }

    pub fn tag(&self) -> Option<TagId> {
        (self.kind == ExternalKind::Tag).then_some(TagId(self.index))
    }
}

/// A place in a table or memory: a constant, plus a base global in relocatable modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offset {
    pub base: Option<GlobalId>,
    pub constant: u32,
}

impl Offset {
    /// Reads the forms that linkers write.
    pub fn of(expr: &ConstExpr) -> Option<Self> {
        let mut ops = expr.get_operators_reader();
        let offset = match ops.read().ok()? {
            Operator::I32Const { value } => Self { base: None, constant: value.cast_unsigned() },
            Operator::GlobalGet { global_index } => Self { base: Some(GlobalId(global_index)), constant: 0 },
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
    pub(super) types: IdVec<TypeId, FuncType>,
    /// The first index of each type that a new signature may share.
    pub(super) type_indices: FxHashMap<FuncType, TypeId>,
    pub(super) input_types: Option<TypeSectionReader<'a>>,
    pub(super) input_type_count: usize,
    pub functions: IdVec<FunctionId, Function<'a>>,
    pub globals: IdVec<GlobalId, Global<'a>>,
    pub tags: IdVec<TagId, Tag<'a>>,
    pub tables: Vec<Table<'a>>,
    pub memories: Vec<Memory<'a>>,
    pub exports: Vec<Export<'a>>,
    pub start: Option<FunctionId>,
    pub elements: Vec<Element<'a>>,
    /// Functions added to the first table, each run with its first slot.
    pub added_elements: Vec<(Offset, Vec<FunctionId>)>,
    /// Functions that stand in for others wherever a table holds them.
    pub element_substitutes: FxHashMap<FunctionId, FunctionId>,
    pub data: Vec<Data<'a>>,
    pub(super) has_data_count: bool,
    /// The file offset of the code section's contents, which DWARF addresses count from.
    pub code_start: usize,
    /// Every custom section but `name`.
    pub customs: Vec<Custom<'a>>,
    /// By function.
    pub(super) local_names: FxHashMap<FunctionId, NameMap<'a>>,
    /// The subsections of `name` whose indices never change.
    pub(super) other_names: Vec<(u8, &'a [u8])>,
}

impl<'a> Module<'a> {
    pub fn signature(&self, ty: TypeId) -> &FuncType {
        &self.types[ty]
    }

    pub fn signatures(&self) -> &[FuncType] {
        &self.types
    }

    pub fn function_type(&self, function: FunctionId) -> &FuncType {
        self.signature(self.functions[function].ty)
    }

    /// The callee's signature, which leaves out the operand that selects it.
    pub fn callee_type(&self, callee: Callee) -> &FuncType {
        match callee {
            Callee::Direct(function) => self.function_type(function),
            Callee::Indirect { ty, .. } | Callee::Ref { ty } => self.signature(ty),
        }
    }

    /// Whether `op` is a plain load or store of a number or a vector, at the address that is its first operand.
    pub fn accesses_memory(&self, op: Op) -> bool {
        /// After the prefix: the loads that fill a whole vector, and the store.
        const VECTOR_ACCESSES: std::ops::RangeInclusive<u8> = 0x00..=0x0b;
        match op {
            Op::Memory { .. } => true,
            Op::Verbatim { start, .. } => matches!(
                self.bytes[start as usize..],
                [Op::SIMD_PREFIX, opcode, ..] if VECTOR_ACCESSES.contains(&opcode)
            ),
            _ => false,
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

    pub fn payload(&self, tag: TagId) -> &[ValType] {
        self.signature(self.tags[tag].ty).params()
    }

    pub fn intern(&mut self, ty: FuncType) -> TypeId {
        *self.type_indices.entry(ty).or_insert_with_key(|ty| self.types.push(ty.clone()))
    }

    pub fn intern_signature(&mut self, params: &[ValType], results: &[ValType]) -> TypeId {
        self.intern(FuncType::new(params.to_vec(), results.to_vec()))
    }

    pub fn function_indices(&self) -> impl DoubleEndedIterator<Item = FunctionId> + use<'a> {
        self.functions.ids()
    }

    /// The function that an index stands for, once aliases are followed.
    pub fn resolve(&self, function: FunctionId) -> FunctionId {
        match self.functions[function].source {
            FunctionSource::Alias(target) => target,
            _ => function,
        }
    }

    pub fn function_import(&self, function: FunctionId) -> Option<ImportName<'a>> {
        match self.functions[function].source {
            FunctionSource::Import(name) => Some(name),
            _ => None,
        }
    }

    /// The linker's name for a function: that of its import, or from the name section.
    pub fn symbol(&self, function: FunctionId) -> Option<&str> {
        let import = self.function_import(function).map(|import| import.field);
        import.or(self.functions[function].name.as_deref())
    }

    /// A name for messages.
    pub fn describe(&self, function: FunctionId) -> String {
        let exported = || {
            let mut exports = self.exports.iter();
            let export = exports.find(|e| e.function() == Some(function))?;
            Some(&*export.name)
        };
        self.symbol(function).or_else(exported).map_or_else(|| format!("#{}", function.0), From::from)
    }

    /// Names `function` as the place of an error.
    pub fn blame(&self, function: FunctionId, cause: Error) -> Error {
        Error::Function { name: self.describe(function), cause: Box::new(cause) }
    }

    pub fn export(&self, name: &str, kind: ExternalKind) -> Option<u32> {
        let export = self.exports.iter().find(|e| e.name == name && e.kind == kind);
        export.map(|export| export.index)
    }

    pub fn imported_function(&self, name: ImportName) -> Option<FunctionId> {
        self.function_indices().find(|&function| self.function_import(function) == Some(name))
    }

    pub fn exported_function(&self, name: &str) -> Option<FunctionId> {
        self.export(name, ExternalKind::Func).map(FunctionId)
    }

    pub fn exported_global(&self, name: &str) -> Option<GlobalId> {
        self.export(name, ExternalKind::Global).map(GlobalId)
    }

    pub fn find_function(&self, symbol: &str) -> Option<FunctionId> {
        let named = || self.function_indices().find(|&function| self.symbol(function) == Some(symbol));
        self.exported_function(symbol).or_else(named).map(|found| self.resolve(found))
    }

    pub fn find_global(&self, symbol: &str) -> Option<GlobalId> {
        let named = self.globals.find(|global| match global.source {
            GlobalSource::Import(import) => import.module == "env" && import.field == symbol,
            _ => global.name.as_deref() == Some(symbol),
        });
        named.or_else(|| self.exported_global(symbol))
    }

    pub fn find_tag(&self, symbol: &str) -> Option<TagId> {
        let named = self
            .tags
            .find(|tag| tag.import.map(|import| import.field).or(tag.name.as_deref()) == Some(symbol));
        named.or_else(|| self.export(symbol, ExternalKind::Tag).map(TagId))
    }

    pub fn export_function(&mut self, name: &'a str, function: FunctionId) {
        self.add_export(name, ExternalKind::Func, function.0);
    }

    pub fn export_global(&mut self, name: &'a str, global: GlobalId) {
        self.add_export(name, ExternalKind::Global, global.0);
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
        ty: TypeId,
        source: fn(Box<Body>) -> FunctionSource<'a>,
        build: impl FnOnce(&Self, &mut Body, &mut Code),
    ) -> FunctionId {
        let source = source(self.build_body(ty, build));
        self.functions.push(Function { ty, name: Some(name.into()), source })
    }

    /// A body of type `ty` whose operators `build` writes.
    pub fn build_body(&self, ty: TypeId, build: impl FnOnce(&Self, &mut Body, &mut Code)) -> Box<Body> {
        let mut body = Box::new(Body::new(self.signature(ty)));
        let mut code = Code::default();
        build(self, &mut body, &mut code);
        body.instrs = code.instrs;
        body
    }

    /// The index of a function import, which is added if it is missing.
    pub fn import_function(
        &mut self,
        name: ImportName<'a>,
        params: &[ValType],
        results: &[ValType],
    ) -> FunctionId {
        self.imported_function(name).unwrap_or_else(|| {
            let ty = self.intern_signature(params, results);
            self.functions.push(Function {
                ty,
                name: Some(name.field.into()),
                source: FunctionSource::Import(name),
            })
        })
    }

    /// Adds a mutable global.
    pub fn add_global(&mut self, name: &'a str, ty: ValType, source: GlobalSource<'a>) -> GlobalId {
        let ty = GlobalType { content_type: ty, mutable: true, shared: false };
        self.globals.push(Global { ty, name: Some(name.into()), source })
    }

    /// The constant global that holds one of a dynamic module's bases, imported if it is missing.
    pub fn import_base(&mut self, name: &'a str) -> GlobalId {
        self.find_global(name).unwrap_or_else(|| {
            let import = GlobalSource::Import(ImportName { module: "env", field: name });
            let base = self.add_global(name, ValType::I32, import);
            self.globals[base].ty.mutable = false;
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
    pub fn element_functions(&self, element: &Element) -> Result<Vec<Option<FunctionId>>> {
        Ok(match element.items.clone() {
            ElementItems::Functions(functions) => {
                let resolved = functions.into_iter().map(|f| f.map(|f| Some(self.resolve(FunctionId(f)))));
                resolved.collect::<Result<_, _>>()?
            }
            ElementItems::Expressions(_, exprs) => {
                let resolved = exprs.into_iter().map(|e| e.map(|e| self.referenced_function(&e)));
                resolved.collect::<Result<_, _>>()?
            }
        })
    }

    /// Every function that an element segment names, the added ones first.
    pub fn table_functions(&self) -> Result<Vec<FunctionId>> {
        let mut functions: Vec<_> =
            self.added_elements.iter().flat_map(|(_, added)| added).copied().collect();
        for element in &self.elements {
            functions.extend(self.element_functions(element)?.into_iter().flatten());
        }
        Ok(functions)
    }

    pub fn referenced_function(&self, expr: &ConstExpr) -> Option<FunctionId> {
        match expr.get_operators_reader().read() {
            Ok(Operator::RefFunc { function_index }) => Some(self.resolve(FunctionId(function_index))),
            _ => None,
        }
    }

    /// The first slot and the functions of a table that is filled as a linker does it: by one
    /// segment, to which [`Self::add_slots`] may have added.
    pub fn linked_slots(&self) -> Result<Option<(Offset, Vec<FunctionId>)>> {
        let added = self.added_elements.iter().flat_map(|(_, functions)| functions).copied();
        let element = match &self.elements[..] {
            [] => return Ok(self.added_elements.first().map(|&(first, _)| (first, added.collect()))),
            [element] => element,
            _ => return Ok(None),
        };
        let ElementKind::Active { table_index: None | Some(0), offset_expr } = &element.kind else {
            return Ok(None);
        };
        let functions: Option<Vec<FunctionId>> =
            self.element_functions(element)?.into_iter().chain(added.map(Some)).collect();
        Ok(Offset::of(offset_expr).zip(functions))
    }

    /// A slot for each of `functions` in a dynamic module, from its table's base. Those without one get one.
    pub fn slots_for(&mut self, functions: &[FunctionId]) -> Result<Vec<u32>> {
        let mut slots = FxHashMap::default();
        if let Some((first, present)) = self.linked_slots()? {
            for (slot, function) in (first.constant..).zip(present) {
                slots.entry(function).or_insert(slot);
            }
        }
        let first_added = self.dylink()?.map_or(0, |dylink| dylink.table_size);
        let mut added = Vec::new();
        let slot_of = |&function: &FunctionId| {
            *slots.entry(self.resolve(function)).or_insert_with_key(|&function| {
                added.push(function);
                first_added + added.len() as u32 - 1
            })
        };
        let found = functions.iter().map(slot_of).collect();
        if !added.is_empty() {
            let base = Some(self.import_base("__table_base"));
            self.add_slots(Offset { base, constant: first_added }, added)?;
        }
        Ok(found)
    }

    /// The value of a global that the input sets to a number, as it does for an exported variable.
    pub fn constant_of(&self, global: GlobalId) -> Option<u32> {
        let GlobalSource::Input(init) = &self.globals[global].source else { return None };
        Offset::of(init).filter(|offset| offset.base.is_none()).map(|offset| offset.constant)
    }

    /// Grows the first table, and puts `functions` at `first`, which is where it ended.
    pub fn add_slots(&mut self, first: Offset, functions: Vec<FunctionId>) -> Result<()> {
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
