//! The description of each table slot, kept in linear memory for the code to look up.
//!
//! The map has a byte with the class of each of the module's own slots, and after those a byte with
//! the expectation of each. Then come their [keys](process_slots), for our loader. Of other modules'
//! slots, only the C library's variadic functions are described.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::dispatcher::{Description, EXPECTATION_SHIFT};
use super::shape::Expectation;
use super::{can_widen, process_slots};
use crate::analysis::{CallGraph, Convention};
use crate::error::Result;
use crate::lind;
use crate::wasm::{
    Body, Code, Data, Export, FuncType, FunctionId, FunctionSource, GlobalId, GlobalSource, I32, Local,
    Module, Offset, Op, TypeId,
};

/// Numbers the signatures in the table from one. Variadic functions have classes of their own.
#[derive(Default)]
pub struct Classes {
    pub types: Vec<TypeId>,
    numbers: FxHashMap<(FuncType, bool), u8>,
    /// The number of parameters of each variadic class.
    variadic_params: Vec<usize>,
}

impl Classes {
    /// The class of a signature that no function in the table has.
    const ABSENT: u8 = u8::MAX;

    /// The class that a call most likely goes to.
    pub fn find(&self, signature: &FuncType, has_list: bool) -> u8 {
        let find = |is_variadic| self.numbers.get(&(signature.clone(), is_variadic)).copied();
        find(has_list).or_else(|| find(false)).unwrap_or(Self::ABSENT)
    }

    /// The same, for a call that may leave the module.
    pub fn find_key(&self, signature: &FuncType, has_list: bool) -> u16 {
        process_slots::key(signature, has_list && self.numbers.contains_key(&(signature.clone(), true)))
    }

    pub fn has_variadics(&self) -> bool {
        !self.variadic_params.is_empty()
    }

    /// Whether the last argument of such a call may be where a variadic function has its list.
    pub fn may_take_list_from(&self, call: &FuncType) -> bool {
        call.params().last() == Some(&I32) && self.variadic_params.contains(&call.params().len())
    }

    fn describe(&mut self, module: &Module, ty: TypeId, convention: Convention) -> Description {
        let signature = module.signature(ty);
        let Some(expectation) = Expectation::new(convention, signature) else {
            return Description::default();
        };
        let class = match self.numbers.entry((signature.clone(), expectation.is_variadic())) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) if can_widen(signature) && self.types.len() + 1 < Self::ABSENT.into() => {
                self.types.push(ty);
                self.variadic_params.extend(expectation.is_variadic().then_some(signature.params().len()));
                *new.insert(self.types.len() as u8)
            }
            Entry::Vacant(_) => return Description::default(),
        };
        Description { class, expectation }
    }
}

pub struct SlotMap {
    pub table_base: Option<GlobalId>,
    pub slots: u32,
    address: Offset,
    pub classes: Classes,
    /// The cells that hold the slots of the C library's variadic functions.
    pub foreign: Vec<(GlobalId, Description)>,
}

impl SlotMap {
    /// `functions` fill the slots from `first` on, and `spare` more slots follow them. Returns
    /// `None` if the module has no room for the map.
    pub fn add(
        module: &mut Module,
        graph: &CallGraph,
        first: Offset,
        functions: &[FunctionId],
        spare: usize,
        has_keys: bool,
    ) -> Result<Option<Self>> {
        let mut classes = Classes::default();
        let mut occupants = vec![None; first.constant as usize];
        occupants.extend(functions.iter().copied().map(Some));
        occupants.resize(occupants.len() + spare, None);
        if module.exported_function(lind::START).is_none() && module.is_dynamic() {
            // The host appends a library's exports to the table in this order.
            let published = module.exports.iter().filter(|export| !lind::is_private_export(&export.name));
            occupants.extend(published.filter_map(Export::function).map(Some));
        }
        let (mut descriptions, mut keys) = (Vec::new(), Vec::new());
        for occupant in occupants {
            let (mut description, mut key) = (Description::default(), 0);
            if let Some(function) = occupant {
                description = classes.describe(
                    module,
                    module.functions[function].ty,
                    graph.convention(module, function),
                );
                key =
                    process_slots::key(module.function_type(function), description.expectation.is_variadic());
            }
            descriptions.push(description);
            if has_keys {
                keys.extend(key.to_le_bytes());
            }
        }
        let foreign = describe_foreign(module, &mut classes);

        let slots = descriptions.len() as u32;
        let Some(address) = reserve_memory(module, 2 * slots + keys.len() as u32)? else { return Ok(None) };
        let bytes = descriptions
            .iter()
            .map(|slot| slot.class)
            .chain(descriptions.iter().map(|slot| slot.expectation.0));
        store(module, address, bytes.chain(keys).collect());
        Ok(Some(Self { table_base: first.base, slots, address, classes, foreign }))
    }

    /// From the memory base.
    pub fn keys_offset(&self) -> u32 {
        self.address.constant + 2 * self.slots
    }

    /// Opens an `if` that runs when the slot in the local `slot` is one of the module's own.
    pub fn begin_if_own(&self, body: &mut Body, code: &mut Code, slot: Local) {
        code.push(Op::LocalGet(slot));
        code.apply_base(self.table_base, Op::I32_SUB);
        code.extend([Op::u32_const(self.slots), Op::I32_LT_U]);
        code.begin_if(body);
    }

    /// Replaces the own slot on the stack by its class.
    pub fn load_class(&self, code: &mut Code) {
        self.load(code, 0);
    }

    fn load(&self, code: &mut Code, start: u32) {
        code.apply_base(self.table_base, Op::I32_SUB);
        code.apply_base(self.address.base, Op::I32_ADD);
        code.push(Op::load_byte(self.address.constant + start));
    }

    /// Adds a function from any slot to its description.
    pub fn add_lookup(&self, module: &mut Module) -> FunctionId {
        let ty = module.intern_signature(&[I32], &[I32]);
        module.add_function("__lind_cc_describe_slot", ty, FunctionSource::Helper, |_, body, code| {
            let slot = Local(0);
            self.begin_if_own(body, code, slot);
            code.push(Op::LocalGet(slot));
            self.load(code, self.slots);
            code.extend([Op::I32Const(EXPECTATION_SHIFT), Op::I32_SHL, Op::LocalGet(slot)]);
            self.load_class(code);
            code.extend([Op::I32_OR, Op::Return, Op::End]);
            for &(cell, description) in &self.foreign {
                code.extend([Op::LocalGet(slot), Op::GlobalGet(cell), Op::I32_EQ]);
                code.begin_if(body);
                code.extend([Op::I32Const(description.number()), Op::Return, Op::End]);
            }
            code.push(Op::I32Const(Description::default().number()));
        })
    }
}

fn describe_foreign(module: &mut Module, classes: &mut Classes) -> Vec<(GlobalId, Description)> {
    let mut foreign = Vec::new();
    for cell in module.globals.ids() {
        if let GlobalSource::Import(import) = module.globals[cell].source
            && import.module == "GOT.func"
            && let Some(known) = lind::variadic_in_libc(import.field)
            && module.exported_function(import.field).is_none()
        {
            let ty = module
                .intern_signature(&vec![I32; known.fixed + 1], if known.returns_int { &[I32] } else { &[] });
            foreign.push((cell, classes.describe(module, ty, Convention::of_library_function(known))));
        }
    }
    foreign
}

/// Finds room after a dynamic module's data, or at the top of a static one's stack.
fn reserve_memory(module: &mut Module, size: u32) -> Result<Option<Offset>> {
    if let Some(mut dylink) = module.dylink()? {
        let address =
            Offset { base: Some(module.import_base(lind::MEMORY_BASE)), constant: dylink.memory_size };
        dylink.memory_size += size;
        module.set_dylink(&dylink);
        return Ok(Some(address));
    }
    let Some(stack_pointer) = module.find_global(lind::STACK_POINTER) else { return Ok(None) };
    let source = &mut module.globals[stack_pointer].source;
    let GlobalSource::Input(init) = source else { return Ok(None) };
    let Some(constant) = Offset::of(init).and_then(|top| top.constant.checked_sub(size.next_multiple_of(16)))
    else {
        return Ok(None);
    };
    *source = GlobalSource::Integer(constant.cast_signed());
    Ok(Some(Offset { base: None, constant }))
}

/// Lind instantiates a library in a forked child before the child has any memory, so an active
/// segment would crash it. A dynamic module stores the map when it is relocated, which is once.
fn store(module: &mut Module, address: Offset, map: Vec<u8>) {
    let (Some(base), Some(relocate)) = (address.base, module.exported_function(lind::APPLY_DATA_RELOCS))
    else {
        return module.data.push(Data::Generated(Some(address), map));
    };
    let (size, ty) = (map.len() as u32, module.functions[relocate].ty);
    let segment = module.add_passive_data(map);
    let wrapper = module.add_function("__lind_cc_relocate", ty, FunctionSource::Generated, |_, _, code| {
        code.extend([Op::GlobalGet(base), Op::u32_const(address.constant), Op::I32_ADD]);
        code.extend([Op::I32Const(0), Op::u32_const(size), Op::MemoryInit(segment), Op::call(relocate)]);
    });
    for export in module.exports.iter_mut().filter(|export| export.name == lind::APPLY_DATA_RELOCS) {
        export.index = wrapper.0;
    }
}
