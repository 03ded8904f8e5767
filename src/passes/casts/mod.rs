//! Makes calls of the wrong type work, as they do on real machines.
//!
//! In WebAssembly such a call traps. The cures here widen every argument to `i64`, drop the
//! surplus and pass zero for what is missing. For calls through pointers, [`adapt`] does so only
//! when the types differ, and [`uniform`] is Lind's ABI, which does so always. [`direct`] and
//! [`unprototyped`] are for calls by name.

pub mod adapt;
pub mod direct;
mod dispatcher;
mod slot_map;
pub mod uniform;
pub mod unprototyped;

use crate::wasm::{Code, F32, F64, FuncType, I32, I64, Local, Op, ValType};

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
