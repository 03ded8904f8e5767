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
//! `free` is known by being handed the table, whatever its name and however it is called. A
//! function that does not have this shape is left as it is, which is correct too.

use crate::analysis::Values;
use crate::error::{Result, refuse};
use crate::lind;
use crate::passes::{BodyPass, Subject};
use crate::wasm::{Body, Callee, FunctionId, GlobalId, I32, Module, Op};

/// In bytes, each of which can stand for one `setjmp`; the first stands for none.
const HEAP_TABLE_SIZE: i32 = 40;
/// Where the table is among the arguments of `saveSetjmp`.
const TABLE_ARGUMENT: usize = 2;

pub struct StackTables {
    save_setjmp: FunctionId,
    stack_pointer: GlobalId,
}

/// Where a function gets its table, and the functions that it may give it back to.
struct Table {
    allocation: usize,
    releasers: Vec<FunctionId>,
}

impl StackTables {
    pub fn prepare(module: &Module) -> Option<Self> {
        let save_setjmp = module.find_function(lind::shim::SAVE_SETJMP)?;
        Some(Self { save_setjmp, stack_pointer: module.find_global(lind::STACK_POINTER)? })
    }

    fn find_table(&self, module: &Module, body: &Body) -> Option<Table> {
        let (allocation, malloc) = find_allocation(module, body)?;
        let tables = Values::trace(module, body, |position, op, operands: &[bool]| {
            position == allocation
                || op == Op::call(self.save_setjmp) && operands.get(TABLE_ARGUMENT) == Some(&true)
        });
        let free = format!("{}free", module.symbol(malloc)?.strip_suffix("malloc").unwrap_or_default());
        let (mut by_name, mut by_use) = (Vec::new(), Vec::new());
        for (position, op) in body.ops().enumerate() {
            let (Op::Call(Callee::Direct(callee)) | Op::TailCall(Callee::Direct(callee))) = op else {
                continue;
            };
            let signature = module.function_type(callee);
            if callee == self.save_setjmp && tables.is_reached(position) && !tables.result(position) {
                return None;
            } else if signature.params() != [I32] || !signature.results().is_empty() {
                continue;
            } else if module.symbol(callee) == Some(&free) {
                by_name.push(callee);
            } else if tables.operands(position).any(|is_table| is_table) {
                by_use.push(callee);
            }
        }
        let releasers = [by_name, by_use].concat();
        (!releasers.is_empty()).then_some(Table { allocation, releasers })
    }
}

impl BodyPass for StackTables {
    fn applies_to(&self, function: &Subject) -> bool {
        function.summary().calls(self.save_setjmp)
    }

    fn run(&self, function: &mut Subject) -> Result<()> {
        let setjmps = function.summary().callees.iter().filter(|&&callee| callee == self.save_setjmp).count();
        let Subject { module, body, .. } = function;
        let Some(Table { allocation, releasers }) = self.find_table(module, body) else {
            if setjmps >= HEAP_TABLE_SIZE as usize {
                refuse!(
                    "it calls setjmp {setjmps} times, which needs a table that lind-cc cannot find in its code"
                );
            }
            return Ok(());
        };

        let (table, pointer) = (body.new_local(I32), body.new_local(I32));
        body.rewrite_at(|body, code, position, op| match op {
            _ if position == allocation => code.extend([Op::DROP, Op::LocalGet(table)]),
            Op::Call(Callee::Direct(callee)) | Op::TailCall(Callee::Direct(callee))
                if releasers.contains(&callee) =>
            {
                code.extend([Op::LocalTee(pointer), Op::LocalGet(table), Op::I32_NE]);
                code.begin_if(body);
                code.extend([Op::LocalGet(pointer), op, Op::End]);
                if op.diverges() {
                    code.push(Op::Return);
                }
            }
            _ => code.push(op),
        });

        // Each setjmp needs an address of its own. The second word tells the runtime that it has one.
        let size = Op::u32_const((setjmps as u32 + 8).next_multiple_of(16));
        let (sp, get_table) = (self.stack_pointer, Op::LocalGet(table));
        let reserve = [Op::GlobalGet(sp), size, Op::I32_SUB, Op::LocalTee(table), Op::GlobalSet(sp)];
        let sign = [get_table, Op::I32Const(0), get_table, Op::I32_SUB, Op::store(I32, 4)];
        body.surround(&[reserve, sign].concat(), &[get_table, size, Op::I32_ADD, Op::GlobalSet(sp)]);
        Ok(())
    }
}

/// The position and the callee of the table's `malloc`, which is the first call and runs once.
fn find_allocation(module: &Module, body: &Body) -> Option<(usize, FunctionId)> {
    let leaves_entry =
        |op: Op| matches!(op, Op::Call(_) | Op::Loop(_) | Op::BrIf(_) | Op::If(_)) || op.diverges();
    let position = body.ops().position(leaves_entry)?;
    let Op::Call(Callee::Direct(malloc)) = body.instrs[position].op else { return None };
    let signature = module.function_type(malloc);
    let has_size = body.ops().take(position).any(|op| op == Op::I32Const(HEAP_TABLE_SIZE));
    (has_size && signature.params() == [I32] && signature.results() == [I32]).then_some((position, malloc))
}
