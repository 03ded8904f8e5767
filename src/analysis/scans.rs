//! Finds the loops that are one pass over memory, as `memory.copy` is.
//!
//! ```text
//! loop  (i32.load (i32.add $base $i)) …  (local.set $i (i32.add $i 4))  br_if 0  end
//! ```
//!
//! Each iteration of such a *scan* does a little work, and touches an address that lies a fixed
//! step beyond the last. So it ends, or traps, before the memory does.

use rustc_hash::FxHashMap;

use super::{Nesting, OperandStack};
use crate::wasm::{Body, IdSet, IdVec, Label, Local, Module, Op, V128};

/// A longer step could pass over unmapped pages, and so go round the address space for ever.
const MAX_STEP: u32 = 4096;
/// The most operators in an iteration, for each byte that it advances.
const MAX_OPERATORS_PER_BYTE: usize = 64;

/// The heads of the scans.
pub fn find_scans(module: &Module, body: &Body) -> IdSet<Label> {
    let mut ends = IdVec::filled(usize::MAX, body.labels.len());
    let mut last_branches = IdVec::filled(0, body.labels.len());
    let mut nesting = Nesting::new(body, ());
    let mut loops = Vec::new();
    for (position, op) in body.ops().enumerate() {
        match op {
            Op::Loop(label) => loops.push((label, position)),
            Op::TryTable(_, list) => {
                body.catch_lists[list].iter().for_each(|catch| last_branches[catch.label] = position);
            }
            _ => body.branch_targets(&op).iter().for_each(|&label| last_branches[label] = position),
        }
        if let Some(closed) = nesting.step(op, |_| ()) {
            ends[closed.label] = position;
        }
    }

    let is_scan = |&(head, start): &(Label, usize)| {
        // What follows the last back edge is on the way out.
        let cycle = start + 1..last_branches[head] + 1;
        let operators = cycle.len();
        let is_fast_enough = |step| step <= MAX_STEP && operators <= step as usize * MAX_OPERATORS_PER_BYTE;
        operators > 0
            && Iteration::follow(module, body, head, cycle, &ends)
                .is_some_and(|iteration| iteration.steps().any(is_fast_enough))
    };
    loops.into_iter().filter(is_scan).map(|(head, _)| head).collect()
}

/// Whether an operator can take a time that the code does not show, or hide a back edge.
fn is_opaque(op: Op) -> bool {
    match op {
        Op::Call(_) | Op::Loop(_) | Op::Try(_) | Op::TryTable(..) => true,
        Op::MemoryInit(_) | Op::MemoryCopy | Op::MemoryFill | Op::Atomic { .. } => true,
        // The other operators that copy, fill or wait take three operands too.
        Op::Verbatim { effect, .. } => effect.pops >= 3 && effect.push != Some(V128),
        // Globals count as unchanging below.
        _ => matches!(op, Op::GlobalSet(_)),
    }
}

/// How a value changes from one iteration to the next. Arithmetic wraps, as the engine's does.
#[derive(Clone, Copy)]
enum Value {
    Constant(i32),
    /// The same in every iteration.
    Invariant,
    /// A local's value at the loop's head, plus a constant.
    Offset(Local, i32),
    /// A multiple of a local's value at the loop's head, plus an invariant.
    Scaled(Local, i32),
    Unknown,
}

impl Value {
    /// The local that this follows, and the factor.
    fn motion(self) -> Option<(Local, i32)> {
        match self {
            Self::Offset(local, _) => Some((local, 1)),
            Self::Scaled(local, factor) => Some((local, factor)),
            _ => None,
        }
    }

    fn is_invariant(&self) -> bool {
        matches!(self, Self::Constant(_) | Self::Invariant)
    }

    fn scaled(self, by: i32) -> Self {
        self.motion().map_or(Self::Unknown, |(local, factor)| Self::Scaled(local, factor.wrapping_mul(by)))
    }

    fn result_of(op: Op, operands: &[Self]) -> Self {
        use Value::{Constant, Invariant, Offset, Unknown};
        match (op, operands) {
            (Op::I32Const(value), _) => Constant(value),
            _ if op.pure_arity().is_some() && operands.iter().all(Self::is_invariant) => Invariant,
            (Op::I32_ADD, &[Offset(local, a), Constant(b)] | &[Constant(a), Offset(local, b)]) => {
                Offset(local, a.wrapping_add(b))
            }
            (Op::I32_SUB, &[Offset(local, a), Constant(b)]) => Offset(local, a.wrapping_sub(b)),
            (Op::I32_ADD | Op::I32_SUB, &[moving, fixed]) if fixed.is_invariant() => moving.scaled(1),
            (Op::I32_ADD, &[fixed, moving]) if fixed.is_invariant() => moving.scaled(1),
            (Op::I32_SUB, &[fixed, moving]) if fixed.is_invariant() => moving.scaled(-1),
            (Op::I32_MUL, &[moving, Constant(factor)]) => moving.scaled(factor),
            (Op::I32_SHL, &[moving, Constant(bits)]) => {
                moving.scaled(1i32.wrapping_shl(bits.cast_unsigned()))
            }
            _ => Unknown,
        }
    }
}

/// What one trip round a loop does. Only the operators that *every* trip runs are trusted.
struct Iteration {
    /// The locals that the loop writes.
    locals: FxHashMap<Local, Value>,
    stack: OperandStack<Value>,
    addresses: Vec<Value>,
}

impl Iteration {
    /// Returns `None` if the loop cannot be a scan. It stops at an inner loop, which keeps the
    /// time for a whole function linear.
    fn follow(
        module: &Module,
        body: &Body,
        head: Label,
        cycle: std::ops::Range<usize>,
        ends: &IdVec<Label, usize>,
    ) -> Option<Self> {
        let instrs = &body.instrs[cycle.clone()];
        if instrs.iter().any(|instr| is_opaque(instr.op)) {
            return None;
        }
        let written = instrs.iter().filter_map(|instr| match instr.op {
            Op::LocalSet(local) | Op::LocalTee(local) => Some((local, Value::Offset(local, 0))),
            _ => None,
        });
        let mut iteration =
            Self { locals: written.collect(), stack: OperandStack::new(body), addresses: Vec::new() };
        for &ty in body.labels[head].params() {
            iteration.stack.step(module, body, Op::Zero(ty), |_| Value::Unknown);
        }

        // Some trips may skip the operators before this position.
        let mut optional_until = 0;
        for (position, instr) in cycle.clone().zip(instrs) {
            let op = instr.op;
            let is_certain = position >= optional_until;
            let rejoins = |&label: &Label| {
                if label == head {
                    Some(cycle.end)
                } else {
                    Some(ends[label]).filter(|end| cycle.contains(end))
                }
            };
            let skipped = match op {
                Op::If(label) => Some(ends[label]),
                _ => body.branch_targets(&op).iter().filter_map(rejoins).max(),
            };
            optional_until = optional_until.max(skipped.unwrap_or(0));
            iteration.run(module, body, op, is_certain);
        }
        Some(iteration)
    }

    fn run(&mut self, module: &Module, body: &Body, op: Op, is_certain: bool) {
        let operands = self.stack.operands(module, body, op);
        let result = match op {
            Op::LocalGet(local) => self.locals.get(&local).copied().unwrap_or(Value::Invariant),
            Op::LocalSet(local) | Op::LocalTee(local) => {
                self.locals.insert(local, if is_certain { operands[0] } else { Value::Unknown });
                operands[0]
            }
            _ if module.accesses_memory(op) => {
                if is_certain {
                    self.addresses.push(operands[0]);
                }
                Value::Unknown
            }
            _ => Value::result_of(op, operands),
        };
        self.stack.step(module, body, op, |_| result);
    }

    /// How far each address that moves steadily gets in one trip.
    fn steps(&self) -> impl Iterator<Item = u32> {
        self.addresses.iter().filter_map(|address| {
            let (local, factor) = address.motion()?;
            match self.locals[&local] {
                Value::Offset(same, step) if same == local => Some(step.wrapping_mul(factor).unsigned_abs()),
                _ => None,
            }
        })
    }
}
