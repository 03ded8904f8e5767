//! Adapts an indirect call only if the callee has another type.
//!
//! ```text
//! call_indirect $T   becomes   if slot is ours and its class is not that of $T:
//!                                  $target = slot;  slot = the slot of $T's adapter
//!                              call_indirect $T
//! ```
//!
//! The classes are in a [`SlotMap`]. An adapter widens the arguments and calls the one
//! [`Dispatcher`], which narrows them for the target's class, so the code grows with the number of
//! types and not with its square.
//!
//! A variadic function is in another class than a plain one of its signature. Only a call that may
//! pass a list of arguments expects that class.
//!
//! A module that our loader binds compares [keys](process_slots) instead, which cover all modules.

use rustc_hash::FxHashMap;

use super::dispatcher::{Description, Dispatcher, FOREIGN_SHIFT};
use super::process_slots::{self, ENTRY_WIDTH};
use super::shape::Shape;
use super::slot_map::SlotMap;
use super::{call_wide, can_widen, indirect_calls_with_list, indirect_type};
use crate::analysis::{CallGraph, Nesting};
use crate::description::SlotKeys;
use crate::error::Result;
use crate::lind;
use crate::passes::{BodyPass, ProcessSlots, Subject};
use crate::wasm::{
    Body, Callee, Code, FuncType, FunctionId, FunctionSource, GlobalId, GlobalSource, I32, IdSet, Local,
    Module, Offset, Op, TypeId,
};

/// A check takes some forty bytes. A function with more indirect calls than this has it written
/// out in its loops only, and calls it elsewhere.
const MOST_INLINE_CHECKS: usize = 2;

/// Added to the slot that an adapter is told of, if the call may pass a list.
const WITH_LIST: i32 = i32::MIN;

pub struct Adapters {
    map: SlotMap,
    process: Option<ProcessSlots>,
    /// What the loader is to be told, if there is one.
    pub keys: SlotKeys,
    stack_pointer: Option<GlobalId>,
    /// The global that tells an adapter which slot was meant.
    target: GlobalId,
    /// By call type: how calls are checked, and that check as a function from slot to slot.
    routes: FxHashMap<TypeId, (Route, FunctionId)>,
    /// For the types where it matters: how calls that may pass a list are checked.
    routes_with_list: FxHashMap<TypeId, Route>,
    /// The functions that this pass added. A signal handler must not run before an adapter has
    /// read its target, and needs not: the target has its own check.
    pub added: IdSet<FunctionId>,
}

#[derive(Clone, Copy)]
struct Route {
    class: u8,
    key: u16,
    /// The adapter's slot, counted from the table's base.
    adapter: u32,
    /// Whether calls into other modules go to the adapter too.
    takes_foreign: bool,
    has_list: bool,
}

impl Adapters {
    /// Returns `None` where there is nothing to adapt, or the module is not laid out by a linker.
    pub fn prepare(
        module: &mut Module,
        graph: &CallGraph,
        process: Option<ProcessSlots>,
    ) -> Result<Option<Self>> {
        let Some((first, functions)) = module.linked_slots()? else { return Ok(None) };
        let call_types: IdSet<TypeId> =
            graph.summaries().flat_map(|(_, summary)| &summary.indirect_types).copied().collect();
        let call_types: Vec<TypeId> =
            call_types.iter().filter(|&ty| can_widen(module.signature(ty))).collect();
        let used_slots = first.constant + functions.len() as u32;
        if call_types.is_empty() && process.is_none()
            || module.tables[0].ty.initial > u64::from(used_slots + lind::MAIN_TABLE_BASE)
        {
            return Ok(None);
        }
        let spare = call_types.len() + usize::from(process.is_some());
        let Some(map) = SlotMap::add(module, graph, first, &functions, spare, process.is_some())? else {
            return Ok(None);
        };

        let first_added = module.functions.next_id();
        let target = module.add_global("__lind_cc_miscast_target", I32, GlobalSource::Integer(0));
        let has_variadics = map.classes.has_variadics();
        // A variadic callee, or another module's, needs even the arguments that no function here has parameters for.
        let widest =
            map.classes.types.iter().chain(call_types.iter().filter(|_| has_variadics || process.is_some()));
        let mut width = widest.map(|&ty| module.signature(ty).params().len()).max().unwrap_or(0);
        if has_variadics && process.is_some() {
            width = width.max(ENTRY_WIDTH);
        }
        let dispatcher = Dispatcher::add(module, &map.classes.types, width, has_variadics, process);
        let has_entry = process.map(|process| process_slots::add_has_entry(module, &process));
        let lookup = map.add_lookup(module);
        let mut pass = Self {
            map,
            process,
            keys: SlotKeys::default(),
            stack_pointer: module.find_global(lind::STACK_POINTER),
            target,
            routes: FxHashMap::default(),
            routes_with_list: FxHashMap::default(),
            added: IdSet::default(),
        };

        let check_type = module.intern_signature(&[I32], &[I32]);
        let mut adapters = Vec::new();
        for (adapter, ty) in (used_slots..).zip(call_types) {
            adapters.push(pass.add_adapter(module, ty, lookup, has_entry, dispatcher));
            let signature = module.signature(ty);
            let route = pass.route(signature, adapter, false);
            if pass.map.classes.may_take_list_from(signature) {
                pass.routes_with_list.insert(ty, pass.route(signature, adapter, true));
            }
            let name = format!("__lind_cc_check_type_{}", ty.0);
            let check = module.add_function(name, check_type, FunctionSource::Helper, |_, body, code| {
                code.push(Op::LocalGet(Local(0)));
                pass.write_check(body, code, route, Local(0));
            });
            pass.routes.insert(ty, (route, check));
        }
        if process.is_some() {
            let entry = used_slots + adapters.len() as u32;
            pass.keys = SlotKeys { offset: pass.map.keys_offset(), count: pass.map.slots, entry };
            adapters.push(process_slots::add_entry(module, lookup, dispatcher));
        }
        module.add_slots(Offset { base: first.base, constant: used_slots }, adapters)?;
        pass.added = module.function_indices().filter(|&function| function >= first_added).collect();
        Ok(Some(pass))
    }

    fn route(&self, call: &FuncType, adapter: u32, has_list: bool) -> Route {
        let class = self.map.classes.find(call, has_list);
        // The call could be a miscast one of the C library's variadic functions.
        let fits =
            |callee: Description| callee.class != class && callee.expectation.params() <= call.params().len();
        let takes_foreign = self.map.foreign.iter().any(|&(_, callee)| fits(callee));
        Route { class, key: self.map.classes.find_key(call, has_list), adapter, takes_foreign, has_list }
    }

    fn add_adapter(
        &self,
        module: &mut Module,
        ty: TypeId,
        lookup: FunctionId,
        has_entry: Option<FunctionId>,
        dispatcher: Dispatcher,
    ) -> FunctionId {
        let name = format!("__lind_cc_adapt_type_{}", ty.0);
        module.add_function(name, ty, FunctionSource::Generated, |module, body, code| {
            let signature = module.signature(ty);
            let [slot, description, shape] = [(); 3].map(|()| body.new_local(I32));
            code.extend([Shape::HAS_LIST, 0].map(|flag| Op::I32Const(Shape::of(signature) | flag)));
            code.extend([Op::GlobalGet(self.target), Op::I32Const(WITH_LIST), Op::I32_AND]);
            code.extend([Op::I32_SELECT, Op::LocalSet(shape)]);
            code.extend([Op::GlobalGet(self.target), Op::I32Const(!WITH_LIST), Op::I32_AND]);
            code.extend([Op::LocalTee(slot), Op::call(lookup), Op::LocalTee(description)]);
            if let Some(has_entry) = has_entry.filter(|_| signature.params().len() <= ENTRY_WIDTH) {
                code.push(Op::I32_EQZ);
                code.begin_if(body);
                code.extend([
                    Op::LocalGet(slot),
                    Op::call(has_entry),
                    Op::I32Const(FOREIGN_SHIFT),
                    Op::I32_SHL,
                ]);
                code.extend([Op::LocalSet(description), Op::End, Op::LocalGet(description)]);
            }
            code.begin_if(body);
            let call = [
                Op::LocalGet(slot),
                Op::LocalGet(description),
                Op::LocalGet(shape),
                Op::call(dispatcher.function),
            ];
            call_wide(code, signature, dispatcher.width, &call);
            code.extend([Op::Return, Op::End]);
            code.extend(body.params().map(Op::LocalGet));
            code.extend([Op::LocalGet(slot), Op::Call(Callee::Indirect { ty, table: 0 })]);
        })
    }

    /// Replaces the slot on the stack by the adapter's, if its class is another. `slot` is a free local.
    fn write_check(&self, body: &mut Body, code: &mut Code, route: Route, slot: Local) {
        let redirect = |code: &mut Code| {
            code.push(Op::LocalGet(slot));
            if route.has_list {
                code.extend([Op::I32Const(WITH_LIST), Op::I32_OR]);
            }
            code.extend([Op::GlobalSet(self.target), Op::u32_const(route.adapter)]);
            code.apply_base(self.map.table_base, Op::I32_ADD);
            code.push(Op::LocalSet(slot));
        };
        let redirect_if_miscast = |body: &mut Body, code: &mut Code| {
            self.map.load_class(code);
            code.extend([Op::I32Const(route.class.into()), Op::I32_NE]);
            code.begin_if(body);
            redirect(code);
            code.push(Op::End);
        };
        if let Some(process) = &self.process {
            code.push(Op::LocalTee(slot));
            process_slots::load_key(code, process);
            code.extend([Op::I32Const(route.key.into()), Op::I32_NE]);
            code.begin_if(body);
            redirect(code);
            code.push(Op::End);
        } else if self.map.table_base.is_some() {
            code.push(Op::LocalSet(slot));
            self.map.begin_if_own(body, code, slot);
            code.push(Op::LocalGet(slot));
            redirect_if_miscast(body, code);
            if route.takes_foreign {
                code.push(Op::Else);
                redirect(code);
            }
            code.push(Op::End);
        } else {
            // Every slot is ours. Past the last one the call traps, whatever is read here.
            code.push(Op::LocalTee(slot));
            redirect_if_miscast(body, code);
        }
        code.push(Op::LocalGet(slot));
    }
}

impl BodyPass for Adapters {
    fn applies_to(&self, function: &Subject) -> bool {
        !function.summary().indirect_types.is_empty() && !self.added.contains(function.id)
    }

    fn run(&self, function: &mut Subject) -> Result<()> {
        let with_list = indirect_calls_with_list(function, self.stack_pointer, |ty| {
            self.routes_with_list.contains_key(&ty)
        });
        let body = &mut function.body;
        let route_of = |op| self.routes.get(&indirect_type(op)?);
        let has_few = body.ops().filter_map(route_of).count() <= MOST_INLINE_CHECKS;
        let slot = body.new_local(I32);
        // For each open construct, whether it is or lies in a loop.
        let mut nesting = Nesting::new(body, false);
        body.rewrite_at(|body, code, position, op| {
            nesting.step(op, |&is_in_loop| is_in_loop || matches!(op, Op::Loop(_)));
            match route_of(op) {
                Some(_) if with_list.binary_search(&position).is_ok() => {
                    let ty = indirect_type(op).expect("only indirect calls have routes");
                    self.write_check(body, code, self.routes_with_list[&ty], slot)
                }
                Some(&(route, _)) if has_few || nesting.innermost().data => {
                    self.write_check(body, code, route, slot)
                }
                Some(&(_, check)) => code.push(Op::call(check)),
                None => {}
            }
            code.push(op);
        });
        Ok(())
    }
}
