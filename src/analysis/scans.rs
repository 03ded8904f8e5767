//! Finds the loops that are one pass over memory, as `memory.copy` is.
//!
//! ```text
//! loop  (i32.load (i32.add $base $i)) …  (local.set $i (i32.add $i 4))  br_if 0  end
//! ```
//!
//! Each iteration of such a *scan* does a little work, and touches an address that lies a fixed
//! step beyond the last. So it ends, or traps, before the memory does.

use rustc_hash::FxHashMap;

use super::stack_effect;
use crate::wasm::{Body, Label, Module, Op};

/// A longer step could pass over unmapped pages, and so go round the address space for ever.
const MAX_STEP: u32 = 4096;
/// The most operators in an iteration, for each byte that it advances.
const MAX_OPERATORS_PER_BYTE: usize = 64;

/// For each label, whether it is the head of a scan.
pub fn find_scans(module: &Module, body: &Body) -> Vec<bool> {
    let mut ends = vec![usize::MAX; body.labels.len()];
    let mut last_branches = vec![0; body.labels.len()];
    let mut open = Vec::new();
    let mut loops = Vec::new();
    for (position, op) in body.ops().enumerate() {
        match op {
            Op::Loop(label) => loops.push((label, position)),
            Op::TryTable(_, list) => {
                body.catch_lists[list as usize]
                    .iter()
                    .for_each(|catch| last_branches[catch.label] = position);
            }
            _ if op.closes() => ends[open.pop().expect("an `end` closes a construct")] = position,
            _ => body.branch_targets(&op).iter().for_each(|&label| last_branches[label] = position),
        }
        open.extend(op.opens());
    }

    let mut scans = vec![false; body.labels.len()];
    for (label, start) in loops.into_iter().filter(|&(label, start)| last_branches[label] > start) {
        // What follows the last back edge is on the way out.
        let cycle = start + 1..last_branches[label] + 1;
        let operators = cycle.len();
        let is_brisk = |step| step <= MAX_STEP && operators <= step as usize * MAX_OPERATORS_PER_BYTE;
        let iteration = Iteration::follow(module, body, label, cycle, &ends);
        scans[label] = iteration.is_some_and(|iteration| iteration.steps().any(is_brisk));
    }
    scans
}

/// Whether an operator can take a time that the code does not show, or hide a back edge.
fn is_opaque(op: Op) -> bool {
    match op {
        Op::Call(_) | Op::Loop(_) | Op::Try(_) | Op::TryTable(..) => true,
        Op::MemoryInit(_) | Op::MemoryCopy | Op::MemoryFill | Op::Atomic { .. } => true,
        // The other operators that copy, fill or wait take three operands too.
        Op::Verbatim { effect, .. } => effect.pops >= 3,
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
    Offset(u32, i32),
    /// A multiple of a local's value at the loop's head, plus an invariant.
    Scaled(u32, i32),
    Unknown,
}

impl Value {
    /// The local that this follows, and the factor.
    fn motion(self) -> Option<(u32, i32)> {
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
#[derive(Default)]
struct Iteration {
    /// The locals that the loop writes.
    locals: FxHashMap<u32, Value>,
    stack: Vec<Value>,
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
        ends: &[usize],
    ) -> Option<Self> {
        let instrs = &body.instrs[cycle.clone()];
        let mut iteration = Self::default();
        let end_of = |label: Label| ends[label.0 as usize];
        for instr in instrs {
            match instr.op {
                Op::LocalSet(local) | Op::LocalTee(local) => {
                    _ = iteration.locals.insert(local, Value::Offset(local, 0))
                }
                op if is_opaque(op) => return None,
                _ => {}
            }
        }

        // Some trips may skip the operators before this position.
        let mut optional_until = 0;
        for (position, instr) in cycle.clone().zip(instrs) {
            let op = instr.op;
            let is_certain = position >= optional_until;
            let rejoins = |&label: &Label| match label == head {
                true => Some(cycle.end),
                false => Some(end_of(label)).filter(|end| cycle.contains(end)),
            };
            let skipped = match op {
                Op::If(label) => Some(end_of(label)),
                _ => body.branch_targets(&op).iter().filter_map(rejoins).max(),
            };
            optional_until = optional_until.max(skipped.unwrap_or(0));
            iteration.run(module, body, op, is_certain);
        }
        Some(iteration)
    }

    fn run(&mut self, module: &Module, body: &Body, op: Op, is_certain: bool) {
        let (pops, pushes) = stack_effect(module, body, &op, |_| false);
        // The stack is tracked between control operators only; whatever lies deeper is unknown.
        let missing = pops.saturating_sub(self.stack.len());
        self.stack.splice(0..0, std::iter::repeat_n(Value::Unknown, missing));
        let first = self.stack.len() - pops;
        let operands = &self.stack[first..];
        let result = match op {
            Op::LocalGet(local) => self.locals.get(&local).copied().unwrap_or(Value::Invariant),
            Op::LocalSet(local) | Op::LocalTee(local) => {
                self.locals.insert(local, if is_certain { operands[0] } else { Value::Unknown });
                operands[0]
            }
            Op::Memory { .. } => {
                self.addresses.extend(is_certain.then_some(operands[0]));
                Value::Unknown
            }
            _ => Value::result_of(op, operands),
        };
        self.stack.truncate(first);
        match op {
            Op::Block(_) | Op::If(_) | Op::Else | Op::End | Op::BrIf(_) => self.stack.clear(),
            _ => self.stack.extend(pushes.iter().map(|_| result)),
        }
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
