//! Polls for signals, which Lind announces by raising a global.
//!
//! A check goes at the head of every loop, after every system call, and at the entry of as few
//! functions as keep the time between checks bounded:
//! - one function on each cycle of direct calls;
//! - a function that can be called indirectly and can reach an indirect call or an import;
//! - a function whose loop-free call tree is very large.
//!
//! Checks at loops and entries are written as [`Op::SignalCheck`], for Asyncify to merge with tests
//! that it makes there anyway.

mod red_zone;

use fixedbitset::FixedBitSet;

use crate::analysis::CallGraph;
use crate::error::Result;
use crate::lind;
use crate::wasm::{
    Body, Callee, Catch, Code, ExternalKind, FunctionSource, GlobalSource, I32, I64, Module, Op,
};

/// The most operators that may run between two checks, outside any one function's own code.
const MAX_UNCHECKED_OPERATORS: u64 = 1 << 20;

pub struct Signals {
    /// The flag that the host raises.
    pub epoch: u32,
    /// The function that runs the pending handlers.
    pub deliver: u32,
    /// The functions that get any check.
    pub checked: FixedBitSet,
    checked_on_entry: FixedBitSet,
    syscall: Option<u32>,
    stack_pointer: Option<u32>,
}

impl Signals {
    /// Functions in `excluded` get no checks.
    pub fn prepare(module: &mut Module, graph: &CallGraph, excluded: &FixedBitSet) -> Result<Self> {
        let syscall = module.imported_function(lind::MAKE_SYSCALL);
        let checked_on_entry = choose_entry_checks(module, graph, excluded)?;
        let mut checked = checked_on_entry.clone();
        for (function, summary) in graph.summaries.iter().enumerate() {
            let makes_syscall = syscall.is_some_and(|syscall| summary.callees.contains(&syscall));
            if (summary.has_loop || makes_syscall) && !excluded[function] {
                checked.insert(function);
            }
        }

        let epoch = if module.is_dynamic() {
            module.add_global(lind::EPOCH.field, I64, GlobalSource::Import(lind::EPOCH))
        } else {
            let epoch = module.add_global(lind::EPOCH.field, I64, GlobalSource::Integer(0));
            module.add_export(lind::EPOCH.field, ExternalKind::Global, epoch);
            epoch
        };
        // The host looks for the handlers' entry point in whichever module made the check.
        if module.is_dynamic() && module.export(lind::SIGNAL_CALLBACK, ExternalKind::Func).is_none() {
            let callback = module.import_function(lind::env(lind::SIGNAL_CALLBACK), &[I32, I32]);
            // LLVM's nm and objdump refuse a module that exports an imported function.
            let ty = module.functions[callback as usize].ty;
            let forwarder = module.add_function(
                "__lind_cc_signal_callback",
                ty,
                FunctionSource::Generated,
                |_, _, code| {
                    code.extend([Op::LocalGet(0), Op::LocalGet(1), Op::call(callback)]);
                },
            );
            module.add_export(lind::SIGNAL_CALLBACK, ExternalKind::Func, forwarder);
        }

        let callback = module.import_function(lind::EPOCH_CALLBACK, &[]);
        let stack_pointer = module.find_global(lind::STACK_POINTER);
        let ty = module.intern_signature(&[], &[]);
        let deliver =
            module.add_function("__lind_cc_deliver_signals", ty, FunctionSource::Generated, |_, _, code| {
                red_zone::call_below(code, stack_pointer, callback);
            });
        Ok(Self { epoch, deliver, checked, checked_on_entry, syscall, stack_pointer })
    }

    pub fn run(&self, module: &Module, function: u32, body: &mut Body) {
        if !self.checked.contains(function as usize) {
            return;
        }
        if let Some(stack_pointer) = self.stack_pointer {
            red_zone::publish_large_frame(module, body, stack_pointer);
        }
        body.demote_tail_calls(module, |_, _, callee| Some(callee) == self.syscall.map(Callee::Direct));
        let unchecked_loop = body.signal_landing.map(|landing| landing.restart);
        body.rewrite(|body, code, op| {
            if code.instrs.is_empty() && self.checked_on_entry[function as usize] {
                code.push(Op::SignalCheck);
            }
            code.push(op);
            match op {
                Op::Loop(label) if Some(label) != unchecked_loop => code.push(Op::SignalCheck),
                // The host runs handlers by itself only when a call is interrupted, but `kill`
                // and `sigprocmask` must not return before they have run.
                _ if self.syscall.is_some_and(|syscall| op == Op::call(syscall)) => {
                    self.write_check(body, code, None);
                }
                _ => {}
            }
        });
    }

    /// Spells out the checks that Asyncify did not take over.
    pub fn lower(&self, body: &mut Body) {
        if body.instrs.iter().any(|instr| instr.op == Op::SignalCheck) {
            body.rewrite(|body, code, op| match op {
                Op::SignalCheck => self.write_check(body, code, body.signal_catch(code.instrs.len())),
                _ => code.push(op),
            });
        }
    }

    fn write_check(&self, body: &mut Body, code: &mut Code, catch: Option<Catch>) {
        code.extend([Op::GlobalGet(self.epoch), Op::I32_WRAP_I64, Op::If(body.plain_label())]);
        code.guarded(body, catch.as_slice(), &[], &[], Op::call(self.deliver));
        code.push(Op::End);
    }
}

fn choose_entry_checks(module: &Module, graph: &CallGraph, excluded: &FixedBitSet) -> Result<FixedBitSet> {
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
        leaves_module.set(index, leaves || is_library_call);
        operators[index] = in_callees.saturating_add(summary.size.into());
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
