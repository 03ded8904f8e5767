//! Keeps in memory the locals that live across many calls and are seldom used.
//!
//! ```text
//! local.set $x   becomes   local.set $x;  store it in a frame of our own
//! local.get $x   becomes   load it from there
//! ```
//!
//! A rewind can arrive at every call, so to the engine each local that is live there has one more
//! definition, and is passed along each edge that follows. Its time and memory then grow with calls
//! times locals, and its code moves them from one stack slot to another. A local in memory needs no
//! saving and no edge, and it would not have had a register anyway.
//!
//! The write of the local itself costs nothing, and keeps debug information true.

use crate::analysis::{Liveness, STACK_ALIGNMENT, Span, find_spans};
use crate::error::Result;
use crate::lind;
use crate::passes::{BodyPass, Subject};
use crate::wasm::{Body, FunctionId, GlobalId, I32, IdSet, IdVec, Local, Module, Op, size_in_memory};

/// An idle local is live at this many calls at least, and at this many for each use.
const LEAST_CROSSINGS: usize = 16;
const CROSSINGS_PER_USE: usize = 2;
/// What the idle locals must have together to be worth a frame. Only large functions get there.
const LEAST_SAVING: usize = 1000;

pub struct IdleLocals {
    stack_pointer: GlobalId,
    excluded: IdSet<FunctionId>,
}

impl IdleLocals {
    pub fn prepare(module: &Module, excluded: &IdSet<FunctionId>) -> Option<Self> {
        Some(Self { stack_pointer: module.find_global(lind::STACK_POINTER)?, excluded: excluded.clone() })
    }
}

fn may_suspend(op: Op) -> bool {
    matches!(op, Op::Call(_) | Op::SignalCheck(_))
}

/// What is known of one local.
#[derive(Clone, Copy, Default)]
struct Life {
    uses: usize,
    /// How many calls and checks it is live at.
    crossings: usize,
    needs_first_value: bool,
}

fn survey(body: &Body) -> IdVec<Local, Life> {
    let mut liveness = Liveness::bounded(body, may_suspend);
    let mut lives = IdVec::filled(Life::default(), body.locals.len());
    let mut sites = Vec::new();
    for (position, op) in body.ops().enumerate() {
        if let Some(local) = op.local() {
            lives[local].uses += 1;
        } else if may_suspend(op) {
            sites.push(position);
            liveness.take_after(position).iter().for_each(|local| lives[local].crossings += 1);
        }
    }
    for local in liveness.on_entry.iter().chain(body.params()) {
        lives[local].needs_first_value = true;
    }
    if liveness.widespread.is_empty() {
        return lives;
    }
    let spans = find_spans(body);
    let sites_before = |position| sites.partition_point(|&site| site < position);
    for local in liveness.widespread.iter() {
        if let Span::Confined { start, end, .. } = spans[local] {
            lives[local].crossings = sites_before(end) - sites_before(start);
        } else {
            lives[local] = Life { crossings: sites.len(), needs_first_value: true, ..lives[local] };
        }
    }
    lives
}

fn choose(body: &Body, lives: &IdVec<Local, Life>) -> Vec<Local> {
    let is_idle = |&local: &Local| {
        let Life { uses, crossings, .. } = lives[local];
        !body.locals[local].is_reference_type() && crossings >= LEAST_CROSSINGS.max(CROSSINGS_PER_USE * uses)
    };
    let idle: Vec<Local> = body.locals.ids().filter(is_idle).collect();
    let crossings: usize = idle.iter().map(|&local| lives[local].crossings).sum();
    if crossings < LEAST_SAVING { Vec::new() } else { idle }
}

impl BodyPass for IdleLocals {
    fn applies_to(&self, function: &Subject) -> bool {
        let summary = function.summary();
        summary.callees.len() + summary.indirect_types.len() >= LEAST_CROSSINGS
            && !self.excluded.contains(function.id)
    }

    fn run(&self, Subject { body, .. }: &mut Subject) -> Result<()> {
        let lives = survey(body);
        let idle = choose(body, &lives);
        if idle.is_empty() {
            return Ok(());
        }
        let mut offsets: IdVec<Local, Option<u32>> = IdVec::filled(None, body.locals.len());
        let mut size = 0u32;
        for &local in &idle {
            let width = size_in_memory(body.locals[local]);
            let offset = size.next_multiple_of(width);
            offsets[local] = Some(offset);
            size = offset + width;
        }
        let size = Op::u32_const(size.next_multiple_of(STACK_ALIGNMENT as u32));

        let frame = body.new_local(I32);
        let store = |body: &Body, local: Local, offset| {
            [Op::LocalGet(frame), Op::LocalGet(local), Op::store(body.locals[local], offset)]
        };
        body.rewrite(|body, code, op| {
            let Some((local, offset)) = op.local().and_then(|local| Some((local, offsets[local]?))) else {
                return code.push(op);
            };
            if let Op::LocalGet(_) = op {
                code.extend([Op::LocalGet(frame), Op::load(body.locals[local], offset)]);
            } else {
                code.push(op);
                code.extend(store(body, local, offset));
            }
        });

        let stack_pointer = self.stack_pointer;
        let mut prologue = vec![
            Op::GlobalGet(stack_pointer),
            size,
            Op::I32_SUB,
            Op::LocalTee(frame),
            Op::GlobalSet(stack_pointer),
        ];
        for &local in idle.iter().filter(|&&local| lives[local].needs_first_value) {
            prologue.extend(store(body, local, offsets[local].expect("it has a place")));
        }
        body.surround(&prologue, &[Op::LocalGet(frame), size, Op::I32_ADD, Op::GlobalSet(stack_pointer)]);
        Ok(())
    }
}
