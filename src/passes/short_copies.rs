//! Copies and fills up to 64 bytes without leaving WebAssembly.
//!
//! ```text
//! memory.copy   becomes   call $copy:  if 1 ≤ size ≤ 64: load both ends, store both ends
//!                                      else memory.copy
//! ```
//!
//! LLVM writes `memory.copy` and `memory.fill` even for a small structure, and Lind's engine calls
//! into the host for each, which takes several times as long as the work. The call is no larger
//! than the operator.

use super::{BodyPass, Subject};
use crate::analysis::CallGraph;
use crate::error::Result;
use crate::wasm::{Body, Code, FunctionId, FunctionSource, I32, I64, IdSet, Local, Module, Op};

/// The parameters of both helpers. A fill has its byte in place of the source.
const TARGET: Local = Local(0);
const SOURCE: Local = Local(1);
const SIZE: Local = Local(2);

/// A size is covered by two stretches of the first of these lengths that fits in it, one from
/// each end. They may overlap.
const STRETCHES: [u32; 6] = [32, 16, 8, 4, 2, 1];
const LONGEST: u32 = 2 * STRETCHES[0];

pub struct ShortCopies {
    functions: IdSet<FunctionId>,
    copy: FunctionId,
    fill: FunctionId,
}

impl ShortCopies {
    pub fn prepare(module: &mut Module, graph: &CallGraph, excluded: &IdSet<FunctionId>) -> Option<Self> {
        let mut functions = graph.functions_where(|node| node.summary.copies_or_fills);
        functions.remove_all(excluded);
        if functions.is_empty() {
            return None;
        }
        let copy = add_helper(module, "__lind_cc_copy", Op::MemoryCopy);
        Some(Self { functions, copy, fill: add_helper(module, "__lind_cc_fill", Op::MemoryFill) })
    }
}

impl BodyPass for ShortCopies {
    fn applies_to(&self, function: &Subject) -> bool {
        self.functions.contains(function.id)
    }

    fn run(&self, function: &mut Subject) -> Result<()> {
        for instr in &mut function.body.instrs {
            match instr.op {
                Op::MemoryCopy => instr.op = Op::call(self.copy),
                Op::MemoryFill => instr.op = Op::call(self.fill),
                _ => {}
            }
        }
        Ok(())
    }
}

fn add_helper(module: &mut Module, name: &'static str, op: Op) -> FunctionId {
    let ty = module.intern_signature(&[I32; 3], &[]);
    module.add_function(name, ty, FunctionSource::Helper, |_, body, code| {
        let long = body.plain_label();
        code.extend([
            Op::Block(long),
            Op::LocalGet(SIZE),
            Op::u32_const(LONGEST),
            Op::I32_GT_U,
            Op::BrIf(long),
        ]);
        // So close to the end of the address space, a sum would wrap where the operator traps.
        code.extend([Op::LocalGet(TARGET), Op::LocalGet(SOURCE), Op::I32_OR]);
        code.extend([Op::u32_const(LONGEST.wrapping_neg()), Op::I32_GE_U, Op::BrIf(long)]);

        let pattern = (op == Op::MemoryFill).then(|| repeat_byte(body, code));
        for stretch in STRETCHES {
            code.extend([
                Op::LocalGet(SIZE),
                Op::u32_const(stretch),
                Op::I32_GE_U,
                Op::If(body.plain_label()),
            ]);
            write_both_ends(code, stretch, pattern);
            code.extend([Op::Return, Op::End]);
        }
        code.extend([Op::End, Op::LocalGet(TARGET), Op::LocalGet(SOURCE), Op::LocalGet(SIZE), op]);
    })
}

/// Returns a local that has the fill's byte eight times.
fn repeat_byte(body: &mut Body, code: &mut Code) -> Local {
    let pattern = body.new_local(I64);
    code.extend([
        Op::LocalGet(SOURCE),
        Op::I32Const(0xff),
        Op::I32_AND,
        Op::I32Const(0x0101_0101),
        Op::I32_MUL,
    ]);
    code.extend([Op::I64_EXTEND_I32_U, Op::LocalTee(pattern), Op::LocalGet(pattern)]);
    code.extend([Op::I32Const(32), Op::I64_EXTEND_I32_U, Op::I64_SHL, Op::I64_OR, Op::LocalSet(pattern)]);
    pattern
}

/// Stacks up every address and value, and then stores them, the highest first. So an overlapping
/// copy is right, and one that is out of bounds traps before it has written anything.
fn write_both_ends(code: &mut Code, stretch: u32, pattern: Option<Local>) {
    let width = stretch.min(8);
    let words = || {
        [false, true]
            .into_iter()
            .flat_map(|at_end| (0..stretch).step_by(width as usize).map(move |offset| (at_end, offset)))
    };
    for (at_end, offset) in words() {
        let push_address = |code: &mut Code, pointer| {
            code.push(Op::LocalGet(pointer));
            if at_end {
                code.extend([Op::LocalGet(SIZE), Op::I32_ADD, Op::u32_const(stretch), Op::I32_SUB]);
            }
        };
        push_address(code, TARGET);
        match pattern {
            Some(pattern) => code.push(Op::LocalGet(pattern)),
            None => {
                push_address(code, SOURCE);
                code.push(Op::load_bytes(width, offset));
            }
        }
    }
    code.extend(words().rev().map(|(_, offset)| Op::store_bytes(width, offset)));
}
