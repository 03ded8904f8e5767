//! Polls for signals, which Lind announces by raising a global.
//!
//! A check goes after every system call, at the entry of the functions that [`entries`] picks, and
//! at the head of every loop but the [scans](find_scans). Those end as surely as `memory.copy`
//! does, and a call in one, however rare, would cost the whole function its registers.
//!
//! Checks at loops and entries are written as [`Op::SignalCheck`], for Asyncify to merge with tests
//! that it makes there anyway. Without Asyncify, [`Checks`] spells them out.

mod entries;

use super::{BodyPass, Subject};
use crate::analysis::{CallGraph, find_scans};
use crate::error::Result;
use crate::lind::{self, RED_ZONE};
use crate::wasm::{
    Body, Callee, Catch, CheckPlace, Code, Function, FunctionId, FunctionSource, GlobalId, GlobalSource, I32,
    I64, IdSet, Module, Op,
};

/// What it takes to turn an [`Op::SignalCheck`] into code.
#[derive(Clone)]
pub struct Checks {
    /// The flag that the host raises.
    pub epoch: GlobalId,
    /// The function that runs the pending handlers.
    pub deliver: FunctionId,
    /// The functions that get any check.
    pub functions: IdSet<FunctionId>,
}

pub struct Signals {
    pub checks: Checks,
    checked_on_entry: IdSet<FunctionId>,
    with_scans: IdSet<FunctionId>,
    syscalls: Vec<Callee>,
}

impl Signals {
    /// Functions in `excluded` get no checks.
    pub fn prepare(module: &mut Module, graph: &CallGraph, excluded: &IdSet<FunctionId>) -> Result<Self> {
        let syscalls: Vec<_> =
            lind::SYSCALLS.iter().filter_map(|&name| module.imported_function(name)).collect();
        let checked_on_entry = entries::choose(module, graph, excluded)?;
        let mut functions = graph.functions_where(|node| {
            node.has_unbounded_loop() || syscalls.iter().any(|&syscall| node.summary.calls(syscall))
        });
        functions.remove_all(excluded);
        functions.extend(checked_on_entry.iter());

        let epoch = add_flag(module);
        export_callback(module);
        Ok(Self {
            checks: Checks { epoch, deliver: add_delivery(module), functions },
            checked_on_entry,
            with_scans: graph.functions_where(|node| node.scans > 0),
            syscalls: syscalls.into_iter().map(Callee::Direct).collect(),
        })
    }
}

fn add_flag(module: &mut Module) -> GlobalId {
    if module.is_dynamic() {
        return module.add_global(lind::EPOCH.field, I64, GlobalSource::Import(lind::EPOCH));
    }
    let epoch = module.add_global(lind::EPOCH.field, I64, GlobalSource::Integer(0));
    module.export_global(lind::EPOCH.field, epoch);
    epoch
}

/// The host looks for the handlers' entry point in whichever module made the check.
fn export_callback(module: &mut Module) {
    if !module.is_dynamic() || module.exported_function(lind::SIGNAL_CALLBACK).is_some() {
        return;
    }
    // An import of this name that is there already is of another module's own function.
    let ty = module.intern_signature(&[I32, I32], &[]);
    let source = FunctionSource::Import(lind::env(lind::SIGNAL_CALLBACK));
    let callback = module.functions.push(Function { ty, name: Some(lind::SIGNAL_CALLBACK.into()), source });
    // LLVM's nm and objdump refuse a module that exports an imported function.
    let forwarder =
        module.add_function("__lind_cc_signal_callback", ty, FunctionSource::Generated, |_, body, code| {
            code.extend(body.params().map(Op::LocalGet).chain([Op::call(callback)]));
        });
    module.export_function(lind::SIGNAL_CALLBACK, forwarder);
}

/// Adds the function that runs the pending handlers, below the frame of an interrupted leaf.
fn add_delivery(module: &mut Module) -> FunctionId {
    let callback = module.import_function(lind::EPOCH_CALLBACK, &[], &[]);
    let stack_pointer = module.find_global(lind::STACK_POINTER);
    let ty = module.intern_signature(&[], &[]);
    module.add_function("__lind_cc_deliver_signals", ty, FunctionSource::Generated, |_, _, code| {
        let Some(stack_pointer) = stack_pointer else { return code.push(Op::call(callback)) };
        code.add_to_global(stack_pointer, -RED_ZONE);
        code.push(Op::call(callback));
        code.add_to_global(stack_pointer, RED_ZONE);
    })
}

impl BodyPass for Signals {
    fn applies_to(&self, function: &Subject) -> bool {
        self.checks.functions.contains(function.id)
    }

    fn run(&self, &mut Subject { module, id, ref mut body, .. }: &mut Subject) -> Result<()> {
        body.demote_tail_calls(module, |_, _, callee| self.syscalls.contains(&callee));
        let mut unchecked =
            if self.with_scans.contains(id) { find_scans(module, body) } else { IdSet::default() };
        unchecked.extend(body.signal_landing.map(|landing| landing.restart));
        body.rewrite_at(|body, code, position, op| {
            if position == 0 && self.checked_on_entry.contains(id) {
                code.push(Op::SignalCheck(CheckPlace::Entry));
            }
            code.push(op);
            match op {
                Op::Loop(label) if !unchecked.contains(label) => {
                    code.push(Op::SignalCheck(CheckPlace::LoopHead))
                }
                // The host runs handlers by itself only when a call is interrupted, but `kill`
                // and `sigprocmask` must not return before they have run.
                Op::Call(callee) if self.syscalls.contains(&callee) => self.checks.write(body, code, None),
                _ => {}
            }
        });
        Ok(())
    }
}

impl Checks {
    fn write(&self, body: &mut Body, code: &mut Code, catch: Option<Catch>) {
        code.extend([Op::GlobalGet(self.epoch), Op::I32_WRAP_I64]);
        code.begin_if(body);
        code.guarded(body, catch.as_slice(), &[], &[], Op::call(self.deliver));
        code.push(Op::End);
    }
}

impl BodyPass for Checks {
    fn applies_to(&self, function: &Subject) -> bool {
        self.functions.contains(function.id)
    }

    fn run(&self, function: &mut Subject) -> Result<()> {
        function.body.rewrite(|body, code, op| match op {
            Op::SignalCheck(place) => self.write(body, code, body.signal_catch(place)),
            _ => code.push(op),
        });
        Ok(())
    }
}
