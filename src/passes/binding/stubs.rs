//! The small functions through which a reference is called or located.

use super::{Call, Place};
use crate::description::cell;
use crate::lind;
use crate::wasm::{
    Body, Callee, Code, FunctionId, FunctionSource, GlobalId, I32, I64, Local, Module, Op, TypeId,
};

/// Adds the function that calls a reference which is unbound, or has another type than `ty`. Its call
/// through the table is adapted like any other.
pub fn add_slow_path(module: &mut Module, ty: TypeId, unbound: FunctionId) -> FunctionId {
    let signature = module.signature(ty).clone();
    let with_reference = module.intern_signature(&[signature.params(), &[I32]].concat(), signature.results());
    let name = format!("__lind_cc_call_reference_{}", ty.0);
    module.add_function(name, with_reference, FunctionSource::Generated, |_, body, code| {
        let reference = Op::LocalGet(Local(signature.params().len() as u32));
        let address = [reference, Op::load(I32, cell::ADDRESS)];
        code.extend(address.into_iter().chain([Op::I32_EQZ]));
        code.begin_if(body);
        code.extend([reference, Op::call(unbound), Op::End]);
        code.extend(body.params().take(signature.params().len()).map(Op::LocalGet));
        code.extend(address.into_iter().chain([Op::Call(Callee::Indirect { ty, table: 0 })]));
    })
}

/// A stub keeps no state, so it needs no instrumentation: a rewind takes the same way through it.
pub fn build_stub(module: &Module, place: Place, call: &Call, uses_tail_calls: bool) -> Box<Body> {
    let ty = module.functions[call.function].ty;
    let leave = |code: &mut Code, callee| match uses_tail_calls {
        true => code.push(Op::TailCall(callee)),
        false => code.extend([Op::Call(callee), Op::Return]),
    };
    module.build_body(ty, |_, body, code| {
        let callee = body.new_local(I32);
        code.extend(place.load(call.reference, cell::CALLEE).into_iter().chain([Op::LocalTee(callee)]));
        code.begin_if(body);
        code.extend(body.params().chain([callee]).map(Op::LocalGet));
        leave(code, Callee::Indirect { ty, table: 0 });
        code.push(Op::End);
        code.extend(body.params().map(Op::LocalGet).chain(place.address_of(call.reference)));
        leave(code, Callee::Direct(call.slow_path));
    })
}

/// Adds the function from a reference to a thread-local variable's distance from `thread_base`.
pub fn add_locator(module: &mut Module, thread_base: GlobalId, has_uniform_abi: bool) -> FunctionId {
    let ty = module.intern_signature(&[I32], &[I32]);
    let (params, result) =
        if has_uniform_abi { (&[I64; lind::FPCAST_PARAMS][..], I64) } else { (&[][..], I32) };
    let of_owner = module.intern_signature(params, &[result]);
    module.add_function("__lind_cc_locate_thread_local", ty, FunctionSource::Helper, |_, body, code| {
        let offset = [Op::LocalGet(Local(0)), Op::load(I32, cell::ADDRESS)];
        let owner = [Op::LocalGet(Local(0)), Op::load(I32, cell::CALLEE)];
        code.extend(owner.into_iter().chain([Op::I32_EQZ]));
        code.begin_if(body);
        code.extend(offset.into_iter().chain([Op::Return, Op::End]));
        code.extend(params.iter().map(|&ty| Op::Zero(ty)).chain(owner));
        code.push(Op::Call(Callee::Indirect { ty: of_owner, table: 0 }));
        if has_uniform_abi {
            code.push(Op::I32_WRAP_I64);
        }
        code.extend(offset.into_iter().chain([Op::I32_ADD, Op::GlobalGet(thread_base), Op::I32_SUB]));
    })
}
