//! Keeps tail calls as tail calls.
//!
//! A tail call leaves no frame, so on a rewind the caller calls a function whose frame is not the
//! next in the buffer. Every function that makes or receives tail calls therefore ends its frame
//! with its own number, and on a rewind hands over to the function that the number names.
//!
//! Another module's frames carry no such number. A tail call that may leave the module becomes a
//! call and a return.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Asyncify;
use super::frames::Frames;
use crate::analysis::CallGraph;
use crate::error::Result;
use crate::wasm::{
    Body, Callee, Code, ExternalKind, FunctionId, FunctionSource, I32, IdSet, Local, Module, Offset, Op,
    ValType,
};

#[derive(Default)]
pub struct TailCalls {
    members: FxHashMap<FunctionId, Member>,
    /// The tables that can hold this module's functions only.
    closed_tables: Vec<bool>,
    /// The slots of the first table that hold this module's functions: the first, and how many.
    own_slots: Option<(Offset, u32)>,
}

struct Member {
    /// Unique among the functions with the same results.
    number: u32,
    /// Takes a number, and tail-calls the function that has it.
    hand_over: FunctionId,
}

impl TailCalls {
    pub fn prepare(
        module: &mut Module,
        graph: &CallGraph,
        suspending: &IdSet<FunctionId>,
        escaping: &IdSet<FunctionId>,
        frames: &Frames,
    ) -> Result<Self> {
        if !graph.any(|summary| !summary.tail_callees.is_empty()) {
            return Ok(Self::default());
        }
        let mut involved = IdSet::default();
        let mut indirect_types = FxHashSet::default();
        for (function, summary) in graph.summaries() {
            for &callee in &summary.tail_callees {
                involved.insert(function);
                match callee {
                    Callee::Direct(callee) => _ = involved.insert(callee),
                    _ => _ = indirect_types.insert(module.callee_type(callee)),
                }
            }
        }
        involved.extend(
            escaping.iter().filter(|&function| indirect_types.contains(module.function_type(function))),
        );
        let is_own = |module: &Module, function| module.function_import(function).is_none();

        let mut families: Vec<(Vec<ValType>, Vec<FunctionId>)> = Vec::new();
        for function in
            involved.iter().filter(|&function| suspending.contains(function) && is_own(module, function))
        {
            let results = module.function_type(function).results();
            match families.iter_mut().find(|family| family.0 == results) {
                Some(family) => family.1.push(function),
                None => families.push((results.to_vec(), vec![function])),
            }
        }
        let mut members = FxHashMap::default();
        for (results, functions) in families {
            let hand_over = add_hand_over(module, frames, &results, &functions);
            members.extend(
                (0..).zip(functions).map(|(number, function)| (function, Member { number, hand_over })),
            );
        }

        let only_own_escape = escaping.iter().all(|function| is_own(module, function));
        let closed_tables = (0..).zip(&module.tables).map(|(index, table)| {
            let exported = module.exports.iter().any(|e| e.kind == ExternalKind::Table && e.index == index);
            only_own_escape && table.import.is_none() && !exported
        });
        let own_slots = module
            .linked_slots()?
            .filter(|(_, functions)| functions.iter().all(|&function| is_own(module, function)));
        let own_slots = own_slots.map(|(first, functions)| (first, functions.len() as u32));
        Ok(Self { members, closed_tables: closed_tables.collect(), own_slots })
    }

    pub fn demote_foreign(&self, module: &Module, asyncify: &Asyncify, body: &mut Body) {
        let mut slot = None;
        body.demote_tail_calls(module, |body, code, callee| match (callee, self.own_slots) {
            (Callee::Direct(function), _) => {
                asyncify.imports.contains(function) && asyncify.can_suspend(callee)
            }
            (Callee::Indirect { table, .. }, _) if self.closed_tables[usize::from(table)] => false,
            (Callee::Indirect { table: 0, .. }, Some((first, count))) => {
                let slot = *slot.get_or_insert_with(|| body.new_local(I32));
                code.extend([Op::LocalTee(slot), Op::u32_const(first.constant), Op::I32_SUB]);
                code.apply_base(first.base, Op::I32_SUB);
                let params = module.callee_type(callee).params();
                code.extend([Op::u32_const(count), Op::I32_LT_U, Op::If(body.new_label(params, params))]);
                code.extend([Op::LocalGet(slot), Op::TailCall(callee), Op::End, Op::LocalGet(slot)]);
                true
            }
            _ => true,
        });
    }

    /// Comes last in a function's unwinding.
    pub fn sign_frame(&self, code: &mut Code, frames: &Frames, function: FunctionId) {
        if let Some(member) = self.members.get(&function) {
            code.push(Op::u32_const(member.number));
            frames.save_number(code);
        }
    }

    /// Comes first in a function's rewinding.
    pub fn claim_frame(&self, body: &mut Body, code: &mut Code, frames: &Frames, function: FunctionId) {
        if let Some(member) = self.members.get(&function) {
            let signer = body.new_local(I32);
            frames.restore_number(code);
            code.extend([
                Op::LocalTee(signer),
                Op::u32_const(member.number),
                Op::I32_NE,
                Op::If(body.plain_label()),
            ]);
            code.extend([Op::LocalGet(signer), Op::TailCall(Callee::Direct(member.hand_over)), Op::End]);
        }
    }
}

fn add_hand_over(
    module: &mut Module,
    frames: &Frames,
    results: &[ValType],
    functions: &[FunctionId],
) -> FunctionId {
    let ty = module.intern_signature(&[I32], results);
    module.add_function("__lind_cc_resume_tail_callee", ty, FunctionSource::Helper, |module, body, code| {
        let number = Local(0);
        // The callee claims the frame in its turn.
        code.push(Op::LocalGet(number));
        frames.save_number(code);
        let labels: Vec<_> = functions.iter().map(|_| body.plain_label()).collect();
        code.extend(labels.iter().rev().map(|&label| Op::Block(label)));
        code.extend([Op::LocalGet(number), body.br_table(labels)]);
        for &function in functions {
            code.push(Op::End);
            code.extend(module.function_type(function).params().iter().map(|&ty| Op::Zero(ty)));
            code.push(Op::TailCall(Callee::Direct(function)));
        }
    })
}
