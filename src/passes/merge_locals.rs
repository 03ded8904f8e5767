//! Lets locals share a place, in a function that has more of them than engines allow.
//!
//! At `-O0` LLVM gives each value a local of its own, ten or more for a line of source. Nearly all
//! are written before they are read, and are done with a few operators later.
//!
//! A local is *confined* if all its uses follow a write within that write's arm. Its value then
//! matters from the write to the last use, or to the end of a loop that began after the write and
//! holds a use. Confined locals whose spans do not overlap share; the others keep a place each.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::{BodyPass, Subject};
use crate::analysis::Nesting;
use crate::error::Result;
use crate::wasm::{Body, Id, IdVec, Label, Local, MAX_LOCALS, Op, ValType};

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

#[derive(Clone, Copy)]
enum Span {
    Unused,
    /// `arm` is the position at which the arm of the first write began, and `depth` is that arm's.
    Confined {
        depth: usize,
        arm: usize,
        end: usize,
    },
    Everywhere,
}

fn find_spans(body: &Body) -> IdVec<Local, Span> {
    let mut ends: IdVec<Label, usize> = IdVec::filled(0, body.labels.len());
    let mut nesting = Nesting::new(body, ());
    for (position, op) in body.ops().enumerate() {
        if let Some(closed) = nesting.step(op, |_| ()) {
            ends[closed.label] = position;
        }
    }

    let mut spans = IdVec::filled(Span::Unused, body.locals.len());
    // For each open construct, the position at which its current arm began.
    let mut nesting = Nesting::new(body, 0);
    // The depth and the end of each open loop.
    let mut loops: Vec<(usize, usize)> = Vec::new();
    for (position, op) in body.ops().enumerate() {
        nesting.step(op, |_| position);
        match op {
            Op::Loop(label) => loops.push((nesting.depth(), ends[label])),
            Op::End => _ = loops.pop_if(|&mut (_, end)| end == position),
            Op::Else | Op::Catch(_) | Op::CatchAll => nesting.innermost_mut().data = position,
            _ => {}
        }
        let Some(local) = op.local() else { continue };
        let is_open =
            |depth: usize, arm| nesting.constructs().get(depth).is_some_and(|open| open.data == arm);
        spans[local] = match spans[local] {
            Span::Unused if op != Op::LocalGet(local) => {
                Span::Confined { depth: nesting.depth(), arm: nesting.innermost().data, end: position }
            }
            Span::Confined { depth, arm, end } if is_open(depth, arm) => {
                let later_loop = loops.get(loops.partition_point(|&(loop_depth, _)| loop_depth <= depth));
                Span::Confined { depth, arm, end: end.max(later_loop.map_or(position, |&(_, end)| end)) }
            }
            _ => Span::Everywhere,
        };
    }
    spans
}
