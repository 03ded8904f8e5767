//! The stretch of code outside which a local is dead. It costs one walk, however many locals there are.
//!
//! A local is *confined* if all its uses follow a write within that write's arm. Its value then
//! matters from the write to the last use, or to the end of a loop that began after the write and
//! holds a use.

use super::Nesting;
use crate::wasm::{Body, IdVec, Label, Local, Op};

#[derive(Clone, Copy)]
pub enum Span {
    Unused,
    /// `arm` is the position at which the arm of the first write began, and `depth` is that arm's.
    Confined {
        depth: usize,
        arm: usize,
        start: usize,
        end: usize,
    },
    Everywhere,
}

pub fn find_spans(body: &Body) -> IdVec<Local, Span> {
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
            Span::Unused if op != Op::LocalGet(local) => Span::Confined {
                depth: nesting.depth(),
                arm: nesting.innermost().data,
                start: position,
                end: position,
            },
            Span::Confined { depth, arm, start, end } if is_open(depth, arm) => {
                let later_loop = loops.get(loops.partition_point(|&(loop_depth, _)| loop_depth <= depth));
                Span::Confined {
                    depth,
                    arm,
                    start,
                    end: end.max(later_loop.map_or(position, |&(_, end)| end)),
                }
            }
            _ => Span::Everywhere,
        };
    }
    spans
}
