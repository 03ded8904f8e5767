//! Makes calls of the wrong type work, as they do on real machines.
//!
//! In WebAssembly such a call traps. The cures here widen every argument to `i64`, drop the
//! surplus and pass zero for what is missing. For calls through pointers, [`adapt`] does so only
//! when the types differ, and [`uniform`] is Lind's ABI, which does so always. [`direct`] and
//! [`unprototyped`] are for calls by name, and [`list_guard`] works in the callee.

pub mod adapt;
pub mod direct;
mod dispatcher;
pub mod list_guard;
mod process_slots;
mod shape;
mod slot_map;
pub mod uniform;
pub mod unprototyped;

use crate::analysis::{STACK_ALIGNMENT, calls_with_list};
use crate::lind;
use crate::passes::Subject;
use crate::wasm::{
    Callee, Code, F32, F64, FuncType, FunctionSource, GlobalId, I32, I64, Local, Op, TypeId, ValType,
};

/// Whether every value of a signature fits an `i64`.
fn can_widen(ty: &FuncType) -> bool {
    let is_number = |ty: &ValType| matches!(*ty, I32 | I64 | F32 | F64);
    ty.results().len() <= 1 && ty.params().iter().chain(ty.results()).all(is_number)
}

fn widen(code: &mut Code, ty: Option<ValType>) {
    match ty {
        None => code.push(Op::Zero(I64)),
        Some(I32) => code.push(Op::I64_EXTEND_I32_U),
        Some(F32) => code.extend([Op::I32_REINTERPRET_F32, Op::I64_EXTEND_I32_U]),
        Some(F64) => code.push(Op::I64_REINTERPRET_F64),
        Some(_) => {}
    }
}

fn narrow(code: &mut Code, ty: Option<ValType>) {
    match ty {
        None => code.push(Op::DROP),
        Some(I32) => code.push(Op::I32_WRAP_I64),
        Some(F32) => code.extend([Op::I32_WRAP_I64, Op::F32_REINTERPRET_I32]),
        Some(F64) => code.push(Op::F64_REINTERPRET_I64),
        Some(_) => {}
    }
}

/// In a function of type `ty`: passes its parameters as `width` wide values to `call`, and
/// narrows the result.
fn call_wide(code: &mut Code, ty: &FuncType, width: usize, call: &[Op]) {
    for param in 0..width {
        let param_type = ty.params().get(param).copied();
        if param_type.is_some() {
            code.push(Op::LocalGet(Local(param as u32)));
        }
        widen(code, param_type);
    }
    code.extend(call.iter().copied());
    narrow(code, ty.results().first().copied());
}

/// In a function with wide parameters: passes them to `call` as `ty` has them, and widens the result.
fn call_narrow(code: &mut Code, ty: &FuncType, call: &[Op]) {
    for (param, &param_type) in (0..).zip(ty.params()) {
        code.push(Op::LocalGet(Local(param)));
        narrow(code, Some(param_type));
    }
    code.extend(call.iter().copied());
    widen(code, ty.results().first().copied());
}

/// The size of a variable argument, which is its alignment too.
fn size_in_list(ty: ValType) -> u32 {
    if let I64 | F64 = ty { 8 } else { 4 }
}

/// A function whose only call is a tail call may keep its frame below the stack pointer.
const ROOM_FOR_LIST_OF_ONE: i32 = lind::RED_ZONE + STACK_ALIGNMENT;

/// Takes stack for a list that holds `argument`, and pushes its address.
fn write_list_of_one(code: &mut Code, stack_pointer: GlobalId, argument: Local) {
    let list = Op::GlobalGet(stack_pointer);
    code.add_to_global(stack_pointer, -ROOM_FOR_LIST_OF_ONE);
    code.extend([list, Op::LocalGet(argument), Op::store(I32, 0), list]);
}

/// The type of a call through the table of functions.
fn indirect_type(op: Op) -> Option<TypeId> {
    match op {
        Op::Call(Callee::Indirect { ty, table: 0 }) | Op::TailCall(Callee::Indirect { ty, table: 0 }) => {
            Some(ty)
        }
        _ => None,
    }
}

/// The positions of the indirect calls that may pass a list, among those of the types that `matters` picks.
fn indirect_calls_with_list(
    function: &Subject,
    stack_pointer: Option<GlobalId>,
    matters: impl Fn(TypeId) -> bool,
) -> Vec<usize> {
    let calls = function.body.ops().enumerate().filter(|&(_, op)| indirect_type(op).is_some_and(&matters));
    let calls: Vec<usize> = calls.map(|(position, _)| position).collect();
    // A function of ours passes on whatever it was given, which may be a list.
    let is_compiled = matches!(function.module.functions[function.id].source, FunctionSource::Input(..));
    match stack_pointer {
        Some(stack_pointer) if is_compiled && !function.summary().has_legacy_try => {
            calls_with_list(function.module, &function.body, stack_pointer, &calls)
        }
        _ => calls,
    }
}
