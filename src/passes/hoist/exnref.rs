//! Translates legacy exceptions to `try_table` and `exnref`, exactly as specified.
//!
//! An arm that rethrows keeps its exception in a local and ends in `throw_ref`, which allocates
//! nothing. A `delegate` becomes a `try_table` with the clauses in force at its target, so the
//! exception is not caught on the way; what those miss is rethrown from the function's top level.

use super::{Arm, Dispatch, Try, Writer, hoist};
use crate::analysis::{CallGraph, Handlers};
use crate::error::Result;
use crate::passes::{BodyPass, Subject};
use crate::wasm::{Body, Catch, Id, IdVec, Instr, Label, Local, Module, Op, ValType};

pub struct Translation;

impl Translation {
    pub fn prepare(module: &mut Module, graph: &CallGraph) -> Result<Option<Self>> {
        if !graph.any(|summary| summary.has_legacy_try) {
            return Ok(None);
        }
        module.declare_features(&["multivalue", "reference-types"])?;
        Ok(Some(Self))
    }
}

impl BodyPass for Translation {
    fn applies_to(&self, function: &Subject) -> bool {
        function.summary().has_legacy_try
    }

    fn run(&self, function: &mut Subject) -> Result<()> {
        translate(function.module, &mut function.body);
        Ok(())
    }
}

fn translate(module: &Module, body: &mut Body) {
    let mut dispatch = TryTables {
        module,
        handlers: Handlers::new(body),
        depths: IdVec::filled(0, body.labels.len()),
        caught: IdVec::filled(None, body.labels.len()),
        exception_locals: Vec::new(),
        to_caller: None,
    };
    hoist(body, &mut dispatch);
    if let Some(to_caller) = dispatch.to_caller {
        let (first, last) = (body.instrs[0].origin, body.instrs[body.instrs.len() - 1]);
        body.instrs.insert(0, Instr { op: Op::Block(to_caller), origin: first });
        let tail = [Op::Return, Op::End, Op::ThrowRef].map(|op| Instr { op, origin: last.origin });
        body.instrs.extend(&tail[usize::from(last.op.diverges())..]);
    }
}

struct TryTables<'m, 'a> {
    module: &'m Module<'a>,
    /// Follows the output.
    handlers: Handlers,
    /// For each open input label, the depth at which a `delegate` to it looks for clauses.
    depths: IdVec<Label, usize>,
    /// For each `try` in an arm, the local that holds the exception.
    caught: IdVec<Label, Option<Local>>,
    /// One for each level of arm nesting that has needed one.
    exception_locals: Vec<Option<Local>>,
    to_caller: Option<Label>,
}

impl TryTables<'_, '_> {
    fn delegated_clauses(&mut self, body: &mut Body, target: Label) -> Vec<Catch> {
        let mut catches = self.handlers.at(self.depths[target]).to_vec();
        if catches == self.handlers.current() {
            return Vec::new();
        }
        if catches.last().is_none_or(|catch| catch.tag.is_some()) {
            let label = *self.to_caller.get_or_insert_with(|| body.new_label(&[], &[ValType::EXNREF]));
            catches.push(Catch { tag: None, with_ref: true, label });
        }
        catches
    }
}

impl Dispatch for TryTables<'_, '_> {
    fn landing_type(&mut self, arm: &Arm) -> Option<Vec<ValType>> {
        let payload = arm.tag.map_or(&[][..], |tag| self.module.payload(tag));
        Some(payload.iter().copied().chain(arm.rethrows.then_some(ValType::EXNREF)).collect())
    }

    fn begin_body(&mut self, out: &mut Writer, label: Label, try_: &Try) {
        let clause = |arm: &Arm| Some(Catch { tag: arm.tag, with_ref: arm.rethrows, label: arm.landing? });
        let catches = match try_.delegate {
            Some(target) => self.delegated_clauses(out.body, target),
            None => try_.arms.iter().filter_map(clause).collect(),
        };
        let inner = out.body.label_like(label);
        let op = if catches.is_empty() { Op::Block(inner) } else { out.body.try_table(inner, catches) };
        self.write(out, op);
        self.depths[label] = self.handlers.depth();
    }

    fn end_body(&mut self, out: &mut Writer, _: Label, _: &Try, _: &[Instr]) {
        self.write(out, Op::End);
    }

    fn begin_arm(&mut self, out: &mut Writer, label: Label, arm: &Arm, nesting: usize) {
        self.depths[label] = self.handlers.depth();
        if arm.rethrows {
            self.exception_locals.resize(self.exception_locals.len().max(nesting + 1), None);
            let local =
                self.exception_locals[nesting].get_or_insert_with(|| out.body.new_local(ValType::EXNREF));
            self.caught[label] = Some(*local);
            out.code.push(Op::LocalSet(*local));
        }
    }

    fn rethrow(&mut self, out: &mut Writer, label: Label) {
        let exception = self.caught[label].expect("a rethrow is inside an arm");
        out.code.extend([Op::LocalGet(exception), Op::ThrowRef]);
    }

    fn write(&mut self, out: &mut Writer, op: Op) {
        self.handlers.step(out.body, op);
        if let Some(label) = op.opens().filter(|label| label.index() < self.depths.len()) {
            self.depths[label] = self.handlers.depth();
        }
        out.code.push(op);
    }
}
