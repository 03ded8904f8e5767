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

use crate::analysis::{Address, Nesting, trace_frame};
use crate::error::Result;
use crate::lind;
use crate::passes::{BodyPass, Subject};
use crate::wasm::{Body, Callee, Code, FunctionId, GlobalId, I32, IdSet, Local, Module, Op};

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
    /// LLVM publishes each new bottom at once, so no values need be followed to tell.
    fn may_allocate_after_setjmp(&self, body: &Body) -> bool {
        // For each open construct, the number of loops that it is or lies in. The outermost is LLVM's
        // own, which repeats only to go on after a `setjmp`.
        let mut nesting = Nesting::new(body, 0);
        let mut follows_setjmp = false;
        body.ops().enumerate().any(|(position, op)| {
            nesting.step(op, |&loops| loops + u32::from(matches!(op, Op::Loop(_))));
            follows_setjmp |= matches!(op, Op::Call(Callee::Direct(callee)) if callee == self.marker);
            matches!(op, Op::GlobalSet(global) if global == self.stack_pointer)
                && (follows_setjmp || nesting.innermost().data > 1)
                && may_publish_lower_bottom(body, position)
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

/// Whether the straight code before `position` may lower an address, and the function goes on after it.
fn may_publish_lower_bottom(body: &Body, position: usize) -> bool {
    let is_straight = |op: &Op| {
        !matches!(op, Op::Call(_) | Op::GlobalSet(_) | Op::BrIf(_)) && op.opens().is_none() && !op.ends_arm()
    };
    let (before, after) = (&body.instrs[..position], &body.instrs[position + 1..]);
    let mut before = before.iter().rev().map(|instr| instr.op).take_while(is_straight);
    let next = after.iter().map(|instr| instr.op).find(|op| !is_straight(op) || op.diverges());
    next.is_some_and(|op| op != Op::Return)
        && before.any(|op| matches!(op, Op::I32_SUB | Op::I32_AND | Op::I32Const(..0)))
}

impl BodyPass for StackReset {
    fn applies_to(&self, function: &Subject) -> bool {
        function.summary().calls(self.marker)
    }

    fn run(&self, function: &mut Subject) -> Result<()> {
        let Subject { module, body, .. } = function;
        if !self.may_allocate_after_setjmp(body) {
            return Ok(());
        }
        let addresses = trace_frame(module, body, self.stack_pointer);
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
