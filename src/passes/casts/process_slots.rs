//! Miscast calls across the modules that our loader binds.
//!
//! The loader keeps a *key* for every slot of the process, which stands for its function's type. A
//! call compares that, whoever owns the slot. On a mismatch the adapter hands its wide arguments to the
//! owner's *entry*, since only the owner knows how to narrow them. Key zero is a slot of which nothing is known.

use super::dispatcher::Dispatcher;
use crate::description;
use crate::passes::ProcessSlots;
use crate::wasm::{
    Body, Callee, Code, FuncType, FunctionId, FunctionSource, I32, I64, Local, Module, Op, TypeId,
};

/// The number of wide arguments that an entry takes, before the slot and the shape.
pub const ENTRY_WIDTH: usize = 18;

/// Two types with one key would only lose the adapting of calls between them.
pub fn key(signature: &FuncType, is_variadic: bool) -> u16 {
    (description::signature(signature) as u16).max(2) & !1 | u16::from(is_variadic)
}

/// Replaces the slot on the stack by its key.
pub fn load_key(code: &mut Code, process: &ProcessSlots) {
    code.extend([Op::I32Const(1), Op::I32_SHL]);
    code.extend([Op::GlobalGet(process.memory_base), Op::load(I32, process.keys_field)]);
    code.extend([Op::I32_ADD, Op::load_short(0)]);
}

pub fn entry_type(module: &mut Module) -> TypeId {
    module.intern_signature(&[&[I64; ENTRY_WIDTH][..], &[I32; 2]].concat(), &[I64])
}

/// Pushes the first `width` parameters, and zeros up to `wanted`.
fn push_wide(body: &Body, code: &mut Code, width: usize, wanted: usize) {
    code.extend(body.params().take(width.min(wanted)).map(Op::LocalGet));
    code.extend((width..wanted).map(|_| Op::Zero(I64)));
}

/// In a function with `width` wide parameters: calls the entry of the module that owns `slot`.
pub fn call_owner(
    body: &Body,
    code: &mut Code,
    process: &ProcessSlots,
    ty: TypeId,
    width: usize,
    [slot, shape]: [Local; 2],
) {
    push_wide(body, code, width, ENTRY_WIDTH);
    // Nobody looked whether the call has a list. If it has none, the callee's guard makes one.
    code.extend([
        Op::LocalGet(slot),
        Op::LocalGet(shape),
        Op::I32Const(super::shape::Shape::HAS_LIST),
        Op::I32_OR,
    ]);
    code.extend([
        Op::LocalGet(slot),
        Op::call(process.find_entry),
        Op::Call(Callee::Indirect { ty, table: 0 }),
    ]);
}

/// Adds a function from a slot to whether its owner has an entry.
pub fn add_has_entry(module: &mut Module, process: &ProcessSlots) -> FunctionId {
    let ty = module.intern_signature(&[I32], &[I32]);
    module.add_function("__lind_cc_slot_has_entry", ty, FunctionSource::Generated, |_, body, code| {
        let slot = Op::LocalGet(Local(0));
        code.push(slot);
        load_key(code, process);
        code.begin_if(body);
        code.extend([slot, Op::call(process.find_entry), Op::I32Const(0), Op::I32_NE, Op::Return, Op::End]);
        code.push(Op::I32Const(0));
    })
}

/// Adds this module's entry. `lookup` gives a slot's description.
pub fn add_entry(module: &mut Module, lookup: FunctionId, dispatcher: Dispatcher) -> FunctionId {
    let ty = entry_type(module);
    module.add_function("__lind_cc_call_miscast_for_other", ty, FunctionSource::Generated, |_, body, code| {
        let [slot, shape] = [0, 1].map(|place| Op::LocalGet(Local((ENTRY_WIDTH + place) as u32)));
        push_wide(body, code, ENTRY_WIDTH, dispatcher.width);
        code.extend([slot, slot, Op::call(lookup), shape, Op::call(dispatcher.function)]);
    })
}
