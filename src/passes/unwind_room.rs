//! Defines the system call that unwinds the stack into memory of the caller's choice.
//!
//! The host unwinds into the part of the stack that is not in use, which may be too small. The C
//! library can make a call through this import instead, and name other room:
//!
//! ```text
//! make-syscall-with-room(start, end, ARGS)   is   make-syscall(ARGS)
//!                                                 if UNWINDING: position = start; limit = end
//! ```
//!
//! The buffer's header stays where the host put it. Until this pass, which is the last, the import
//! counts as the host's own system call.

use crate::error::{Result, refuse};
use crate::lind::{self, shim};
use crate::wasm::{FunctionSource, I32, Module, Op};

pub fn define(module: &mut Module) -> Result<()> {
    let Some(import) = module.imported_function(shim::SYSCALL_WITH_ROOM) else { return Ok(()) };
    let signature = module.function_type(import).clone();
    let [I32, I32, arguments @ ..] = signature.params() else {
        refuse!("`{}` must take the start and the end of the room first", shim::SYSCALL_WITH_ROOM.field);
    };
    let syscall = module.import_function(lind::MAKE_SYSCALL, arguments, signature.results());
    let real = module.function_type(syscall);
    if (real.params(), real.results()) != (arguments, signature.results()) {
        refuse!("`{}` must go on with the parameters of {real}", shim::SYSCALL_WITH_ROOM.field);
    }
    let asyncify = module.find_global(lind::ASYNCIFY_STATE).zip(module.find_global(lind::ASYNCIFY_DATA));
    let body = module.build_body(module.functions[import].ty, |_, body, code| {
        code.extend(body.params().skip(2).map(Op::LocalGet));
        code.push(Op::call(syscall));
        if let Some((state, header)) = asyncify {
            code.push(Op::GlobalGet(state));
            code.begin_if(body);
            for (bound, offset) in body.params().zip([lind::BUFFER_POSITION, lind::BUFFER_END]) {
                code.extend([Op::GlobalGet(header), Op::LocalGet(bound), Op::store(I32, offset)]);
            }
            code.push(Op::End);
        }
    });
    module.functions[import].source = FunctionSource::Helper(body);
    Ok(())
}
