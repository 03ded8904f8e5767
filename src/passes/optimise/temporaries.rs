//! Keeps the intermediate values of `-O0` code on the operand stack, which halves its size.
//!
//! ```text
//! i32.const 2; local.set $t;  local.get $frame; local.get $t; i32.store
//!                     becomes   local.get $frame; i32.const 2; i32.store
//! ```
//!
//! A *temporary* is a local that is written once, and read once further on. Nothing is reordered but reads of
//! other locals, and those pass no write. No variable lives in a temporary at `-O0`: debug
//! information names only the frame's base, which the prologue sets, and addresses from `alloca`,
//! which are read twice. So optimised functions are left alone, and so is the prologue.

use smallvec::SmallVec;

use crate::analysis::{CallGraph, stack_effect};
use crate::error::Result;
use crate::passes::{BodyPass, Subject};
use crate::wasm::{Body, FunctionId, IdSet, IdVec, Instr, Local, Module, Op};

/// Putting a read before an expression moves its operators, so their number is bounded.
const LONGEST_EXPRESSION: usize = 64;

pub struct Temporaries {
    functions: IdSet<FunctionId>,
}

impl Temporaries {
    pub fn prepare(graph: &CallGraph, excluded: &IdSet<FunctionId>) -> Self {
        let mut functions = graph.functions_where(|node| node.summary.is_unoptimised);
        functions.remove_all(excluded);
        Self { functions }
    }
}

impl BodyPass for Temporaries {
    fn applies_to(&self, function: &Subject) -> bool {
        self.functions.contains(function.id)
    }

    fn run(&self, Subject { module, body, .. }: &mut Subject) -> Result<()> {
        let temporaries = find_temporaries(body);
        let mut writer = Writer { output: Vec::with_capacity(body.instrs.len()), unread: Vec::new() };
        let mut rest = &body.instrs[..];
        while !rest.is_empty() {
            let statement = Statement::first_of(module, body, rest, &temporaries);
            if !writer.absorb_copy(&statement, &temporaries) {
                writer.write(&statement);
            }
            rest = &rest[statement.len()..];
        }
        body.instrs = writer.output;
        drop_masks_of_truth_values(&mut body.instrs);
        shorten_declarations(body);
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Uses {
    None,
    Write,
    WriteThenRead,
    Other,
}

fn find_temporaries(body: &Body) -> IdSet<Local> {
    let mut uses = IdVec::filled(Uses::None, body.locals.len());
    let mut frame_base = None;
    let mut previous = Op::Nop;
    for op in body.ops() {
        match op {
            Op::LocalGet(local) => {
                uses[local] = if uses[local] == Uses::Write { Uses::WriteThenRead } else { Uses::Other }
            }
            Op::LocalSet(local) | Op::LocalTee(local) => {
                uses[local] = if uses[local] == Uses::None { Uses::Write } else { Uses::Other };
                frame_base = frame_base.or((previous == Op::I32_SUB).then_some(local));
            }
            _ => {}
        }
        previous = op;
    }
    let declared = body.locals.ids().skip(body.param_count);
    declared.filter(|&local| uses[local] == Uses::WriteThenRead && Some(local) != frame_base).collect()
}

/// An operator with the reads that give it all its operands, and the write of its result to a
/// temporary. Either may be missing.
struct Statement<'i> {
    reads: &'i [Instr],
    operator: Instr,
    result: Option<(Local, Instr)>,
}

impl<'i> Statement<'i> {
    fn first_of(module: &Module, body: &Body, instrs: &'i [Instr], temporaries: &IdSet<Local>) -> Self {
        let is_read = |instr: &&Instr| matches!(instr.op, Op::LocalGet(_));
        let reads = instrs.iter().take(LONGEST_EXPRESSION).take_while(is_read).count();
        let alone = Self { reads: &[], operator: instrs[0], result: None };
        let Some(&operator) = instrs.get(reads) else { return alone };
        let (pops, pushes) = match operator.op {
            Op::If(_) | Op::BrIf(_) | Op::BrTable(_) => (1, 0),
            op if op.opens().is_some() || op.ends_arm() || matches!(op, Op::Br(_)) => return alone,
            op => {
                let (pops, pushes) = stack_effect(module, body, &op, |_| false);
                (pops, pushes.len())
            }
        };
        if pops != reads {
            return alone;
        }
        let gives_value = pushes == 1 && !matches!(operator.op, Op::LocalTee(_));
        let result = instrs.get(reads + 1).and_then(|&write| match write.op {
            Op::LocalSet(local) if gives_value && temporaries.contains(local) => Some((local, write)),
            _ => None,
        });
        Self { reads: &instrs[..reads], operator, result }
    }

    fn len(&self) -> usize {
        self.reads.len() + 1 + usize::from(self.result.is_some())
    }
}

/// Operators that compute one value from nothing on the stack, and then write it to a temporary.
#[derive(Clone, Copy)]
struct Expression {
    temporary: Local,
    start: usize,
    /// The position of the write.
    end: usize,
    has_call: bool,
}

struct Writer {
    output: Vec<Instr>,
    /// The expressions that the output ends with.
    unread: Vec<Expression>,
}

impl Writer {
    /// If the statement copies one temporary to another, lets the first one's expression write the second.
    fn absorb_copy(&mut self, statement: &Statement, temporaries: &IdSet<Local>) -> bool {
        let (&[Instr { op: Op::LocalGet(from), .. }], Op::LocalSet(to)) =
            (statement.reads, statement.operator.op)
        else {
            return false;
        };
        let mut recent = self.unread.iter_mut().rev().take(LONGEST_EXPRESSION);
        let Some(expression) =
            recent.find(|expression| expression.temporary == from && temporaries.contains(to))
        else {
            return false;
        };
        expression.temporary = to;
        self.output[expression.end].op = Op::LocalSet(to);
        true
    }

    fn write(&mut self, statement: &Statement) {
        // The last operand first. `start` is where the operands so far begin.
        let mut start = self.output.len();
        let mut has_call = matches!(statement.operator.op, Op::Call(_));
        let mut edits: SmallVec<[(usize, Option<Instr>); 4]> = SmallVec::new();
        for (place, &read) in statement.reads.iter().enumerate().rev() {
            let length = self.output.len();
            // Asyncify would put a value that lies beneath a call back into a local.
            let fits = |expression: &mut Expression| {
                read.op == Op::LocalGet(expression.temporary)
                    && length - expression.start <= LONGEST_EXPRESSION
                    && (place == 0 || !expression.has_call)
            };
            if let Some(expression) = self.unread.pop_if(fits) {
                edits.push((expression.end, None));
                start = expression.start;
                has_call |= expression.has_call;
            } else {
                let origin = self.output.get(start).unwrap_or(&read).origin;
                edits.push((start, Some(Instr { origin, ..read })));
            }
        }
        for (position, inserted) in edits {
            match inserted {
                Some(read) => self.output.insert(position, read),
                None => _ = self.output.remove(position),
            }
        }
        self.output.push(statement.operator);
        match statement.result {
            Some((temporary, write)) => {
                self.unread.push(Expression { temporary, start, end: self.output.len(), has_call });
                self.output.push(write);
            }
            None => self.unread.clear(),
        }
    }
}

/// LLVM follows each comparison with `i32.const 1; i32.and`.
fn drop_masks_of_truth_values(instrs: &mut Vec<Instr>) {
    for position in 2..instrs.len() {
        if let [comparison, one, and] = &mut instrs[position - 2..=position]
            && (one.op, and.op) == (Op::I32Const(1), Op::I32_AND)
            && comparison.op.is_comparison()
        {
            (one.op, and.op) = (Op::Nop, Op::Nop);
        }
    }
    instrs.retain(|instr| instr.op != Op::Nop);
}

/// Locals keep their indices. One that is gone takes the type of the one before, since they are declared in runs.
fn shorten_declarations(body: &mut Body) {
    let used: IdSet<Local> = body.ops().filter_map(Op::local).collect();
    let mut run_type = None;
    for local in body.locals.ids().skip(body.param_count) {
        match run_type {
            Some(ty) if !used.contains(local) => body.locals[local] = ty,
            _ => run_type = Some(body.locals[local]).filter(|ty| !ty.is_reference_type()),
        }
    }
}
