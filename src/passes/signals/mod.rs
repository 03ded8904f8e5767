//! Polls for signals, which Lind announces by raising a global.
//!
//! A check goes after every system call, at the entry of the functions that [`entries`] picks, and
//! at the head of every loop but the [scans](find_scans). Those end as surely as `memory.copy`
//! does, and a call in one, however rare, would cost the whole function its registers.
//!
//! Checks at loops and entries are written as [`Op::SignalCheck`], for Asyncify to merge with tests
//! that it makes there anyway.

mod entries;
mod red_zone;

use fixedbitset::FixedBitSet;

use crate::analysis::{CallGraph, Summary, find_scans};
use crate::error::Result;
use crate::lind;
use crate::wasm::{
    Body, Callee, Catch, Code, ExternalKind, FunctionSource, GlobalSource, I32, I64, Label, Module, Op,
};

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
        let checked_on_entry = entries::choose(module, graph, excluded)?;
        let mut checked = checked_on_entry.clone();
        for (function, summary) in graph.summaries.iter().enumerate() {
            let makes_syscall = syscall.is_some_and(|syscall| summary.callees.contains(&syscall));
            if (summary.other_loops > 0 || makes_syscall) && !excluded[function] {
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

    pub fn run(&self, module: &Module, function: u32, summary: &Summary, body: &mut Body) {
        if !self.checked.contains(function as usize) {
            return;
        }
        if let Some(stack_pointer) = self.stack_pointer {
            red_zone::publish_large_frame(module, body, stack_pointer);
        }
        body.demote_tail_calls(module, |_, _, callee| Some(callee) == self.syscall.map(Callee::Direct));
        let restart = body.signal_landing.map(|landing| landing.restart);
        let scans = if summary.scans > 0 { find_scans(module, body) } else { Vec::new() };
        let needs_check = |label: Label| Some(label) != restart && scans.get(label.0 as usize) != Some(&true);
        body.rewrite(|body, code, op| {
            if code.instrs.is_empty() && self.checked_on_entry[function as usize] {
                code.push(Op::SignalCheck);
            }
            code.push(op);
            match op {
                Op::Loop(label) if needs_check(label) => code.push(Op::SignalCheck),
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
