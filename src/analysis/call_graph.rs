//! Who calls whom, and the few other facts that whole-module decisions rest on.

use super::{Convention, Summary, find_scans};
use crate::error::Result;
use crate::wasm::{Body, Export, FunctionId, GlobalSource, IdSet, IdVec, Module};

/// One function, as it is before the passes change its body.
#[derive(Default)]
pub struct Node {
    pub summary: Summary,
    /// How many of its loops are one pass over memory.
    pub scans: u32,
    pub convention: Convention,
}

impl Node {
    pub fn of(module: &Module, body: &Body) -> Self {
        let summary = Summary::of(body);
        let scans = if summary.loops > 0 { find_scans(module, body).iter().count() as u32 } else { 0 };
        Self { summary, scans, convention: Convention::of(module, body) }
    }

    /// Whether it has a loop that may run for any length of time.
    pub fn has_unbounded_loop(&self) -> bool {
        self.summary.loops > self.scans
    }
}

#[derive(Default)]
pub struct CallGraph {
    pub nodes: IdVec<FunctionId, Node>,
}

impl std::ops::Index<FunctionId> for CallGraph {
    type Output = Summary;

    fn index(&self, function: FunctionId) -> &Summary {
        &self.nodes[function].summary
    }
}

impl CallGraph {
    pub fn summaries(&self) -> impl Iterator<Item = (FunctionId, &Summary)> {
        self.nodes.entries().map(|(function, node)| (function, &node.summary))
    }

    pub fn any(&self, predicate: impl Fn(&Summary) -> bool) -> bool {
        self.nodes.iter().any(|node| predicate(&node.summary))
    }

    pub fn functions_where(&self, predicate: impl Fn(&Node) -> bool) -> IdSet<FunctionId> {
        self.nodes.ids().filter(|&function| predicate(&self.nodes[function])).collect()
    }

    /// What a function's code and its name show.
    pub fn convention(&self, module: &Module, function: FunctionId) -> Convention {
        let function = module.resolve(function);
        self.nodes[function].convention.or_by_name(module, function)
    }

    /// The functions that can be reached other than by a direct call from this module.
    pub fn escaping(&self, module: &Module) -> Result<IdSet<FunctionId>> {
        let mut escaping: Vec<FunctionId> = module.table_functions()?;
        let global_inits = module.globals.iter().filter_map(|global| match &global.source {
            GlobalSource::Input(init) => Some(init),
            _ => None,
        });
        let inits = global_inits.chain(module.tables.iter().filter_map(|table| table.init.as_ref()));
        escaping.extend(inits.filter_map(|init| module.referenced_function(init)));
        escaping.extend(module.exports.iter().filter_map(Export::function));
        escaping.extend(self.summaries().flat_map(|(_, summary)| &summary.referenced));
        escaping.extend(module.element_substitutes.values());
        Ok(escaping.into_iter().map(|function| module.resolve(function)).collect())
    }

    /// Adds to `set` every function that calls a member, directly or not, except those in `stop`.
    pub fn add_callers(&self, set: &mut IdSet<FunctionId>, stop: &IdSet<FunctionId>) {
        let mut edges: Vec<(FunctionId, FunctionId)> = Vec::new();
        for (caller, summary) in self.summaries() {
            if !set.contains(caller) && !stop.contains(caller) {
                edges.extend(summary.callees.iter().map(|&callee| (callee, caller)));
            }
        }
        edges.sort_unstable();
        let mut work: Vec<FunctionId> = set.iter().collect();
        while let Some(member) = work.pop() {
            let first = edges.partition_point(|&(callee, _)| callee < member);
            for &(_, caller) in edges[first..].iter().take_while(|&&(callee, _)| callee == member) {
                if set.insert(caller) {
                    work.push(caller);
                }
            }
        }
    }

    /// All functions, callees before their callers, and a set that has a member on every cycle.
    pub fn postorder(&self) -> (Vec<FunctionId>, IdSet<FunctionId>) {
        let mut order = Vec::with_capacity(self.nodes.len());
        let [mut seen, mut active, mut cycle_heads] = [(); 3].map(|()| IdSet::default());
        for root in self.nodes.ids() {
            if !seen.insert(root) {
                continue;
            }
            active.insert(root);
            let mut path = vec![(root, self[root].callees.iter())];
            while let Some((function, callees)) = path.last_mut() {
                let Some(&callee) = callees.next() else {
                    active.remove(*function);
                    order.push(*function);
                    path.pop();
                    continue;
                };
                if active.contains(callee) {
                    cycle_heads.insert(callee);
                } else if seen.insert(callee) {
                    active.insert(callee);
                    path.push((callee, self[callee].callees.iter()));
                }
            }
        }
        (order, cycle_heads)
    }
}
