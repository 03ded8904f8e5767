//! Mends a call of a variadic function that was compiled without its prototype.
//!
//! `open(path, flags, 0644)` then has the very signature of `open`, whose last parameter is the
//! address of its variable arguments. No tool objects, and `open` reads the mode at address 0644.
//!
//! ```text
//! call $open   becomes   store the last operand on the stack;  call $open with that address
//! ```
//!
//! With a prototype, LLVM passes null or an address in the caller's frame, which it has just filled
//! and never reads. A call is changed only if it is certain not to be like that.

use crate::analysis::{Address, CallGraph, Convention, OperandStack, STACK_ALIGNMENT, Values, trace_frame};
use crate::error::Result;
use crate::lind;
use crate::passes::{BodyPass, Subject};
use crate::wasm::{Body, Callee, FunctionId, FunctionSource, GlobalId, I32, IdSet, IdVec, Instr, Module, Op};

pub struct UnprototypedCalls {
    stack_pointer: GlobalId,
    variadic: IdSet<FunctionId>,
    /// Those of the C library. They are few and seldom called, so each call gets a close look.
    in_libc: IdSet<FunctionId>,
}

impl UnprototypedCalls {
    pub fn prepare(module: &Module, graph: &CallGraph) -> Option<Self> {
        let is_in_libc = |&function: &FunctionId| {
            let Some(symbol) = module.symbol(function) else { return false };
            // A program may have an `open` of its own, but none with a reserved name.
            let is_certain = symbol.starts_with("__")
                || module.function_import(function).is_some()
                || graph.nodes[function].convention == Convention::Variadic;
            is_certain
                && lind::variadic_in_libc(symbol).is_some_and(|known| known.has_calls_checked)
                && Convention::Plain.or_by_name(module, function) == Convention::Variadic
        };
        let in_libc: IdSet<FunctionId> = module.function_indices().filter(is_in_libc).collect();
        let mut variadic = graph.functions_where(|node| node.convention == Convention::Variadic);
        variadic.extend(in_libc.iter());
        let stack_pointer = module.find_global(lind::STACK_POINTER).filter(|_| !variadic.is_empty())?;
        Some(Self { stack_pointer, variadic, in_libc })
    }

    /// The positions of the calls that a glance in code order does not show to be proper.
    fn doubtful_calls(&self, module: &Module, body: &Body) -> Vec<usize> {
        // Whether a value looks like null or an address in the frame.
        let mut stack = OperandStack::new(body);
        let mut locals = IdVec::filled(false, body.locals.len());
        let mut calls = Vec::new();
        for (position, op) in body.ops().enumerate() {
            let operands = stack.operands(module, body, op);
            let looks_like_list = match op {
                Op::I32Const(0) => true,
                Op::GlobalGet(global) => global == self.stack_pointer,
                Op::LocalGet(local) => locals[local],
                Op::LocalSet(local) | Op::LocalTee(local) => {
                    locals[local] = operands[0];
                    operands[0]
                }
                Op::I32_ADD | Op::I32_SUB | Op::I32_AND | Op::I32_OR => operands[0],
                Op::Call(Callee::Direct(callee)) | Op::TailCall(Callee::Direct(callee)) => {
                    if self.variadic.contains(callee)
                        && (self.in_libc.contains(callee) || operands.last() != Some(&true))
                    {
                        calls.push(position);
                    }
                    false
                }
                _ => false,
            };
            stack.step(module, body, op, |_| looks_like_list);
        }
        calls
    }

    fn lacks_list(&self, body: &Body, addresses: &Values<Address>, call: usize) -> bool {
        let accessed = |position: usize| {
            let Op::Memory { offset, .. } = body.instrs[position].op else { return None };
            Some(addresses.operands(position).next()?.offset()?.wrapping_add_unsigned(offset))
        };
        let list = match addresses.operands(call).next_back() {
            Some(Address::Frame { offset: Some(list), .. }) => list,
            Some(Address::Frame { offset: None, .. }) | None => return false,
            // No arguments, or the argument zero: a list that holds zero does for both.
            Some(Address::Constant(_) | Address::Elsewhere) => return addresses.is_reached(call),
        };
        let may_fill = |store: usize| accessed(store).is_none_or(|address| address == list);
        let reads = |(position, op): (usize, Op)| op.is_load() && accessed(position) == Some(list);
        !stores_before(body, call).any(may_fill) || body.ops().enumerate().any(reads)
    }
}

/// The positions of what may be stores, in the straight code that leads up to `position`.
fn stores_before(body: &Body, position: usize) -> impl Iterator<Item = usize> {
    let is_straight = |(_, instr): &(usize, &Instr)| !matches!(instr.op, Op::Loop(_) | Op::BrIf(_) | Op::End);
    let may_store = |(_, instr): &(usize, &Instr)| match instr.op {
        Op::Memory { effect, .. } | Op::Verbatim { effect, .. } => effect.push.is_none(),
        op => matches!(op, Op::MemoryCopy | Op::MemoryFill),
    };
    body.instrs[..position]
        .iter()
        .enumerate()
        .rev()
        .take_while(is_straight)
        .filter(may_store)
        .map(|(position, _)| position)
}

impl BodyPass for UnprototypedCalls {
    fn applies_to(&self, function: &Subject) -> bool {
        matches!(function.module.functions[function.id].source, FunctionSource::Input(..))
            && function.summary().callees.iter().any(|&callee| self.variadic.contains(callee))
            && !self.doubtful_calls(function.module, &function.body).is_empty()
    }

    fn run(&self, Subject { module, body, .. }: &mut Subject) -> Result<()> {
        body.demote_tail_calls(
            module,
            |_, _, callee| matches!(callee, Callee::Direct(callee) if self.variadic.contains(callee)),
        );
        let addresses = trace_frame(module, body, self.stack_pointer);
        let mut calls = self.doubtful_calls(module, body);
        calls.retain(|&call| self.lacks_list(body, &addresses, call));
        if calls.is_empty() {
            return Ok(());
        }
        let (argument, list) = (body.new_local(I32), Op::GlobalGet(self.stack_pointer));
        // A function whose only call is a tail call may keep its frame below the stack pointer.
        let room = lind::RED_ZONE + STACK_ALIGNMENT;
        body.rewrite_at(|_, code, position, op| {
            if calls.binary_search(&position).is_err() {
                return code.push(op);
            }
            code.push(Op::LocalSet(argument));
            code.add_to_global(self.stack_pointer, -room);
            code.extend([list, Op::LocalGet(argument), Op::store(I32, 0), list, op]);
            code.add_to_global(self.stack_pointer, room);
        });
        Ok(())
    }
}
