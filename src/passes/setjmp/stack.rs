//! Gives back the stack that a function took between its `setjmp` and the `longjmp` to it.
//!
//! Natively the jump resets the stack pointer. LLVM's handler goes on with the bottom that the
//! frame had when the jump came, so each jump out of a variable-length array's scope would leak the
//! array. Our `<setjmp.h>` makes a call after each return from `setjmp`, which becomes:
//!
//! ```text
//! if setjmp returned zero:  note __stack_pointer, and each local that may hold the bottom
//! else:                     raise them to what was noted
//! ```
//!
//! Such a local may hold another variable. If that has changed since `setjmp`, C leaves its value open.

use crate::analysis::{Address, Nesting, Values, lowers_bottom, trace_frame};
use crate::error::Result;
use crate::lind;
use crate::passes::{BodyPass, Subject};
use crate::wasm::{Body, Code, FunctionId, GlobalId, I32, IdSet, Local, Module, Op};

pub struct StackReset {
    marker: FunctionId,
    stack_pointer: GlobalId,
}

impl StackReset {
    pub fn prepare(module: &Module) -> Option<Self> {
        let marker = module.find_function(lind::shim::SETJMP_RETURNED)?;
        Some(Self { marker, stack_pointer: module.find_global(lind::STACK_POINTER)? })
    }

    /// At `-O0` such a function allocates even its fixed variables one by one, but before any `setjmp`.
    fn may_allocate_after_setjmp(&self, body: &Body, addresses: &Values<Address>) -> bool {
        // For each open construct, whether it is or lies in a loop.
        let mut nesting = Nesting::new(body, false);
        let mut follows_setjmp = false;
        body.ops().enumerate().any(|(position, op)| {
            nesting.step(op, |&is_in_loop| is_in_loop || matches!(op, Op::Loop(_)));
            follows_setjmp |= op == Op::call(self.marker);
            (follows_setjmp || nesting.innermost().data) && lowers_bottom(op, addresses.result(position))
        })
    }

    /// The result of `setjmp` is on the stack, and stays there.
    fn write_reset(&self, body: &mut Body, code: &mut Code, bottoms: &[Local]) {
        let in_locals = bottoms.iter().map(|&local| (Op::LocalGet(local), Op::LocalSet(local)));
        let places =
            in_locals.chain([(Op::GlobalGet(self.stack_pointer), Op::GlobalSet(self.stack_pointer))]);
        let places: Vec<_> = places.map(|(get, set)| (get, set, body.new_local(I32))).collect();
        let result = body.new_local(I32);
        code.push(Op::LocalTee(result));
        code.begin_if(body);
        for &(get, set, noted) in &places {
            code.extend([
                Op::LocalGet(noted),
                get,
                Op::LocalGet(noted),
                get,
                Op::I32_GT_U,
                Op::I32_SELECT,
                set,
            ]);
        }
        code.push(Op::Else);
        for &(get, _, noted) in &places {
            code.extend([get, Op::LocalSet(noted)]);
        }
        code.extend([Op::End, Op::LocalGet(result)]);
    }
}

impl BodyPass for StackReset {
    fn applies_to(&self, function: &Subject) -> bool {
        function.summary().calls(self.marker)
    }

    fn run(&self, function: &mut Subject) -> Result<()> {
        let Subject { module, body, .. } = function;
        let addresses = trace_frame(module, body, self.stack_pointer);
        if !self.may_allocate_after_setjmp(body, &addresses) {
            return Ok(());
        }
        // Each handler sets the stack pointer from the local that holds the bottom.
        let sources =
            body.ops().zip(body.ops().skip(1)).filter(|&(_, next)| next == Op::GlobalSet(self.stack_pointer));
        let published: IdSet<Local> = sources.filter_map(|(source, _)| source.local()).collect();
        body.rewrite_at(|body, code, position, op| {
            if op == Op::call(self.marker) {
                let is_bottom =
                    |&(local, value): &(Local, Address)| published.contains(local) && value.may_be_bottom();
                let bottoms: Vec<Local> =
                    addresses.locals_after(position).filter(is_bottom).map(|(local, _)| local).collect();
                self.write_reset(body, code, &bottoms);
            }
            code.push(op);
        });
        Ok(())
    }
}
