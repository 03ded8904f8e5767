//! Picks as few functions to check on entry as keep the time between checks bounded:
//! - one on each cycle of direct calls;
//! - one that can be called indirectly and can reach an indirect call or an import;
//! - one whose check-free call tree is very large.

use fixedbitset::FixedBitSet;

use crate::analysis::CallGraph;
use crate::error::Result;
use crate::wasm::Module;

/// The most operators that may run between two checks, outside any one function's own code.
const MAX_UNCHECKED_OPERATORS: u64 = 1 << 20;
/// What a scan counts for against that, since its length is not known.
const SCAN_OPERATORS: u64 = MAX_UNCHECKED_OPERATORS / 16;

pub fn choose(module: &Module, graph: &CallGraph, excluded: &FixedBitSet) -> Result<FixedBitSet> {
    let escaping = graph.escaping(module)?;
    let (order, mut checked) = graph.postorder();
    // What each function can do before it meets a check on entry to another.
    let mut leaves_module = FixedBitSet::with_capacity(order.len());
    let mut operators = vec![0; order.len()];
    for function in order {
        let (index, summary) = (function as usize, &graph[function]);
        let is_library_call = module.function_import(function).is_some_and(|import| import.module != "lind");
        let unchecked_callees =
            || summary.callees.iter().map(|&callee| callee as usize).filter(|&callee| !checked[callee]);
        let leaves =
            !summary.indirect_types.is_empty() || unchecked_callees().any(|callee| leaves_module[callee]);
        let in_callees: u64 =
            unchecked_callees().map(|callee| operators[callee]).fold(0, u64::saturating_add);
        let own = u64::from(summary.size) + u64::from(summary.scans) * SCAN_OPERATORS;
        leaves_module.set(index, leaves || is_library_call);
        operators[index] = in_callees.saturating_add(own);
        if leaves && escaping[index] || in_callees > MAX_UNCHECKED_OPERATORS {
            checked.insert(index);
        }
    }
    hand_down(graph, &mut checked, excluded);
    Ok(checked)
}

/// Moves the check of each excluded function to those of its callees that make calls themselves,
/// so that a cycle through it keeps one.
fn hand_down(graph: &CallGraph, checked: &mut FixedBitSet, excluded: &FixedBitSet) {
    let makes_calls = |&f: &u32| !graph[f].callees.is_empty() || !graph[f].indirect_types.is_empty();
    let mut work: Vec<usize> = checked.intersection(excluded).collect();
    while let Some(function) = work.pop() {
        let callees = graph.summaries[function].callees.iter().copied().filter(makes_calls);
        work.extend(callees.map(|f| f as usize).filter(|&callee| !checked.put(callee) && excluded[callee]));
    }
    checked.difference_with(excluded);
}
