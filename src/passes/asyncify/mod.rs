//! Lets the host unwind the call stack into memory and rewind it later, which is how Lind forks,
//! starts threads and exits.
//!
//! A *site* is a call or signal check at which the stack can unwind. A *region* is the function,
//! or a loop with sites; a loop is itself one site of the region around it.
//!
//! ```text
//!                         block $pad (result i32)
//!                           block $site_2  block $site_1
//!                             if REWINDING: restore id and locals; br_table $site_1 $site_2
//! A; call $f;  becomes        A
//! B; call $g                end  call $f;  if UNWINDING: br $pad (1)
//!                             B
//!                           end  call $g;  if UNWINDING: br $pad (2)
//!                           return
//!                         end  save id and locals
//! ```
//!
//! A rewind jumps straight to its site, so the code between sites pays nothing. The steps:
//! [`tail_calls`] and [`operands`] put the function in a form where that jump is legal,
//! [`plan`] decides who saves which local, and [`emit`] writes the result, calling on [`frames`].
//! [`jumps`] has `longjmp` unwind in the same way.
//! Frames are private to each function, so they mix with those that Binaryen writes.

mod emit;
mod frames;
mod jumps;
mod operands;
mod plan;
mod tail_calls;

use super::signals::Checks;
use super::{BodyPass, Subject};
use crate::analysis::{CallGraph, Summary};
use crate::error::{Result, refuse};
use crate::lind;
use crate::wasm::{Body, Callee, FuncType, FunctionId, FunctionSource, GlobalId, I32, IdSet, Module, Op};
use frames::Frames;
use jumps::Jumps;
pub use jumps::Throwing;
use tail_calls::TailCalls;

pub struct Asyncify {
    /// The functions during which the stack can unwind.
    suspending: IdSet<FunctionId>,
    /// The functions in whose place one of another module may run.
    overridable: IdSet<FunctionId>,
    excluded: IdSet<FunctionId>,
    imports: IdSet<FunctionId>,
    /// The imports that are the host's, rather than an instrumented library's.
    host_functions: IdSet<FunctionId>,
    /// The types of the host functions that an indirect call could reach.
    indirect_host_types: Vec<FuncType>,
    frames: Frames,
    tail_calls: TailCalls,
    poll: Option<Poll>,
    jumps: Option<Jumps>,
}

#[derive(Clone, Copy)]
struct Poll {
    epoch: GlobalId,
    /// Runs the pending handlers and returns the state.
    function: FunctionId,
}

impl Asyncify {
    /// Functions in `excluded` are left as they are, and trap if the stack unwinds through them.
    /// With the default for `throwing`, `longjmp` stays a throw.
    pub fn prepare(
        module: &mut Module,
        graph: &CallGraph,
        checks: Option<Checks>,
        excluded: &IdSet<FunctionId>,
        overridable: IdSet<FunctionId>,
        throwing: Throwing,
    ) -> Result<Self> {
        let is_dynamic = module.is_dynamic();
        let mut suspending = graph.functions_where(|node| {
            let Summary { indirect_types, callees, .. } = &node.summary;
            !indirect_types.is_empty() || callees.iter().any(|&callee| overridable.contains(callee))
        });
        let (mut imports, mut host_functions) = (IdSet::default(), IdSet::default());
        for function in module.function_indices() {
            let Some(import) = module.function_import(function) else { continue };
            imports.insert(function);
            if !is_dynamic || import.module != "env" {
                host_functions.insert(function);
            }
            if !lind::never_suspends(import) {
                suspending.insert(function);
            }
        }
        if let Some(checks) = &checks {
            suspending.extend(checks.functions.iter());
        }
        if let Some((tag, thrower)) = throwing.thrower {
            suspending.insert(thrower);
            suspending.extend(graph.functions_where(|node| node.summary.thrown_tags.contains(&tag)).iter());
        }
        suspending.remove_all(excluded);
        graph.add_callers(&mut suspending, excluded);

        let escaping = graph.escaping(module)?;
        let indirect_host_types = host_functions
            .iter()
            .filter(|&function| !is_dynamic && escaping.contains(function))
            .map(|function| module.function_type(function).clone())
            .collect();

        let frames = Frames::prepare(module, graph);
        let tail_calls = TailCalls::prepare(module, graph, &suspending, &escaping, &frames)?;
        let poll = checks.map(|Checks { epoch, deliver, .. }| {
            let ty = module.intern_signature(&[], &[I32]);
            let function = module.add_function("__lind_cc_poll", ty, FunctionSource::Helper, |_, _, code| {
                code.extend([Op::call(deliver), Op::GlobalGet(frames.state)]);
            });
            Poll { epoch, function }
        });
        let jumps = Jumps::prepare(module, &frames, throwing);
        module.declare_features(&["multivalue", "mutable-globals"])?;
        let excluded = excluded.clone();
        Ok(Self {
            suspending,
            overridable,
            excluded,
            imports,
            host_functions,
            indirect_host_types,
            frames,
            tail_calls,
            poll,
            jumps,
        })
    }

    fn instrument(&self, module: &Module, function: FunctionId, body: &mut Body) -> Result<()> {
        if let Some(ty) = body.declared_locals().iter().find(|ty| !ty.is_defaultable()) {
            refuse!("it can be suspended, but has a local of the non-nullable type {ty}");
        }
        self.tail_calls.demote_foreign(module, self, body);
        let holders = operands::normalize(module, self, body)?;
        let plan = plan::plan(module, self, body, &holders)?;
        emit::emit(module, self, function, body, &plan);
        Ok(())
    }

    fn can_suspend(&self, callee: Callee) -> bool {
        match callee {
            Callee::Direct(function) => {
                self.suspending.contains(function) || self.overridable.contains(function)
            }
            Callee::Indirect { .. } | Callee::Ref { .. } => true,
        }
    }

    fn is_site(&self, op: Op) -> bool {
        match op {
            Op::Call(callee) => self.can_suspend(callee),
            _ => matches!(op, Op::SignalCheck(_)),
        }
    }

    /// How many of a call's last operands must be the same on a rewind. An instrumented callee
    /// restores its own parameters, so it can be passed anything; the host reads them again.
    fn kept_operands(&self, module: &Module, callee: Callee) -> usize {
        let ty = module.callee_type(callee);
        match callee {
            Callee::Direct(function) if self.host_functions.contains(function) => ty.params().len(),
            Callee::Direct(_) => 0,
            _ if self.indirect_host_types.contains(ty) => ty.params().len() + 1,
            _ => 1,
        }
    }

    fn trap_on_unwind(&self, module: &Module, body: &mut Body) {
        body.demote_tail_calls(module, |_, _, callee| self.can_suspend(callee));
        body.rewrite(|body, code, op| {
            code.push(op);
            if self.is_site(op) {
                code.push(Op::GlobalGet(self.frames.state));
                code.begin_if(body);
                code.extend([Op::Unreachable, Op::End]);
            }
        });
    }
}

impl BodyPass for Asyncify {
    fn applies_to(&self, function: &Subject) -> bool {
        self.suspending.contains(function.id)
            || self.excluded.contains(function.id)
            || function.body.ops().any(|op| self.is_site(op))
    }

    fn run(&self, &mut Subject { module, id, ref mut body, .. }: &mut Subject) -> Result<()> {
        if self.excluded.contains(id) {
            self.trap_on_unwind(module, body);
            return Ok(());
        }
        if !self.suspending.contains(id) {
            refuse!("internal error: an earlier pass added a suspension that the call graph lacks");
        }
        self.instrument(module, id, body)
    }
}
