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
//! Skipping ahead needs an empty operand stack where each block on the way begins, as LLVM leaves it.

use rustc_hash::FxHashMap;

use crate::analysis::{CallGraph, Handlers, Liveness, Nesting, Node, OperandStack};
use crate::error::{Result, refuse};
use crate::lind;
use crate::passes::{BodyPass, Subject};
use crate::wasm::{
    Body, Catch, Code, FunctionId, I32, IdSet, IdVec, Label, Local, Module, Op, SignalLanding, TagId,
};

pub struct Landings {
    marker: FunctionId,
    tag: TagId,
    /// The functions whose loops will get signal checks.
    interrupted: IdSet<FunctionId>,
}

/// One call of the marker.
struct Marker {
    position: usize,
    /// Where a `longjmp` at this call goes.
    handler: Label,
    /// Each live local that may be written later, with the local that keeps its snapshot.
    saved: Vec<(Local, Local)>,
}

/// Code to jump over on the way to a marker's handler.
struct Skip {
    marker: usize,
    from: usize,
    to: usize,
    label: Label,
}

impl BodyPass for Landings {
    fn applies_to(&self, function: &Subject) -> bool {
        function.summary().calls(self.marker)
    }

    fn run(&self, &mut Subject { module, id, ref mut body, .. }: &mut Subject) -> Result<()> {
        body.demote_tail_calls(module, |_, _, callee| Op::Call(callee) == Op::call(self.marker));
        if self.interrupted.contains(id) {
            let (markers, skips) = self.survey(module, body)?;
            if !markers.is_empty() {
                self.add_landing(body, &markers, &skips);
            }
        }
        // It returns its argument.
        body.instrs.retain(|instr| instr.op != Op::call(self.marker));
        Ok(())
    }
}

/// Where an open construct began.
struct Start {
    position: usize,
    /// Whether a branch can lead up to it, and to each construct around it.
    can_be_skipped_to: bool,
}

/// For each local, a position after which it is never written. A write in a loop may come at any time.
fn find_last_writes(body: &Body) -> IdVec<Local, usize> {
    let mut last_writes = IdVec::filled(0, body.locals.len());
    let mut in_loop = Nesting::new(body, false);
    for (position, op) in body.ops().enumerate() {
        in_loop.step(op, |&outer| outer || matches!(op, Op::Loop(_)));
        if let Op::LocalSet(local) | Op::LocalTee(local) = op {
            let position = if in_loop.innermost().data { usize::MAX } else { position };
            last_writes[local] = position.max(last_writes[local]);
        }
    }
    last_writes
}

impl Landings {
    /// Without signal checks there is nothing to land from, and the marker is only removed.
    pub fn prepare(
        module: &Module,
        graph: &CallGraph,
        has_checks: bool,
        excluded: &IdSet<FunctionId>,
    ) -> Option<Self> {
        let marker = module.find_function(lind::shim::SETJMP_RETURNED)?;
        let mut interrupted = graph.functions_where(|node| has_checks && Node::has_unbounded_loop(node));
        interrupted.remove_all(excluded);
        Some(Self { marker, tag: module.find_tag(lind::LONGJMP_TAG)?, interrupted })
    }

    fn survey(&self, module: &Module, body: &mut Body) -> Result<(Vec<Marker>, Vec<Skip>)> {
        let mut liveness = Liveness::new(body, |op| op == Op::call(self.marker));
        let (mut markers, mut skips) = (Vec::new(), Vec::new());
        let mut snapshots: FxHashMap<Local, Local> = FxHashMap::default();
        let last_writes = find_last_writes(body);
        let mut handlers = Handlers::new(body);
        let mut stack = OperandStack::new(body);
        let mut nesting = Nesting::new(body, Start { position: 0, can_be_skipped_to: true });
        for position in 0..body.instrs.len() {
            let op = body.instrs[position].op;
            nesting.step(op, |outer| Start {
                position,
                can_be_skipped_to: outer.can_be_skipped_to && stack.height() == 0,
            });
            handlers.step(body, op);
            stack.step(module, body, op, |_| ());
            if op != Op::call(self.marker) {
                continue;
            }
            // Without a clause for the tag here, there is no handler to branch to.
            let Some(catch) = handlers.current().iter().find(|catch| catch.tag == Some(self.tag)) else {
                continue;
            };
            let open = &nesting.constructs()[1..];
            let depth = open.iter().position(|construct| construct.start == Op::Block(catch.label));
            let Some(depth) = depth.filter(|&depth| open[depth].data.can_be_skipped_to && !catch.with_ref)
            else {
                refuse!("its handler for longjmp has a form that a signal handler could not jump to");
            };
            let mut from = 0;
            for to in open[..=depth].iter().map(|construct| construct.data.position) {
                if from < to {
                    skips.push(Skip { marker: markers.len(), from, to, label: body.plain_label() });
                }
                from = to + 1;
            }
            let mut snapshot_of =
                |local| *snapshots.entry(local).or_insert_with(|| body.new_local(body.locals[local]));
            let live = liveness.take_after(position);
            let changing = live.iter().filter(|&local| last_writes[local] > position);
            let saved = changing.map(|local| (local, snapshot_of(local))).collect();
            markers.push(Marker { position, handler: catch.label, saved });
        }
        Ok((markers, skips))
    }

    fn add_landing(&self, body: &mut Body, markers: &[Marker], skips: &[Skip]) {
        // The first two hold a marker's number plus one, or zero.
        let [latest, resuming, payload] = [(); 3].map(|()| body.new_local(I32));
        let is_resuming =
            |marker: usize| [Op::LocalGet(resuming), Op::u32_const(marker as u32 + 1), Op::I32_EQ];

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
                for skip in group {
                    code.extend(is_resuming(skip.marker));
                    code.push(Op::BrIf(skip.label));
                }
            }
            while ends.next_if(|skip| skip.to == position).is_some() {
                code.push(Op::End);
            }
            if let Some((number, marker)) = calls.next_if(|(_, marker)| marker.position == position) {
                marker.saved.iter().for_each(|&(local, snapshot)| code.copy_local(local, snapshot));
                code.extend([Op::I32Const(number), Op::LocalSet(latest)]);
            }
            code.push(instr.op);
            let Op::Block(label) = instr.op else { continue };
            for (index, marker) in markers.iter().enumerate().filter(|(_, marker)| marker.handler == label) {
                code.extend(is_resuming(index).into_iter().chain([Op::If(body.plain_label())]));
                marker.saved.iter().for_each(|&(local, snapshot)| code.copy_local(snapshot, local));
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
