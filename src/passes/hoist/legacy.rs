//! Hoists catch arms and keeps the legacy encoding, so that Binaryen's Asyncify, which skips
//! catch arms, can suspend in them.
//!
//! The dispatch is a `try` whose arms store the payload in locals and branch out; a `rethrow`
//! throws that payload anew. A `catch_all` that rethrows is spelled out over the hoisted tags,
//! and a copy of it stays behind for any other exception.
//!
//! In code that stays behind, each call is followed by a trap if it began an unwind. The state
//! does not exist yet, so a probe function reveals it: Asyncify makes the probe skip its one
//! statement while unwinding.

use rustc_hash::FxHashMap;

use super::{Arm, Dispatch, Try, Writer, hoist};
use crate::analysis::CallGraph;
use crate::error::{Result, refuse};
use crate::passes::{BodyPass, Subject};
use crate::wasm::{
    Callee, FunctionId, FunctionSource, GlobalId, GlobalSource, I32, IdVec, Instr, Label, Local, Module, Op,
    TagId, ValType,
};

pub struct LegacyHoist {
    tags: Vec<TagId>,
    probe: FunctionId,
    probe_ran: GlobalId,
}

impl LegacyHoist {
    /// Prepares to hoist the arms of the tags with these names or indices, or of all if there is none.
    pub fn prepare(module: &mut Module, graph: &CallGraph, names: &[String]) -> Result<Self> {
        let tags = find_tags(module, names)?;
        let probe_ran = module.add_global("__hoist_probe_ran", I32, GlobalSource::Integer(0));
        let with_arms =
            || graph.nodes.iter().map(|node| &node.summary).filter(|summary| summary.has_legacy_try);
        let mut direct: Vec<FunctionId> = with_arms().flat_map(|summary| summary.callees.clone()).collect();
        direct.sort_unstable();
        direct.dedup();
        // Binaryen leaves the callers of its own intrinsics uninstrumented.
        direct.retain(|&f| module.function_import(f).is_none_or(|import| import.module != "asyncify"));
        let indirect = with_arms().find_map(|summary| summary.indirect_types.first());
        let indirect =
            indirect.filter(|_| !module.tables.is_empty()).map(|&ty| Callee::Indirect { ty, table: 0 });

        let ty = module.intern_signature(&[], &[]);
        let probe = module.add_function("__hoist_probe", ty, FunctionSource::Helper, |module, body, code| {
            // These calls never run. They make Asyncify instrument the probe if any callee can
            // unwind, and the `delegate` keeps Binaryen from inlining it into an arm.
            code.extend([Op::Try(body.plain_label()), Op::GlobalGet(probe_ran), Op::If(body.plain_label())]);
            for callee in direct.into_iter().map(Callee::Direct).chain(indirect) {
                let operands = module.call_operands(callee);
                if operands.iter().all(ValType::is_defaultable) {
                    code.extend(operands.into_iter().map(Op::Zero).chain([Op::Call(callee)]));
                    code.extend(module.callee_type(callee).results().iter().map(|_| Op::DROP));
                }
            }
            code.extend([Op::End, Op::Delegate(body.exit), Op::I32Const(1), Op::GlobalSet(probe_ran)]);
        });
        Ok(Self { tags, probe, probe_ran })
    }
}

fn find_tags(module: &Module, names: &[String]) -> Result<Vec<TagId>> {
    if names.is_empty() {
        return Ok(module.tags.ids().collect());
    }
    let mut tags = Vec::new();
    for name in names {
        let by_index = || name.parse().ok().map(TagId).filter(|&tag| module.tags.get(tag).is_some());
        let Some(tag) = module.find_tag(name).or_else(by_index) else {
            let count = module.tags.len();
            refuse!("it has no tag `{name}`; a tag without a name goes by its index, and there are {count}");
        };
        tags.push(tag);
    }
    tags.sort_unstable();
    tags.dedup();
    Ok(tags)
}

impl BodyPass for LegacyHoist {
    fn applies_to(&self, function: &Subject) -> bool {
        function.summary().has_legacy_try
    }

    fn run(&self, Subject { module, body, warnings, .. }: &mut Subject) -> Result<()> {
        let labels = body.labels.len();
        let mut dispatch = BranchingArms {
            pass: self,
            module,
            inner: IdVec::filled(None, labels),
            caught: IdVec::filled(None, labels),
            holders: FxHashMap::default(),
            leftover: None,
        };
        hoist(body, &mut dispatch);
        warnings.extend(dispatch.leftover.map(|leftover| match leftover {
            Leftover::UnlistedTag => "a catch arm of an unlisted tag was not hoisted; suspending in it traps",
            Leftover::ForeignExceptions => {
                "a catch_all that rethrows is hoisted for the listed tags only; suspending in it for another exception traps"
            }
        }));
        Ok(())
    }
}

/// Why an arm with a call in it stayed inside its `try`, the worse cause last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Leftover {
    /// The copy of a `catch_all` that runs for exceptions of other tags.
    ForeignExceptions,
    UnlistedTag,
}

/// The locals that hold a caught exception.
#[derive(Clone)]
struct Holder {
    /// Which of `payloads` was caught, where there is a choice.
    choice: Option<Local>,
    payloads: Vec<(TagId, Vec<Local>)>,
}

struct BranchingArms<'p, 'a> {
    pass: &'p LegacyHoist,
    module: &'p Module<'a>,
    /// For each `try` whose dispatch is open, the label of the dispatch.
    inner: IdVec<Label, Option<Label>>,
    /// For each `try` in a hoisted arm, its exception.
    caught: IdVec<Label, Option<Holder>>,
    /// The holder of each hoisted arm, by its landing.
    holders: FxHashMap<Label, Holder>,
    leftover: Option<Leftover>,
}

impl BranchingArms<'_, '_> {
    fn write_branching_arms(&mut self, out: &mut Writer, try_: &Try, arm: &Arm, landing: Label) {
        let has_own_arm = |tag: &TagId| try_.arms.iter().any(|other| other.tag == Some(*tag));
        let tags: Vec<TagId> = match arm.tag {
            Some(tag) => vec![tag],
            None if arm.rethrows => self.pass.tags.iter().copied().filter(|tag| !has_own_arm(tag)).collect(),
            None => {
                out.code.extend([Op::CatchAll, Op::Br(landing)]);
                Vec::new()
            }
        };
        let choice = (tags.len() > 1).then(|| out.body.new_local(I32));
        let mut payloads = Vec::new();
        for (number, tag) in (0..).zip(tags) {
            let locals: Vec<Local> =
                self.module.payload(tag).iter().map(|&ty| out.body.new_local(ty)).collect();
            out.code.push(Op::Catch(tag));
            out.code.extend(locals.iter().rev().map(|&local| Op::LocalSet(local)));
            if let Some(choice) = choice {
                out.code.extend([Op::I32Const(number), Op::LocalSet(choice)]);
            }
            out.code.push(Op::Br(landing));
            payloads.push((tag, locals));
        }
        self.holders.insert(landing, Holder { choice, payloads });
    }

    fn write_in_place(&mut self, out: &mut Writer, arm: &Arm, input: &[Instr]) {
        let LegacyHoist { probe, probe_ran, .. } = *self.pass;
        out.code.push(arm.tag.map_or(Op::CatchAll, Op::Catch));
        // The arm may be written a second time, hoisted, and that copy keeps the labels.
        let opened = input[arm.code.clone()].iter().filter_map(|instr| instr.op.opens());
        let copies: FxHashMap<Label, Label> =
            opened.map(|label| (label, out.body.label_like(label))).collect();
        for instr in &input[arm.code.clone()] {
            out.code.origin = instr.origin;
            match instr.op {
                Op::Rethrow(label) if !copies.contains_key(&label) => self.rethrow(out, label),
                Op::Delegate(label) if !copies.contains_key(&label) => {
                    out.code.push(Op::Delegate(self.inner[label].unwrap_or(label)))
                }
                Op::Call(_) => {
                    let cause = arm.tag.map_or(Leftover::ForeignExceptions, |_| Leftover::UnlistedTag);
                    self.leftover = self.leftover.max(Some(cause));
                    out.code.extend([instr.op, Op::I32Const(0), Op::GlobalSet(probe_ran), Op::call(probe)]);
                    let trap = out.body.plain_label();
                    out.code.extend([
                        Op::GlobalGet(probe_ran),
                        Op::I32_EQZ,
                        Op::If(trap),
                        Op::Unreachable,
                        Op::End,
                    ]);
                }
                op => {
                    out.code.push(out.body.relabel(op, |label| copies.get(&label).copied().unwrap_or(label)))
                }
            }
        }
    }
}

impl Dispatch for BranchingArms<'_, '_> {
    fn landing_type(&mut self, arm: &Arm) -> Option<Vec<ValType>> {
        arm.tag.is_none_or(|tag| self.pass.tags.contains(&tag)).then(Vec::new)
    }

    fn begin_body(&mut self, out: &mut Writer, label: Label, _: &Try) {
        let inner = out.body.label_like(label);
        self.inner[label] = Some(inner);
        out.code.push(Op::Try(inner));
    }

    fn end_body(&mut self, out: &mut Writer, label: Label, try_: &Try, input: &[Instr]) {
        for arm in &try_.arms {
            if let Some(landing) = arm.landing {
                self.write_branching_arms(out, try_, arm, landing);
            }
            if arm.landing.is_none() || arm.tag.is_none() && arm.rethrows {
                self.write_in_place(out, arm, input);
            }
        }
        let delegate = try_.delegate.map(|target| Op::Delegate(self.inner[target].unwrap_or(target)));
        out.code.push(delegate.unwrap_or(Op::End));
        self.inner[label] = None;
    }

    fn begin_arm(&mut self, out: &mut Writer, label: Label, arm: &Arm, _: usize) {
        let holder = arm.landing.and_then(|landing| self.holders.remove(&landing));
        if let (Some(_), Some(holder)) = (arm.tag, &holder) {
            out.code.extend(holder.payloads[0].1.iter().map(|&local| Op::LocalGet(local)));
        }
        self.caught[label] = holder;
    }

    fn rethrow(&mut self, out: &mut Writer, label: Label) {
        let Some(Holder { choice, payloads }) = &self.caught[label] else {
            return out.code.push(Op::Rethrow(self.inner[label].unwrap_or(label)));
        };
        for (number, (tag, locals)) in (0..).zip(payloads) {
            if let Some(choice) = *choice {
                let chosen = out.body.plain_label();
                out.code.extend([Op::LocalGet(choice), Op::I32Const(number), Op::I32_EQ, Op::If(chosen)]);
            }
            out.code.extend(locals.iter().map(|&local| Op::LocalGet(local)).chain([Op::Throw(*tag)]));
            if choice.is_some() {
                out.code.push(Op::End);
            }
        }
        out.code.push_if_reachable(Op::Unreachable);
    }
}
