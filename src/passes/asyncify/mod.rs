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
//! Frames are private to each function, so they mix with those that Binaryen writes.

mod emit;
mod frames;
mod operands;
mod plan;
mod tail_calls;

use fixedbitset::FixedBitSet;

use crate::analysis::CallGraph;
use crate::error::{Result, refuse};
use crate::lind;
use crate::wasm::{Body, Callee, FuncType, FunctionSource, I32, Module, Op};
use frames::Frames;
use tail_calls::TailCalls;

/// What Asyncify needs to know of the signal checks in order to take them over.
pub struct Checks<'s> {
    pub epoch: u32,
    pub deliver: u32,
    pub functions: &'s FixedBitSet,
}

pub struct Asyncify {
    /// The functions during which the stack can unwind.
    suspending: FixedBitSet,
    excluded: FixedBitSet,
    /// The types of the host functions that an indirect call could reach.
    indirect_host_types: Vec<FuncType>,
    is_dynamic: bool,
    frames: Frames,
    tail_calls: TailCalls,
    poll: Option<Poll>,
}

#[derive(Clone, Copy)]
struct Poll {
    epoch: u32,
    /// Runs the pending handlers and returns the state.
    function: u32,
}

impl Asyncify {
    /// Functions in `excluded` are left as they are, and trap if the stack unwinds through them.
    pub fn prepare(
        module: &mut Module,
        graph: &CallGraph,
        checks: Option<Checks>,
        excluded: &FixedBitSet,
    ) -> Result<Self> {
        let count = module.functions.len();
        let mut suspending = FixedBitSet::with_capacity(count);
        for function in module.function_indices() {
            let suspends = match module.function_import(function) {
                Some(import) => !lind::never_suspends(import),
                None => !graph[function].indirect_types.is_empty(),
            };
            suspending.set(function as usize, suspends);
        }
        checks.as_ref().inspect(|checks| suspending.union_with(checks.functions));
        let mut excluded = excluded.clone();
        excluded.grow(count);
        suspending.difference_with(&excluded);
        graph.add_callers(&mut suspending, &excluded);

        let escaping = graph.escaping(module)?;
        let is_dynamic = module.is_dynamic();
        let escaping_host_functions =
            escaping.ones().map(|f| f as u32).filter(|&f| is_host_function(module, is_dynamic, f));
        let indirect_host_types = escaping_host_functions.map(|f| module.function_type(f).clone()).collect();

        let frames = Frames::prepare(module, graph);
        let tail_calls = TailCalls::prepare(module, graph, &suspending, &escaping, &frames)?;
        let poll = checks.map(|Checks { epoch, deliver, .. }| {
            let ty = module.intern_signature(&[], &[I32]);
            let function = module.add_function("__lind_cc_poll", ty, FunctionSource::Helper, |_, _, code| {
                code.extend([Op::call(deliver), Op::GlobalGet(frames.state)]);
            });
            Poll { epoch, function }
        });
        module.declare_features(&["multivalue", "mutable-globals"])?;
        Ok(Self { suspending, excluded, indirect_host_types, is_dynamic, frames, tail_calls, poll })
    }

    pub fn run(&self, module: &Module, function: u32, body: &mut Body) -> Result<()> {
        if self.excluded.contains(function as usize) {
            self.trap_on_unwind(module, body);
        } else if self.suspending.contains(function as usize) {
            if let Some(ty) = body.locals[body.param_count as usize..].iter().find(|ty| !ty.is_defaultable())
            {
                refuse!("it can be suspended, but has a local of the non-nullable type {ty}");
            }
            self.tail_calls.demote_foreign(module, self, body);
            let holds_site = operands::normalize(module, self, body)?;
            let plan = plan::plan(module, self, body, &holds_site)?;
            emit::emit(module, self, function, body, &plan);
        } else if body.ops().any(|op| self.is_site(op)) {
            refuse!("internal error: an earlier pass added a suspension that the call graph lacks");
        }
        Ok(())
    }

    fn can_suspend(&self, callee: Callee) -> bool {
        match callee {
            Callee::Direct(function) => self.suspending.contains(function as usize),
            Callee::Indirect { .. } | Callee::Ref { .. } => true,
        }
    }

    fn is_site(&self, op: Op) -> bool {
        match op {
            Op::Call(callee) => self.can_suspend(callee),
            _ => op == Op::SignalCheck,
        }
    }

    /// How many of a call's last operands must be the same on a rewind. An instrumented callee
    /// restores its own parameters, so it can be passed anything; the host reads them again.
    fn kept_operands(&self, module: &Module, callee: Callee) -> usize {
        let ty = module.callee_type(callee);
        match callee {
            Callee::Direct(function) if is_host_function(module, self.is_dynamic, function) => {
                ty.params().len()
            }
            Callee::Direct(_) => 0,
            _ if self.indirect_host_types.contains(ty) && !self.is_dynamic => ty.params().len() + 1,
            _ => 1,
        }
    }

    fn trap_on_unwind(&self, module: &Module, body: &mut Body) {
        body.demote_tail_calls(module, |_, _, callee| self.can_suspend(callee));
        body.rewrite(|body, code, op| match op {
            Op::Call(callee) if self.can_suspend(callee) => {
                code.extend([op, Op::GlobalGet(self.frames.state)]);
                code.extend([Op::If(body.plain_label()), Op::Unreachable, Op::End]);
            }
            _ => code.push(op),
        });
    }
}

/// Whether a function is the host's, rather than this module's or an instrumented library's.
fn is_host_function(module: &Module, is_dynamic: bool, function: u32) -> bool {
    module.function_import(function).is_some_and(|import| !is_dynamic || import.module != "env")
}
