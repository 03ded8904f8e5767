//! Adapts an indirect call only if the callee has another type.
//!
//! ```text
//! call_indirect $T   becomes   if slot is ours and class_of[slot] != class($T):
//!                                  $target = slot;  slot = the slot of $T's adapter
//!                              call_indirect $T
//! ```
//!
//! `class_of` has one byte for each of the module's own table slots, in linear memory. An adapter
//! widens the arguments and calls the one dispatcher, which narrows them for the target's class,
//! so the code grows with the number of types and not with its square. The dispatcher calls
//! through the table too: the engine still checks every call.

use rustc_hash::FxHashMap;

use super::{call_narrow, call_wide, can_widen};
use crate::analysis::CallGraph;
use crate::error::Result;
use crate::lind;
use crate::wasm::{
    Body, Callee, Code, Data, ExternalKind, FuncType, FunctionSource, GlobalSource, I32, I64, Module, Offset,
    Op,
};

/// The class of a slot whose calls are never adapted.
const OPAQUE: u8 = 0;

/// A check takes some forty bytes. A function with more indirect calls than this has it written
/// out in its loops only, and calls it elsewhere.
const MOST_INLINE_CHECKS: usize = 2;

pub struct Adapters {
    map: ClassMap,
    /// By call type.
    routes: FxHashMap<u32, Route>,
    first_added: u32,
}

/// How calls of one type are checked.
#[derive(Clone, Copy)]
struct Route {
    class: u8,
    /// The adapter's slot, counted from the table's base.
    adapter: u32,
    /// The check as a function from slot to slot.
    check: u32,
}

/// Where the classes are.
#[derive(Clone, Copy)]
struct ClassMap {
    table_base: Option<u32>,
    slots: u32,
    address: Offset,
    /// The global that tells an adapter which slot was meant.
    target: u32,
}

impl ClassMap {
    /// Runs `then` if the slot in the local `slot` is one of ours; `then` finds its class on the stack.
    fn if_own(self, body: &mut Body, code: &mut Code, slot: u32, then: impl FnOnce(&mut Body, &mut Code)) {
        let relative = |code: &mut Code| {
            code.push(Op::LocalGet(slot));
            code.extend(self.table_base.into_iter().flat_map(|base| [Op::GlobalGet(base), Op::I32_SUB]));
        };
        relative(code);
        code.extend([Op::u32_const(self.slots), Op::I32_LT_U, Op::If(body.plain_label())]);
        relative(code);
        code.extend(self.address.base.into_iter().flat_map(|base| [Op::GlobalGet(base), Op::I32_ADD]));
        code.push(Op::load_byte(self.address.constant));
        then(body, code);
        code.push(Op::End);
    }

    /// Replaces the slot on the stack by the adapter's, if its class is another. `slot` is a free local.
    fn write_check(self, body: &mut Body, code: &mut Code, route: Route, slot: u32) {
        let redirect = |body: &mut Body, code: &mut Code| {
            code.extend([Op::I32Const(route.class.into()), Op::I32_NE, Op::If(body.plain_label())]);
            code.extend([Op::LocalGet(slot), Op::GlobalSet(self.target), Op::u32_const(route.adapter)]);
            code.extend(self.table_base.into_iter().flat_map(|base| [Op::GlobalGet(base), Op::I32_ADD]));
            code.extend([Op::LocalSet(slot), Op::End]);
        };
        if self.table_base.is_some() {
            code.push(Op::LocalSet(slot));
            self.if_own(body, code, slot, redirect);
        } else {
            // Every slot is ours. Past the last one the call traps, whatever is read here.
            code.extend([Op::LocalTee(slot), Op::load_byte(self.address.constant)]);
            redirect(body, code);
        }
        code.push(Op::LocalGet(slot));
    }
}

impl Adapters {
    /// Returns `None` where there is nothing to adapt, or the module is not laid out by a linker.
    pub fn prepare(module: &mut Module, graph: &CallGraph) -> Result<Option<Self>> {
        let Some((first, functions)) = module.linked_slots()? else { return Ok(None) };
        let mut call_types: Vec<u32> =
            graph.summaries.iter().flat_map(|s| s.indirect_types.iter().copied()).collect();
        call_types.sort_unstable();
        call_types.dedup();
        call_types.retain(|&ty| can_widen(module.signature(ty)));
        let used_slots = first.constant + functions.len() as u32;
        if call_types.is_empty()
            || module.tables[0].ty.initial > u64::from(used_slots + lind::MAIN_TABLE_BASE)
        {
            return Ok(None);
        }

        let mut classes = Classes::default();
        let mut class_of = vec![OPAQUE; first.constant as usize];
        class_of.extend(functions.iter().map(|&f| classes.of(module, module.functions[f as usize].ty)));
        class_of.extend(call_types.iter().map(|_| OPAQUE));
        if module.export(lind::START, ExternalKind::Func).is_none() && module.is_dynamic() {
            // The loader appends a library's exports to the table in this order, and the
            // library's own pointers to them are those slots.
            let exported = module
                .exports
                .iter()
                .filter(|e| e.kind == ExternalKind::Func && !lind::is_private_export(&e.name));
            class_of.extend(
                exported.map(|export| classes.of(module, module.functions[export.index as usize].ty)),
            );
        }
        let slots = class_of.len() as u32;
        let Some(address) = reserve_memory(module, slots)? else { return Ok(None) };
        store_map(module, address, class_of);

        let target = module.add_global("__lind_cc_miscast_target", I32, GlobalSource::Integer(0));
        let map = ClassMap { table_base: first.base, slots, address, target };
        let first_added = module.functions.len() as u32;
        let width = classes.types.iter().map(|&ty| module.signature(ty).params().len()).max().unwrap_or(0);
        let dispatcher = add_dispatcher(module, &classes.types, width);
        let check_type = module.intern_signature(&[I32], &[I32]);
        let mut routes = FxHashMap::default();
        let mut adapters = Vec::new();
        for (adapter, ty) in (used_slots..).zip(call_types) {
            adapters.push(add_adapter(module, ty, map, dispatcher, width));
            // Where no function has the type, every call is a mismatch.
            let class = classes.find(module.signature(ty)).unwrap_or(u8::MAX);
            let route = Route { class, adapter, check: module.functions.len() as u32 };
            module.add_function(
                format!("__lind_cc_check_type_{ty}"),
                check_type,
                FunctionSource::Helper,
                |_, body, code| {
                    code.push(Op::LocalGet(0));
                    map.write_check(body, code, route, 0);
                },
            );
            routes.insert(ty, route);
        }
        module.add_slots(Offset { base: first.base, constant: used_slots }, adapters)?;
        Ok(Some(Self { map, routes, first_added }))
    }

    /// The functions that this pass added. A signal handler must not run before an adapter has
    /// read its target, and needs not: the target has its own check.
    pub fn added_functions(&self) -> std::ops::Range<usize> {
        self.first_added as usize..self.first_added as usize + 1 + 2 * self.routes.len()
    }

    pub fn run(&self, function: u32, body: &mut Body) {
        if function >= self.first_added {
            return;
        }
        let route_of = |op| match op {
            Op::Call(Callee::Indirect { ty, table: 0 }) | Op::TailCall(Callee::Indirect { ty, table: 0 }) => {
                self.routes.get(&ty)
            }
            _ => None,
        };
        let has_few = body.ops().filter_map(route_of).count() <= MOST_INLINE_CHECKS;
        let slot = body.new_local(I32);
        // For each open construct, whether it is or lies in a loop.
        let mut in_loop = vec![false];
        body.rewrite(|body, code, op| {
            let is_in_loop = in_loop.last() == Some(&true);
            match route_of(op) {
                Some(&route) if has_few || is_in_loop => self.map.write_check(body, code, route, slot),
                Some(route) => code.push(Op::call(route.check)),
                None if op.closes() => _ = in_loop.pop(),
                None => in_loop.extend(op.opens().map(|_| is_in_loop || matches!(op, Op::Loop(_)))),
            }
            code.push(op);
        });
    }
}

/// Numbers the signatures in the table from one.
#[derive(Default)]
struct Classes {
    types: Vec<u32>,
    numbers: FxHashMap<FuncType, u8>,
}

impl Classes {
    fn find(&self, signature: &FuncType) -> Option<u8> {
        self.numbers.get(signature).copied()
    }

    fn of(&mut self, module: &Module, ty: u32) -> u8 {
        let signature = module.signature(ty);
        self.find(signature).unwrap_or_else(|| {
            if !can_widen(signature) || self.types.len() + 1 == usize::from(u8::MAX) {
                return OPAQUE;
            }
            self.types.push(ty);
            self.numbers.insert(signature.clone(), self.types.len() as u8);
            self.types.len() as u8
        })
    }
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
    let source = &mut module.globals[stack_pointer as usize].source;
    let GlobalSource::Input(init) = source else { return Ok(None) };
    let bottom = Offset::of(init).and_then(|top| top.constant.checked_sub(size.next_multiple_of(16)));
    bottom.inspect(|bottom| *source = GlobalSource::Integer(bottom.cast_signed()));
    Ok(bottom.map(|constant| Offset { base: None, constant }))
}

/// Lind instantiates a library in a forked child before the child has any memory, so an active
/// segment would crash it. A dynamic module stores the map when it is relocated, which is once.
fn store_map(module: &mut Module, address: Offset, class_of: Vec<u8>) {
    let (Some(base), Some(relocate)) =
        (address.base, module.export(lind::APPLY_DATA_RELOCS, ExternalKind::Func))
    else {
        return module.data.push(Data::Generated(Some(address), class_of));
    };
    let (size, ty) = (class_of.len() as u32, module.functions[relocate as usize].ty);
    let segment = module.add_passive_data(class_of);
    let wrapper = module.add_function("__lind_cc_relocate", ty, FunctionSource::Generated, |_, _, code| {
        code.extend([Op::GlobalGet(base), Op::u32_const(address.constant), Op::I32_ADD]);
        code.extend([Op::I32Const(0), Op::u32_const(size), Op::MemoryInit(segment), Op::call(relocate)]);
    });
    module.exports.iter_mut().filter(|e| e.name == lind::APPLY_DATA_RELOCS).for_each(|e| e.index = wrapper);
}

/// The dispatcher takes `width` wide arguments, a slot and its class.
fn add_dispatcher(module: &mut Module, class_types: &[u32], width: usize) -> u32 {
    let ty = module.intern_signature(&[vec![I64; width], vec![I32; 2]].concat(), &[I64]);
    module.add_function("__lind_cc_call_miscast", ty, FunctionSource::Generated, |module, body, code| {
        let (slot, class) = (width as u32, width as u32 + 1);
        let labels: Vec<_> = (0..=class_types.len()).map(|_| body.plain_label()).collect();
        code.extend(labels.iter().rev().map(|&label| Op::Block(label)));
        code.extend([Op::LocalGet(class), body.br_table(labels), Op::End, Op::Unreachable]);
        for &ty in class_types {
            code.push(Op::End);
            call_narrow(
                code,
                module.signature(ty),
                &[Op::LocalGet(slot), Op::Call(Callee::Indirect { ty, table: 0 })],
            );
            code.push(Op::Return);
        }
    })
}

fn add_adapter(module: &mut Module, ty: u32, map: ClassMap, dispatcher: u32, width: usize) -> u32 {
    module.add_function(
        format!("__lind_cc_adapt_type_{ty}"),
        ty,
        FunctionSource::Generated,
        |module, body, code| {
            let signature = module.signature(ty);
            let (slot, class) = (body.new_local(I32), body.new_local(I32));
            code.extend([Op::GlobalGet(map.target), Op::LocalSet(slot)]);
            map.if_own(body, code, slot, |body, code| {
                code.extend([Op::LocalTee(class), Op::If(body.plain_label())]);
                call_wide(
                    code,
                    signature,
                    width,
                    &[Op::LocalGet(slot), Op::LocalGet(class), Op::call(dispatcher)],
                );
                code.extend([Op::Return, Op::End]);
            });
            code.extend((0..body.param_count).map(Op::LocalGet));
            code.extend([Op::LocalGet(slot), Op::Call(Callee::Indirect { ty, table: 0 })]);
        },
    )
}
