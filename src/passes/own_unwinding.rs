//! Defines the two imports by which a thread unwinds and rewinds a part of its stack, without the host.
//!
//! ```text
//! unwind-to-base(header)                   if REWINDING: become NORMAL
//!                                          else: start UNWINDING into header
//!
//! call-as-base(body, arg, header, rewinds) if NORMAL and rewinds: start REWINDING from header
//!                                          body(arg)
//!                                          if UNWINDING into header: become NORMAL, and return 1
//! ```
//!
//! The host's own unwinding passes through a base, which has nothing to save: until this pass it counts
//! as the host's function, whose callers keep all arguments.

use crate::error::{Result, refuse};
use crate::lind::{self, FPCAST_PARAMS, NORMAL, REWINDING, UNWINDING, shim};
use crate::wasm::{Callee, Code, FunctionSource, GlobalId, I32, I64, Local, Module, Op};

#[derive(Clone, Copy)]
struct Globals {
    state: GlobalId,
    header: GlobalId,
}

impl Globals {
    fn start(self, code: &mut Code, state: i32, header: Local) {
        code.extend([Op::LocalGet(header), Op::GlobalSet(self.header)]);
        code.extend([Op::I32Const(state), Op::GlobalSet(self.state)]);
    }

    fn stop(self, code: &mut Code) {
        code.extend([Op::I32Const(NORMAL), Op::GlobalSet(self.state)]);
    }
}

/// Without Asyncify, a base only calls its body, and unwinding traps.
pub fn define(module: &mut Module, has_uniform_abi: bool) -> Result<()> {
    let globals = module.find_global(lind::ASYNCIFY_STATE).zip(module.find_global(lind::ASYNCIFY_DATA));
    let globals = globals.map(|(state, header)| Globals { state, header });
    define_unwinding(module, globals)?;
    define_base(module, globals, has_uniform_abi)
}

fn define_unwinding(module: &mut Module, globals: Option<Globals>) -> Result<()> {
    let Some(import) = module.imported_function(shim::UNWIND_TO_BASE) else { return Ok(()) };
    let ty = module.intern_signature(&[I32], &[]);
    if module.function_type(import) != module.signature(ty) {
        refuse!("`{}` must have the type {}", shim::UNWIND_TO_BASE.field, module.signature(ty));
    }
    let body = module.build_body(ty, |_, body, code| {
        let Some(globals) = globals else { return code.push(Op::Unreachable) };
        code.push(Op::GlobalGet(globals.state));
        code.begin_if(body);
        globals.stop(code);
        code.extend([Op::Return, Op::End]);
        globals.start(code, UNWINDING, Local(0));
    });
    module.functions[import].source = FunctionSource::Helper(body);
    Ok(())
}

fn define_base(module: &mut Module, globals: Option<Globals>, has_uniform_abi: bool) -> Result<()> {
    let Some(import) = module.imported_function(shim::CALL_AS_BASE) else { return Ok(()) };
    let ty = module.intern_signature(&[I32; 4], &[I32]);
    if module.function_type(import) != module.signature(ty) {
        refuse!("`{}` must have the type {}", shim::CALL_AS_BASE.field, module.signature(ty));
    }
    let [slot, argument, header, rewinds] = [0, 1, 2, 3].map(Local);
    let mut call = vec![Op::LocalGet(argument)];
    if has_uniform_abi {
        let ty = module.intern_signature(&[I64; FPCAST_PARAMS], &[I64]);
        call.push(Op::I64_EXTEND_I32_U);
        call.extend([Op::Zero(I64); FPCAST_PARAMS - 1]);
        call.extend([Op::LocalGet(slot), Op::Call(Callee::Indirect { ty, table: 0 }), Op::DROP]);
    } else {
        let ty = module.intern_signature(&[I32], &[]);
        call.extend([Op::LocalGet(slot), Op::Call(Callee::Indirect { ty, table: 0 })]);
    }
    let body = module.build_body(ty, |_, body, code| {
        let Some(globals) = globals else { return code.extend(call.into_iter().chain([Op::I32Const(0)])) };
        code.extend([Op::GlobalGet(globals.state), Op::I32_EQZ, Op::LocalGet(rewinds), Op::I32_AND]);
        code.begin_if(body);
        globals.start(code, REWINDING, header);
        code.push(Op::End);
        code.extend(call);
        code.extend([Op::GlobalGet(globals.header), Op::LocalGet(header), Op::I32_EQ]);
        code.extend([Op::GlobalGet(globals.state), Op::I32_AND]);
        code.begin_if(body);
        globals.stop(code);
        code.extend([Op::I32Const(1), Op::Return, Op::End, Op::I32Const(0)]);
    });
    module.functions[import].source = FunctionSource::Helper(body);
    Ok(())
}
