//! Lets locals share a place, in a function that has more of them than engines allow.
//!
//! At `-O0` LLVM gives each value a local of its own, ten or more for a line of source. Nearly all
//! are written before they are read, and are done with a few operators later.
//!
//! Those whose [spans](Span) do not overlap share; the others keep a place each.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::{BodyPass, Subject};
use crate::analysis::{Span, find_spans};
use crate::error::Result;
use crate::wasm::{Body, Id, IdVec, Local, MAX_LOCALS, Op, ValType};

/// The later passes add locals of their own.
const MOST_UNMERGED: usize = MAX_LOCALS * 3 / 5;

/// This many keep their index, and so their debug information: the parameters, the frame's base and
/// the first values.
const STABLE_LOCALS: u32 = 1024;

pub struct MergeLocals;

/// The first local that the pass may renumber, if it works on this function.
pub fn first_moved(body: &Body) -> Option<Local> {
    (body.locals.len() > MOST_UNMERGED).then_some(Local(STABLE_LOCALS))
}

impl BodyPass for MergeLocals {
    fn applies_to(&self, function: &Subject) -> bool {
        first_moved(&function.body).is_some()
    }

    fn run(&self, function: &mut Subject) -> Result<()> {
        let body = &mut function.body;
        let spans = find_spans(body);
        let stable = body.locals.iter().take(STABLE_LOCALS as usize).copied().collect();
        let old_types = std::mem::replace(&mut body.locals, stable);
        let mut places: IdVec<Local, Option<Local>> = IdVec::filled(None, old_types.len());
        // For each type, the places that are shared, with the position after which each is free.
        let mut shared: FxHashMap<ValType, BinaryHeap<(Reverse<usize>, Local)>> = FxHashMap::default();
        for (position, instr) in body.instrs.iter_mut().enumerate() {
            let (Op::LocalGet(local) | Op::LocalSet(local) | Op::LocalTee(local)) = &mut instr.op else {
                continue;
            };
            if local.index() < STABLE_LOCALS as usize {
                continue;
            }
            let (ty, span) = (old_types[*local], spans[*local]);
            *local = *places[*local].get_or_insert_with(|| {
                let Span::Confined { end, .. } = span else { return body.locals.push(ty) };
                let shared = shared.entry(ty).or_default();
                let is_free = shared.peek().is_some_and(|&(Reverse(free_after), _)| free_after < position);
                let free = if is_free { shared.pop().map(|(_, place)| place) } else { None };
                let place = free.unwrap_or_else(|| body.locals.push(ty));
                shared.push((Reverse(end), place));
                place
            });
        }
        Ok(())
    }
}
