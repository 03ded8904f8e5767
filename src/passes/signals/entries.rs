//! Picks as few functions to check on entry as keep the time between checks bounded:
//! - one on each cycle of direct calls;
//! - one that can be called indirectly and can reach an indirect call or an import;
//! - one whose check-free call tree is very large.

use crate::analysis::{CallGraph, Node};
use crate::error::Result;
use crate::lind;
use crate::wasm::{FunctionId, IdSet, IdVec, Module};

/// The most operators that may run between two checks, outside any one function's own code.
const MAX_UNCHECKED_OPERATORS: u64 = 1 << 20;
/// What a scan counts for against that, since its length is not known.
const SCAN_OPERATORS: u64 = MAX_UNCHECKED_OPERATORS / 16;

pub fn choose(module: &Module, graph: &CallGraph, excluded: &IdSet<FunctionId>) -> Result<IdSet<FunctionId>> {
    let escaping = graph.escaping(module)?;
    let (order, mut checked) = graph.postorder();
    // What each function can do before it meets a check on entry to another.
    let mut leaves_module = IdSet::default();
    let mut operators = IdVec::filled(0, order.len());
    for function in order {
        let Node { summary, scans, .. } = &graph.nodes[function];
        let is_library_call = module
            .function_import(function)
            .is_some_and(|import| import.module != "lind" && !lind::SYSCALLS.contains(&import));
        let unchecked_callees =
            || summary.callees.iter().copied().filter(|&callee| !checked.contains(callee));
        let leaves = !summary.indirect_types.is_empty()
            || unchecked_callees().any(|callee| leaves_module.contains(callee));
        let in_callees: u64 =
            unchecked_callees().map(|callee| operators[callee]).fold(0, u64::saturating_add);
        let in_itself = u64::from(summary.size) + u64::from(*scans) * SCAN_OPERATORS;
        operators[function] = in_callees.saturating_add(in_itself);
        if leaves || is_library_call {
            leaves_module.insert(function);
        }
        if leaves && escaping.contains(function) || in_callees > MAX_UNCHECKED_OPERATORS {
            checked.insert(function);
        }
    }
    hand_down(graph, &mut checked, excluded);
    Ok(checked)
}

/// Moves the check of each excluded function to those of its callees that make calls themselves,
/// so that a cycle through it keeps one.
fn hand_down(graph: &CallGraph, checked: &mut IdSet<FunctionId>, excluded: &IdSet<FunctionId>) {
    let mut work: Vec<FunctionId> = excluded.iter().filter(|&function| checked.contains(function)).collect();
    while let Some(function) = work.pop() {
        for &callee in &graph[function].callees {
            if graph[callee].makes_calls() && checked.insert(callee) && excluded.contains(callee) {
                work.push(callee);
            }
        }
    }
    checked.remove_all(excluded);
}
