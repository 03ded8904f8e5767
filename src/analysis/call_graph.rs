//! Who calls whom, and the few other facts that whole-module decisions rest on.

use fixedbitset::FixedBitSet;

use super::find_scans;
use crate::error::Result;
use crate::wasm::{Body, Callee, Effect, ExternalKind, GlobalSource, Module, Op, V128};

/// What one function does. An import's summary is empty.
#[derive(Default)]
pub struct Summary {
    /// One entry for each direct call, tail calls included.
    pub callees: Vec<u32>,
    pub tail_callees: Vec<Callee>,
    /// The type of each call through a table or reference.
    pub indirect_types: Vec<u32>,
    pub referenced: Vec<u32>,
    pub thrown_tags: Vec<u32>,
    pub size: u32,
    /// The loops that are one pass over memory, and the others.
    pub scans: u32,
    pub other_loops: u32,
    pub has_legacy_try: bool,
    pub has_try_table: bool,
    pub catches_all: bool,
    pub uses_vectors: bool,
    pub copies_or_fills: bool,
    pub uses_atomics: bool,
}

impl Summary {
    pub fn of(module: &Module, body: &Body) -> Self {
        let mut summary = Self {
            size: body.instrs.len() as u32,
            uses_vectors: body.locals.contains(&V128),
            catches_all: body.catch_lists.iter().flatten().any(|catch| catch.tag.is_none()),
            ..Self::default()
        };
        for op in body.ops() {
            match op {
                Op::Call(callee) => summary.add_call(callee),
                Op::TailCall(callee) => {
                    summary.add_call(callee);
                    summary.tail_callees.push(callee);
                }
                Op::RefFunc(function) => summary.referenced.push(function),
                Op::Throw(tag) => summary.thrown_tags.push(tag),
                Op::Loop(_) => summary.other_loops += 1,
                Op::Try(_) => summary.has_legacy_try = true,
                Op::TryTable(..) => summary.has_try_table = true,
                Op::MemoryCopy | Op::MemoryFill => summary.copies_or_fills = true,
                Op::Atomic { .. } => summary.uses_atomics = true,
                Op::CatchAll => summary.catches_all = true,
                Op::Verbatim { effect: Effect { push: Some(V128), .. }, .. } => {
                    summary.uses_vectors = true;
                }
                _ => {}
            }
        }
        if summary.other_loops > 0 {
            summary.scans = find_scans(module, body).into_iter().map(u32::from).sum();
            summary.other_loops -= summary.scans;
        }
        summary
    }

    fn add_call(&mut self, callee: Callee) {
        match callee {
            Callee::Direct(function) => self.callees.push(function),
            Callee::Indirect { ty, .. } | Callee::Ref { ty } => self.indirect_types.push(ty),
        }
    }

    pub fn handles_exceptions(&self) -> bool {
        self.has_legacy_try || self.has_try_table
    }
}

#[derive(Default)]
pub struct CallGraph {
    /// Indexed by function.
    pub summaries: Vec<Summary>,
}

impl std::ops::Index<u32> for CallGraph {
    type Output = Summary;
    fn index(&self, function: u32) -> &Summary {
        &self.summaries[function as usize]
    }
}

impl CallGraph {
    pub fn any(&self, predicate: impl Fn(&Summary) -> bool) -> bool {
        self.summaries.iter().any(predicate)
    }

    /// The functions that can be reached other than by a direct call from this module.
    pub fn escaping(&self, module: &Module) -> Result<FixedBitSet> {
        let mut escaping = FixedBitSet::with_capacity(module.functions.len());
        let mut add = |function: u32| escaping.insert(module.resolve(function) as usize);
        for element in &module.elements {
            module.element_functions(element)?.into_iter().flatten().for_each(&mut add);
        }
        let global_inits = module.globals.iter().filter_map(|global| match &global.source {
            GlobalSource::Input(init) => Some(init),
            _ => None,
        });
        let inits = global_inits.chain(module.tables.iter().filter_map(|table| table.init.as_ref()));
        inits.filter_map(|init| module.referenced_function(init)).for_each(&mut add);
        let exported = module.exports.iter().filter(|export| export.kind == ExternalKind::Func);
        exported.for_each(|export| add(export.index));
        let added = module.added_elements.iter().flat_map(|(_, functions)| functions);
        let referenced = self.summaries.iter().flat_map(|summary| &summary.referenced);
        added.chain(referenced).chain(module.element_substitutes.values()).copied().for_each(add);
        Ok(escaping)
    }

    /// Adds to `set` every function that calls a member, directly or not, except those in `stop`.
    pub fn add_callers(&self, set: &mut FixedBitSet, stop: &FixedBitSet) {
        let mut edges: Vec<(u32, u32)> = Vec::new();
        for (caller, summary) in (0..).zip(&self.summaries) {
            if !set[caller as usize] && !stop[caller as usize] {
                edges.extend(summary.callees.iter().map(|&callee| (callee, caller)));
            }
        }
        edges.sort_unstable();
        let mut work: Vec<u32> = set.ones().map(|function| function as u32).collect();
        while let Some(callee) = work.pop() {
            let first = edges.partition_point(|edge| edge.0 < callee);
            let callers = edges[first..].iter().take_while(|edge| edge.0 == callee);
            work.extend(callers.map(|edge| edge.1).filter(|&caller| !set.put(caller as usize)));
        }
    }

    /// All functions, callees before their callers, and a set that has a member on every cycle.
    pub fn postorder(&self) -> (Vec<u32>, FixedBitSet) {
        let count = self.summaries.len();
        let mut order = Vec::with_capacity(count);
        let [mut seen, mut active, mut cycle_heads] = [(); 3].map(|()| FixedBitSet::with_capacity(count));
        for root in 0..count as u32 {
            if seen.put(root as usize) {
                continue;
            }
            active.insert(root as usize);
            let mut path = vec![(root, self[root].callees.iter())];
            while let Some((function, callees)) = path.last_mut() {
                match callees.next() {
                    Some(&callee) if active[callee as usize] => cycle_heads.insert(callee as usize),
                    Some(&callee) if !seen.put(callee as usize) => {
                        active.insert(callee as usize);
                        path.push((callee, self[callee].callees.iter()));
                    }
                    Some(_) => {}
                    None => {
                        active.remove(*function as usize);
                        order.push(*function);
                        path.pop();
                    }
                }
            }
        }
        (order, cycle_heads)
    }
}
