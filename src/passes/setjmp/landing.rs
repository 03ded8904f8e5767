//! Lets a signal handler jump to a `setjmp` in the very function that it interrupted.
//!
//! LLVM prepares for a `longjmp` at calls only. At a loop's signal check, the locals that its
//! handler needs may be gone, and the handler may be out of reach of any branch. But our
//! `<setjmp.h>` makes one call right after each return from `setjmp`, and resuming with the
//! locals of that moment is just what a native `longjmp` does with its registers. So that call
//! becomes a snapshot of the live locals, and the function becomes:
//!
//! ```text
//! loop $restart
//!   block $caught   ;; only signal checks throw to here
//!     BODY          ;; if $resuming: skip ahead into the handler's block, restore, branch to it
//!   end
//!   if no snapshot yet: throw on;  else set $resuming, br $restart
//! end
//! ```
//!
//! LLVM leaves no operands beneath a block, which is what makes skipping ahead valid.

use rustc_hash::FxHashMap;

use crate::analysis::{Handlers, Liveness, Summary};
use crate::lind;
use crate::wasm::{Body, Catch, Code, I32, Label, Module, Op, SignalLanding};

pub struct Landings {
    marker: u32,
    tag: u32,
}

/// One call of the marker.
struct Marker {
    position: usize,
    /// Where a `longjmp` at this call goes.
    handler: Label,
    /// Each live local with the local that keeps its snapshot.
    saved: Vec<(u32, u32)>,
}

/// Code to jump over on the way to a marker's handler.
struct Skip {
    marker: usize,
    from: usize,
    to: usize,
    label: Label,
}

impl Landings {
    pub fn prepare(module: &Module) -> Option<Self> {
        Some(Self {
            marker: module.find_function(lind::shim::SETJMP_RETURNED)?,
            tag: module.find_tag(lind::LONGJMP_TAG)?,
        })
    }

    /// Without signal checks there is nothing to land from, and the marker is only removed.
    pub fn run(&self, summary: &Summary, body: &mut Body, has_checks: bool) {
        if !summary.callees.contains(&self.marker) {
            return;
        }
        let (markers, skips) = if has_checks { self.survey(body) } else { Default::default() };
        if !markers.is_empty() {
            self.add_landing(body, &markers, &skips);
        }
        // It returns its argument.
        body.instrs.retain(|instr| instr.op != Op::call(self.marker));
    }

    fn survey(&self, body: &mut Body) -> (Vec<Marker>, Vec<Skip>) {
        let mut liveness = Liveness::new(body, |op| op == Op::call(self.marker));
        let (mut markers, mut skips) = (Vec::new(), Vec::new());
        let mut snapshots: FxHashMap<u32, u32> = FxHashMap::default();
        let mut handlers = Handlers::default();
        let mut open: Vec<(usize, Op)> = Vec::new();
        for position in 0..body.instrs.len() {
            let op = body.instrs[position].op;
            handlers.step(body, op);
            open.extend(op.opens().map(|_| (position, op)));
            open.truncate(open.len() - usize::from(op.closes()));
            if op != Op::call(self.marker) {
                continue;
            }
            let Some(catch) =
                handlers.current().iter().find(|catch| catch.tag == Some(self.tag) && !catch.with_ref)
            else {
                continue;
            };
            let Some(depth) = open.iter().position(|&(_, start)| start == Op::Block(catch.label)) else {
                continue;
            };
            let mut from = 0;
            for &(to, _) in &open[..=depth] {
                if from < to {
                    skips.push(Skip { marker: markers.len(), from, to, label: body.plain_label() });
                }
                from = to + 1;
            }
            let mut snapshot_of = |local: u32| {
                *snapshots.entry(local).or_insert_with(|| body.new_local(body.locals[local as usize]))
            };
            let saved =
                liveness.take_after(position).iter().map(|local| (local, snapshot_of(local))).collect();
            markers.push(Marker { position, handler: catch.label, saved });
        }
        (markers, skips)
    }

    fn add_landing(&self, body: &mut Body, markers: &[Marker], skips: &[Skip]) {
        // The first two hold a marker's number plus one, or zero.
        let [latest, resuming, payload] = [(); 3].map(|()| body.new_local(I32));
        let is_resuming =
            |marker: usize| [Op::LocalGet(resuming), Op::u32_const(marker as u32 + 1), Op::I32_EQ];
        let copy = |code: &mut Code, from, to| code.extend([Op::LocalGet(from), Op::LocalSet(to)]);

        // Skips that begin together nest, the shortest innermost.
        let mut by_end: Vec<&Skip> = skips.iter().collect();
        by_end.sort_by_key(|skip| skip.to);
        let mut by_start = by_end.clone();
        by_start.sort_by_key(|skip| skip.from);
        let mut starts = by_start.chunk_by(|a, b| a.from == b.from).peekable();
        let mut ends = by_end.iter().peekable();
        let mut calls = (1..).zip(markers).peekable();

        let (restart, caught) = (body.label_like(body.exit), body.new_label(&[], &[I32]));
        let input = std::mem::take(&mut body.instrs);
        let mut code = Code::replacing(&input);
        code.extend([Op::Loop(restart), Op::Block(caught)]);
        for (position, instr) in input.iter().enumerate() {
            code.origin = instr.origin;
            if let Some(group) = starts.next_if(|group| group[0].from == position) {
                code.extend(group.iter().rev().map(|skip| Op::Block(skip.label)));
                code.extend(
                    group
                        .iter()
                        .flat_map(|skip| is_resuming(skip.marker).into_iter().chain([Op::BrIf(skip.label)])),
                );
            }
            while ends.next_if(|skip| skip.to == position).is_some() {
                code.push(Op::End);
            }
            if let Some((number, marker)) = calls.next_if(|(_, marker)| marker.position == position) {
                marker.saved.iter().for_each(|&(local, snapshot)| copy(&mut code, local, snapshot));
                code.extend([Op::I32Const(number), Op::LocalSet(latest)]);
            }
            code.push(instr.op);
            let Op::Block(label) = instr.op else { continue };
            for (index, marker) in markers.iter().enumerate().filter(|(_, marker)| marker.handler == label) {
                code.extend(is_resuming(index).into_iter().chain([Op::If(body.plain_label())]));
                marker.saved.iter().for_each(|&(local, snapshot)| copy(&mut code, snapshot, local));
                code.extend([
                    Op::I32Const(0),
                    Op::LocalSet(resuming),
                    Op::LocalGet(payload),
                    Op::Br(label),
                    Op::End,
                ]);
            }
        }
        code.push_if_reachable(Op::Return);
        code.extend([
            Op::End,
            Op::LocalSet(payload),
            Op::LocalGet(latest),
            Op::LocalTee(resuming),
            Op::BrIf(restart),
        ]);
        code.extend([Op::LocalGet(payload), Op::Throw(self.tag), Op::End]);
        body.instrs = code.instrs;
        body.signal_landing = Some(SignalLanding {
            catch: Catch { tag: Some(self.tag), with_ref: false, label: caught },
            restart,
        });
    }
}
