//! Moves clang 18's `setjmp` table from the heap to the stack.
//!
//! Clang 18 begins each function that calls `setjmp` with `malloc(40)`, and frees the block on the
//! ways out that it can see. That is slow, unsafe in a signal handler, and leaks when a C++
//! exception passes. Our runtime uses only the block's address, so stack space will do:
//!
//! ```text
//! t = malloc(40) ... free(p)   becomes   t = stack space ... if (p != t) free(p)
//! ```
//!
//! A function that does not have this shape is left as it is, which is correct too.

use crate::analysis::Summary;
use crate::lind;
use crate::wasm::{Body, Callee, I32, Module, Op};

const HEAP_TABLE_SIZE: i32 = 40;

pub struct StackTables {
    save_setjmp: u32,
    stack_pointer: u32,
}

impl StackTables {
    pub fn prepare(module: &Module) -> Option<Self> {
        let save_setjmp = module.find_function(lind::shim::SAVE_SETJMP)?;
        Some(Self { save_setjmp, stack_pointer: module.find_global(lind::STACK_POINTER)? })
    }

    pub fn run(&self, module: &Module, summary: &Summary, body: &mut Body) {
        let setjmps = summary.callees.iter().filter(|&&callee| callee == self.save_setjmp).count();
        if setjmps == 0 {
            return;
        }
        let Some((allocation, free_name)) = find_allocation(module, body) else { return };
        let is_free = |function: u32| {
            module.symbol(function) == Some(&free_name) && module.function_type(function).params() == [I32]
        };
        if !summary.callees.iter().copied().any(is_free) {
            return;
        }

        let (table, pointer) = (body.new_local(I32), body.new_local(I32));
        let mut positions = 0..;
        body.rewrite(|body, code, op| match (positions.next(), op) {
            (position, _) if position == Some(allocation) => code.extend([Op::DROP, Op::LocalGet(table)]),
            (_, Op::Call(Callee::Direct(function))) if is_free(function) => {
                code.extend([
                    Op::LocalTee(pointer),
                    Op::LocalGet(table),
                    Op::I32_NE,
                    Op::If(body.plain_label()),
                ]);
                code.extend([Op::LocalGet(pointer), op, Op::End]);
            }
            _ => code.push(op),
        });

        // Each setjmp needs an address of its own. The second word tells the runtime that it has one.
        let size = Op::u32_const((setjmps as u32 + 8).next_multiple_of(16));
        let (sp, get_table) = (self.stack_pointer, Op::LocalGet(table));
        let reserve = [Op::GlobalGet(sp), size, Op::I32_SUB, Op::LocalTee(table), Op::GlobalSet(sp)];
        let sign = [get_table, Op::I32Const(0), get_table, Op::I32_SUB, Op::store(I32, 4)];
        body.surround(&[reserve, sign].concat(), &[get_table, size, Op::I32_ADD, Op::GlobalSet(sp)]);
    }
}

/// The position of the table's `malloc`, which is the first call, and the name of its `free`.
fn find_allocation(module: &Module, body: &Body) -> Option<(usize, String)> {
    let position =
        body.ops().position(|op| matches!(op, Op::Call(_) | Op::Loop(_) | Op::BrIf(_)) || op.diverges())?;
    let Op::Call(Callee::Direct(malloc)) = body.instrs[position].op else { return None };
    let family = module.symbol(malloc)?.strip_suffix("malloc")?;
    let has_size = body.ops().take(position).any(|op| op == Op::I32Const(HEAP_TABLE_SIZE));
    has_size.then(|| (position, format!("{family}free")))
}
