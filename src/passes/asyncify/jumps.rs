//! Lets `longjmp` ride on the test that follows each site, since a throw makes the engine walk the stack.
//!
//! ```text
//! call $thrower (p)          →   state = JUMPING; data = p          frames unwind, and save nothing
//! a site under catch $tag    →   … if state: if JUMPING: state = NORMAL; branch to the clause with p
//! any other clause; the host →   … if JUMPING: state = NORMAL; call $thrower (p)
//! ```
//!
//! Every frame on the way must know of this. A static module has all of them. A dynamic one says in
//! its description that it does, and jumps this way only while the loader finds that all modules do.

use super::frames::Frames;
use crate::analysis::CallGraph;
use crate::lind::{self, JUMPING, NORMAL};
use crate::wasm::{Catch, FunctionId, FunctionSource, I32, IdSet, Local, Module, Op, TagId};

/// What earlier passes know of `longjmp`.
#[derive(Clone, Copy, Default)]
pub struct Throwing {
    /// Its tag, and the function that throws it, if the module does.
    pub thrower: Option<(TagId, FunctionId)>,
    /// In a module that our loader binds: the operators that load whether jumps may unwind.
    pub permit: Option<[Op; 2]>,
}

impl Throwing {
    /// Whether a jump can unwind through each of the module's frames.
    pub fn can_unwind(self, module: &Module, graph: &CallGraph, excluded: &IdSet<FunctionId>) -> bool {
        let could_catch =
            module.find_tag(lind::LONGJMP_TAG).is_some() || graph.any(|summary| summary.catches_all);
        excluded.iter().next().is_none()
            && (self.permit.is_some() || !module.is_dynamic())
            && (self.thrower.is_some() || !could_catch)
    }
}

pub struct Jumps {
    pub tag: TagId,
    pub thrower: FunctionId,
    /// Takes the thrower's place.
    pub start: FunctionId,
    /// Returns the payload, and whether there is a jump. It ends that.
    pub take: FunctionId,
    /// Turns a jump, if there is one, into a throw.
    pub throw_on: FunctionId,
}

impl Jumps {
    pub fn prepare(module: &mut Module, frames: &Frames, throwing: Throwing) -> Option<Self> {
        let (tag, thrower) = throwing.thrower?;
        let ty = module.intern_signature(&[I32], &[]);
        let start =
            module.add_function("__lind_cc_start_jump", ty, FunctionSource::Helper, |_, body, code| {
                let payload = Op::LocalGet(Local(0));
                if let Some(permit) = throwing.permit {
                    code.extend(permit.into_iter().chain([Op::I32_EQZ]));
                    code.begin_if(body);
                    code.extend([payload, Op::call(thrower), Op::End]);
                }
                code.extend([
                    payload,
                    Op::GlobalSet(frames.data),
                    Op::I32Const(JUMPING),
                    Op::GlobalSet(frames.state),
                ]);
            });

        let ty = module.intern_signature(&[], &[I32, I32]);
        let take = module.add_function("__lind_cc_take_jump", ty, FunctionSource::Helper, |_, body, code| {
            frames.begin_if_jumping(body, code);
            code.extend([Op::I32Const(NORMAL), Op::GlobalSet(frames.state)]);
            code.extend([Op::GlobalGet(frames.data), Op::I32Const(1), Op::Return, Op::End]);
            code.extend([Op::I32Const(0), Op::I32Const(0)]);
        });

        let ty = module.intern_signature(&[], &[]);
        let throw_on =
            module.add_function("__lind_cc_throw_jump", ty, FunctionSource::Helper, |_, body, code| {
                frames.begin_if_jumping(body, code);
                code.extend([Op::call(take), Op::DROP, Op::call(thrower), Op::End]);
            });

        let jumps = Self { tag, thrower, start, take, throw_on };
        jumps.guard_host_entries(module);
        Some(jumps)
    }

    /// The clause that would get the throw.
    pub fn clause_among(&self, catches: &[Catch]) -> Option<Catch> {
        catches.iter().copied().find(|catch| catch.tag.is_none_or(|tag| tag == self.tag))
    }

    /// The host's frames pass on only a throw. A dynamic module's other exports are called by modules.
    fn guard_host_entries(&self, module: &mut Module) {
        for index in 0..module.exports.len() {
            let export = &module.exports[index];
            let is_entry =
                !module.is_dynamic() || [lind::START, lind::SIGNAL_CALLBACK].contains(&&*export.name);
            let Some(function) = export.function().filter(|_| is_entry) else { continue };
            if !module.functions[function].is_transformed() {
                continue;
            }
            let (name, ty) = (format!("__lind_cc_enter_{}", export.name), module.functions[function].ty);
            let entry = module.add_function(name, ty, FunctionSource::Helper, |_, body, code| {
                code.extend(body.params().map(Op::LocalGet));
                code.extend([Op::call(function), Op::call(self.throw_on)]);
            });
            module.exports[index].index = entry.0;
        }
    }
}
