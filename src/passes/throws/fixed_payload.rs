//! Makes every C++ exception carry zero, with its real address beside it in a global.
//!
//! ```text
//! throw $tag                 becomes   global.set $thrown;  throw $tag (0)
//! catch $tag                 becomes   catch $tag;  drop;  global.get $thrown
//! local.set $e               becomes   local.set $e;  $address_of_e = $thrown
//! local.get $e;  throw_ref   becomes   $thrown = $address_of_e;  local.get $e;  throw_ref
//! ```
//!
//! No code runs between a throw and its catch, and each thread has its own globals. A destructor
//! may throw and catch before its cleanup throws on, which is why the address stays with the local.
//!
//! Whoever catches must know of this. So a module keeps real payloads if it shares the tag with
//! others, or if it handles exceptions in any way but the above.

use rustc_hash::FxHashMap;

use crate::analysis::{CallGraph, Nesting};
use crate::error::{Result, refuse};
use crate::lind;
use crate::passes::{BodyPass, Subject};
use crate::wasm::{self, Body, GlobalId, GlobalSource, I32, IdVec, Label, Local, Module, Op, TagId, ValType};

pub struct FixedPayload {
    tag: TagId,
    thrown: GlobalId,
}

impl FixedPayload {
    pub fn prepare(module: &mut Module, graph: &CallGraph) -> Result<Option<Self>> {
        let Some(tag) = super::find_thrown(module, graph, lind::CPP_TAG) else { return Ok(None) };
        let is_exported = module.exports.iter().any(|export| export.tag() == Some(tag));
        if is_exported || module.tags[tag].import.is_some() {
            return Ok(None);
        }
        // What is translated from legacy exceptions always has the right form.
        for function in graph.functions_where(|node| node.summary.has_try_table).iter() {
            if find_landings(&wasm::decode(module, function)?, tag).is_none() {
                return Ok(None);
            }
        }
        Ok(Some(Self { tag, thrown: module.add_global("__lind_cc_thrown", I32, GlobalSource::Integer(0)) }))
    }
}

impl BodyPass for FixedPayload {
    fn applies_to(&self, function: &Subject) -> bool {
        function.summary().has_try_table || function.summary().thrown_tags.contains(&self.tag)
    }

    fn run(&self, function: &mut Subject) -> Result<()> {
        let body = &mut function.body;
        let Some(landings) = find_landings(body, self.tag) else {
            refuse!("internal error: an earlier pass changed the form of its exception handlers");
        };
        let mut addresses: FxHashMap<Local, Local> = FxHashMap::default();
        let mut nesting = Nesting::new(body, ());
        let mut scratch = None;
        let real_payload = [Op::DROP, Op::GlobalGet(self.thrown)];
        body.rewrite(|body, code, op| {
            let address = op.local().filter(|&local| is_exception(body.locals[local]));
            let address = address.map(|local| *addresses.entry(local).or_insert_with(|| body.new_local(I32)));
            match (op, address) {
                (Op::LocalGet(_), Some(address)) => {
                    code.extend([Op::LocalGet(address), Op::GlobalSet(self.thrown), op])
                }
                (_, Some(address)) => code.extend([op, Op::GlobalGet(self.thrown), Op::LocalSet(address)]),
                _ if op == Op::Throw(self.tag) => {
                    code.extend([Op::GlobalSet(self.thrown), Op::I32Const(0), op])
                }
                _ => code.push(op),
            }
            match nesting.step(op, |_| ()).map(|closed| landings[closed.label]) {
                Some(Arrivals { with_tag: true, with_ref: false, .. }) => code.extend(real_payload),
                Some(Arrivals { with_tag: true, with_ref: true, .. }) => {
                    let exception = *scratch.get_or_insert_with(|| body.new_local(ValType::EXNREF));
                    code.push(Op::LocalSet(exception));
                    code.extend(real_payload.into_iter().chain([Op::LocalGet(exception)]));
                }
                _ => {}
            }
        });
        Ok(())
    }
}

fn is_exception(ty: ValType) -> bool {
    ty.as_reference_type().is_some_and(|ty| ty.heap_type() == wasmparser::RefType::EXNREF.heap_type())
}

/// The ways in which control gets to the end of a construct.
#[derive(Clone, Copy, Default)]
struct Arrivals {
    /// By a clause for the tag.
    with_tag: bool,
    /// By a clause that gives the exception itself.
    with_ref: bool,
    without_tag: bool,
}

/// Returns `None` unless only clauses for the tag lead to their labels, and every exception goes
/// straight from a clause to a local or a throw, and from a local to a throw.
fn find_landings(body: &Body, tag: TagId) -> Option<IdVec<Label, Arrivals>> {
    let mut arrivals: IdVec<Label, Arrivals> = IdVec::filled(Arrivals::default(), body.labels.len());
    let mut nesting = Nesting::new(body, ());
    let mut falls_through = true;
    // Whether the previous operator left an exception that belongs with the address in the global.
    let mut holds_exception = false;
    for op in body.ops() {
        let uses_exception_local = op.local().is_some_and(|local| is_exception(body.locals[local]));
        let is_proper = match op {
            Op::ThrowRef => holds_exception,
            Op::LocalSet(_) | Op::LocalTee(_) if uses_exception_local => holds_exception,
            _ => op == Op::DROP || matches!(op, Op::Br(_)) || !holds_exception,
        };
        if !is_proper {
            return None;
        }
        let was_held =
            std::mem::replace(&mut holds_exception, uses_exception_local && !matches!(op, Op::LocalSet(_)));
        if let Op::TryTable(_, list) = op {
            for catch in &body.catch_lists[list] {
                let arrivals = &mut arrivals[catch.label];
                arrivals.with_tag |= catch.tag == Some(tag);
                arrivals.without_tag |= catch.tag != Some(tag);
                arrivals.with_ref |= catch.with_ref;
            }
        }
        for &label in body.branch_targets(&op) {
            arrivals[label].without_tag = true;
            arrivals[label].with_ref |= was_held;
        }
        if let Some(closed) = nesting.step(op, |_| ()) {
            let Arrivals { with_tag, with_ref, without_tag } = arrivals[closed.label];
            let is_plain_block = matches!(closed.start, Op::Block(_));
            if with_tag && (without_tag || falls_through) || (with_tag || with_ref) && !is_plain_block {
                return None;
            }
            holds_exception = with_ref;
        }
        falls_through = !op.diverges();
    }
    let at_exit = arrivals[body.exit];
    (!holds_exception && !at_exit.with_tag && !at_exit.with_ref).then_some(arrivals)
}
