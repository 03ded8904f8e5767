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
use crate::wasm::{Body, Callee, FunctionId, GlobalId, I32, IdSet, Instr, Local, Module, Op};

/// In bytes, each of which can stand for one `setjmp`; the first stands for none.
const HEAP_TABLE_SIZE: i32 = 40;
/// Where the table is among the arguments of `saveSetjmp`, counted from the last.
const TABLE_ARGUMENT: usize = 1;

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
        let free = format!("{}free", module.symbol(malloc)?.strip_suffix("malloc").unwrap_or_default());
        let calls: Vec<(usize, FunctionId)> = (body.ops().enumerate())
            .filter_map(|(position, op)| match op {
                Op::Call(Callee::Direct(callee)) | Op::TailCall(Callee::Direct(callee)) => {
                    Some((position, callee))
                }
                _ => None,
            })
            .collect();
        // `is_table` gets a call's position and the place of an operand, counted from the last.
        let find_releasers = |is_table: &dyn Fn(usize, usize) -> bool| {
            let mut releasers = Vec::new();
            for &(position, callee) in &calls {
                let signature = module.function_type(callee);
                if callee == self.save_setjmp && !is_table(position, TABLE_ARGUMENT) {
                    return None;
                } else if signature.params() == [I32]
                    && signature.results().is_empty()
                    && (module.symbol(callee) == Some(&free) || is_table(position, 0))
                {
                    releasers.push(callee);
                }
            }
            (!releasers.is_empty()).then_some(releasers)
        };

        // Following values costs several times as much, and is seldom needed.
        let copies = self.find_copies(body, allocation);
        let is_copy =
            |call, place| local_operand(body, call, place).is_some_and(|local| copies.contains(local));
        let releasers = find_releasers(&is_copy).or_else(|| {
            let tables = Values::trace(module, body, |position, op, operands: &[bool]| {
                position == allocation
                    || op == Op::call(self.save_setjmp)
                        && operands.iter().nth_back(TABLE_ARGUMENT) == Some(&true)
            });
            find_releasers(&|call, place| {
                let is_dead_save = place == TABLE_ARGUMENT && !tables.is_reached(call);
                is_dead_save || tables.operands(call).nth_back(place) == Some(true)
            })
        })?;
        Some(Table { allocation, releasers })
    }

    /// The locals that the table goes to straight from its allocation, `saveSetjmp` or another of them.
    fn find_copies(&self, body: &Body, allocation: usize) -> IdSet<Local> {
        let (mut pending, mut moves) = (Vec::new(), Vec::new());
        let mut copies = IdSet::default();
        for (position, pair) in body.instrs.windows(2).enumerate() {
            let (Op::LocalSet(to) | Op::LocalTee(to)) = pair[1].op else { continue };
            match pair[0].op {
                Op::LocalGet(from) | Op::LocalTee(from) => moves.push((from, to)),
                // It returns the table that it is given.
                Op::Call(Callee::Direct(callee)) if callee == self.save_setjmp => {
                    moves.extend(local_operand(body, position, TABLE_ARGUMENT).map(|from| (from, to)));
                }
                _ if position == allocation => pending.push(to),
                _ => {}
            }
        }
        moves.sort_unstable();
        while let Some(local) = pending.pop() {
            if copies.insert(local) {
                let first = moves.partition_point(|&(from, _)| from < local);
                pending
                    .extend(moves[first..].iter().take_while(|&&(from, _)| from == local).map(|&(_, to)| to));
            }
        }
        copies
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

/// The local that an operand of `call` is read from right before it. `place` counts from the last.
fn local_operand(body: &Body, call: usize, place: usize) -> Option<Local> {
    let (operand, later) = body.instrs[call.checked_sub(place + 1)?..call].split_first()?;
    let is_leaf = |instr: &Instr| instr.op.pure_arity() == Some(0);
    operand.op.local().filter(|_| !matches!(operand.op, Op::LocalSet(_)) && later.iter().all(is_leaf))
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
