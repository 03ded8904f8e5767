//! Keeps tail calls as tail calls.
//!
//! A tail call leaves no frame, so on a rewind the caller calls a function whose frame is not the
//! next in the buffer. Every function that makes or receives tail calls therefore ends its frame
//! with its own number, and on a rewind hands over to the function that the number names.
//!
//! Another module's frames carry no such number. A tail call that may leave the module becomes a
//! call and a return.

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Asyncify;
use super::frames::Frames;
use crate::analysis::{CallGraph, LocalSet};
use crate::error::Result;
use crate::wasm::{Body, Callee, Code, ExternalKind, FunctionSource, I32, Module, Offset, Op, ValType};

#[derive(Default)]
pub struct TailCalls {
    members: FxHashMap<u32, Member>,
    /// The tables that can hold this module's functions only.
    closed_tables: Vec<bool>,
    /// The slots of the first table that hold this module's functions: the first, and how many.
    own_slots: Option<(Offset, u32)>,
}

struct Member {
    /// Unique among the functions with the same results.
    number: u32,
    /// Takes a number, and tail-calls the function that has it.
    hand_over: u32,
}

impl TailCalls {
    pub fn prepare(
        module: &mut Module,
        graph: &CallGraph,
        suspending: &FixedBitSet,
        escaping: &FixedBitSet,
        frames: &Frames,
    ) -> Result<Self> {
        if !graph.any(|summary| !summary.tail_callees.is_empty()) {
            return Ok(Self::default());
        }
        let mut involved = FixedBitSet::with_capacity(suspending.len());
        let mut indirect_types = FxHashSet::default();
        for (function, summary) in graph.summaries.iter().enumerate() {
            for &callee in &summary.tail_callees {
                involved.insert(function);
                match callee {
                    Callee::Direct(callee) => involved.insert(callee as usize),
                    _ => _ = indirect_types.insert(module.callee_type(callee)),
                }
            }
        }
        involved.extend(escaping.ones().filter(|&f| indirect_types.contains(module.function_type(f as u32))));
        involved.intersect_with(suspending);

        let mut families: Vec<(Vec<ValType>, Vec<u32>)> = Vec::new();
        for function in involved.ones().map(|f| f as u32).filter(|&f| module.function_import(f).is_none()) {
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

        let is_own = |function: &u32| module.function_import(*function).is_none();
        let only_own_escape = escaping.ones().all(|function| is_own(&(function as u32)));
        let closed_tables = (0..).zip(&module.tables).map(|(index, table)| {
            let exported = module.exports.iter().any(|e| e.kind == ExternalKind::Table && e.index == index);
            only_own_escape && table.import.is_none() && !exported
        });
        let own_slots = module.linked_slots()?.filter(|(_, functions)| functions.iter().all(is_own));
        let own_slots = own_slots.map(|(first, functions)| (first, functions.len() as u32));
        Ok(Self { members, closed_tables: closed_tables.collect(), own_slots })
    }

    pub fn demote_foreign(&self, module: &Module, asyncify: &Asyncify, body: &mut Body) {
        let mut slot = None;
        body.demote_tail_calls(module, |body, code, callee| match (callee, self.own_slots) {
            (Callee::Direct(function), _) => {
                module.function_import(function).is_some() && asyncify.can_suspend(callee)
            }
            (Callee::Indirect { table, .. }, _) if self.closed_tables[usize::from(table)] => false,
            (Callee::Indirect { table: 0, .. }, Some((first, count))) => {
                let slot = *slot.get_or_insert_with(|| body.new_local(I32));
                code.extend([Op::LocalTee(slot), Op::u32_const(first.constant), Op::I32_SUB]);
                code.extend(first.base.into_iter().flat_map(|base| [Op::GlobalGet(base), Op::I32_SUB]));
                let params = module.callee_type(callee).params();
                code.extend([Op::u32_const(count), Op::I32_LT_U, Op::If(body.new_label(params, params))]);
                code.extend([Op::LocalGet(slot), Op::TailCall(callee), Op::End, Op::LocalGet(slot)]);
                true
            }
            _ => true,
        });
    }

    /// Comes last in a function's unwinding.
    pub fn sign_frame(&self, code: &mut Code, frames: &Frames, function: u32) {
        if let Some(member) = self.members.get(&function) {
            code.push(Op::u32_const(member.number));
            frames.save(code, &[], &LocalSet::default(), true);
        }
    }

    /// Comes first in a function's rewinding.
    pub fn claim_frame(&self, body: &mut Body, code: &mut Code, frames: &Frames, function: u32) {
        if let Some(member) = self.members.get(&function) {
            let signer = body.new_local(I32);
            frames.restore(code, &[], &LocalSet::default(), true);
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

fn add_hand_over(module: &mut Module, frames: &Frames, results: &[ValType], functions: &[u32]) -> u32 {
    let ty = module.intern_signature(&[I32], results);
    module.add_function("__lind_cc_resume_tail_callee", ty, FunctionSource::Helper, |module, body, code| {
        // The callee claims the frame in its turn.
        code.push(Op::LocalGet(0));
        frames.save(code, &[], &LocalSet::default(), true);
        let labels: Vec<_> = functions.iter().map(|_| body.plain_label()).collect();
        code.extend(labels.iter().rev().map(|&label| Op::Block(label)));
        code.extend([Op::LocalGet(0), body.br_table(labels)]);
        for &function in functions {
            code.push(Op::End);
            code.extend(module.function_type(function).params().iter().map(|&ty| Op::Zero(ty)));
            code.push(Op::TailCall(Callee::Direct(function)));
        }
    })
}
