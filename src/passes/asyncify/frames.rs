//! The state that all functions share, the exports that the host drives it with, and the helpers
//! that move values between the operand stack and the host's buffer.
//!
//! The buffer starts with two words: the current position, and the end. Saved values hold no
//! address within it, because a new thread rewinds from a copy.

use crate::analysis::{CallGraph, LocalSet, Summary};
use crate::lind::{
    self, BUFFER_END as END, BUFFER_POSITION as POSITION, JUMPING, NORMAL, REWINDING, UNWINDING,
};
use crate::wasm::{
    Body, Catch, Code, ExternalKind, F32, F64, FunctionId, FunctionSource, GlobalId, GlobalSource, I32, I64,
    IdVec, Local, Memory, Module, Op, TagId, V128, ValType, size_in_memory,
};

/// The exception kinds that a saved `exnref` can have besides a tag's number.
const NULL_EXCEPTION: i32 = -1;
const FOREIGN_EXCEPTION: i32 = -2;

pub struct Frames {
    /// Nonzero while unwinding or rewinding.
    pub state: GlobalId,
    /// The buffer, or the payload of a jump.
    pub data: GlobalId,
    lanes: Vec<Lane>,
}

/// The helpers for one type; those at index `n` move `n + 1` values.
struct Lane {
    ty: ValType,
    save: Vec<FunctionId>,
    restore: Vec<FunctionId>,
}

/// Whether a local of this type can be saved.
pub fn can_save(ty: ValType) -> bool {
    !ty.is_reference_type() || ty == ValType::EXNREF
}

impl Frames {
    pub fn prepare(module: &mut Module, graph: &CallGraph) -> Self {
        if module.memories.is_empty() {
            let ty = wasmparser::MemoryType {
                memory64: false,
                shared: false,
                initial: 1,
                maximum: None,
                page_size_log2: None,
            };
            module.memories.push(Memory { ty, import: None });
            module.add_export("memory", ExternalKind::Memory, 0);
        }
        let [state, data] = [lind::ASYNCIFY_STATE, lind::ASYNCIFY_DATA].map(|name| {
            let source = if module.is_dynamic() {
                GlobalSource::Import(lind::env(name))
            } else {
                GlobalSource::Integer(0)
            };
            module.add_global(name, I32, source)
        });
        let mut frames = Self { state, data, lanes: Vec::new() };

        // A type that the module does not use would only raise its demands on the engine.
        let in_signatures =
            |ty| module.signatures().iter().any(|s| s.params().contains(&ty) || s.results().contains(&ty));
        let in_globals = |ty| module.globals.iter().any(|global| global.ty.content_type == ty);
        let uses =
            |ty, in_code: fn(&Summary) -> bool| graph.any(in_code) || in_signatures(ty) || in_globals(ty);
        let uses_vectors = uses(V128, |summary| summary.uses_vectors);
        let uses_exceptions = uses(ValType::EXNREF, Summary::handles_exceptions);
        for (ty, widest) in [(I32, 8), (I64, 4), (F64, 4), (F32, 2), (V128, usize::from(uses_vectors))] {
            frames.add_lane(module, ty, widest);
        }
        if uses_exceptions {
            frames.add_exception_lane(module);
        }
        frames.add_exports(module);
        frames
    }

    /// Saves `locals`, and with `id` an `i32` from the top of the stack too.
    pub fn save(&self, code: &mut Code, types: &IdVec<Local, ValType>, locals: &LocalSet, id: bool) {
        self.for_each_batch(types, locals, id, false, |lane, batch| {
            code.extend(batch.iter().flatten().map(|&local| Op::LocalGet(local)));
            code.push(Op::call(lane.save[batch.len() - 1]));
        });
    }

    /// Undoes [`Self::save`].
    pub fn restore(&self, code: &mut Code, types: &IdVec<Local, ValType>, locals: &LocalSet, id: bool) {
        self.for_each_batch(types, locals, id, true, |lane, batch| {
            code.push(Op::call(lane.restore[batch.len() - 1]));
            code.extend(batch.iter().rev().flatten().map(|&local| Op::LocalSet(local)));
        });
    }

    /// Saves the `i32` on top of the stack.
    pub fn save_number(&self, code: &mut Code) {
        self.save(code, &IdVec::default(), &LocalSet::default(), true);
    }

    pub fn restore_number(&self, code: &mut Code) {
        self.restore(code, &IdVec::default(), &LocalSet::default(), true);
    }

    pub fn begin_if_jumping(&self, body: &mut Body, code: &mut Code) {
        code.extend([Op::GlobalGet(self.state), Op::I32Const(JUMPING), Op::I32_EQ]);
        code.begin_if(body);
    }

    /// Nothing comes back to the frames that a jump leaves.
    fn return_if_jumping(&self, body: &mut Body, code: &mut Code) {
        self.begin_if_jumping(body, code);
        code.extend([Op::Return, Op::End]);
    }

    /// Splits the values into those of one helper call each. `None` stands for the id.
    fn for_each_batch(
        &self,
        types: &IdVec<Local, ValType>,
        locals: &LocalSet,
        id: bool,
        backwards: bool,
        mut visit: impl FnMut(&Lane, &[Option<Local>]),
    ) {
        let mut values: smallvec::SmallVec<[Option<Local>; 32]> = smallvec::SmallVec::new();
        for step in 0..self.lanes.len() {
            let lane = &self.lanes[if backwards { self.lanes.len() - 1 - step } else { step }];
            values.clear();
            if id && lane.ty == I32 {
                values.push(None);
            }
            values.extend(locals.iter().filter(|&local| types[local] == lane.ty).map(Some));
            let batches = values.chunks(lane.save.len());
            if backwards {
                batches.rev().for_each(|batch| visit(lane, batch));
            } else {
                batches.for_each(|batch| visit(lane, batch));
            }
        }
    }

    fn add_lane(&mut self, module: &mut Module, ty: ValType, widest: usize) {
        let mut lane = Lane { ty, save: Vec::new(), restore: Vec::new() };
        for count in 1..=widest {
            let types = vec![ty; count];
            let signature = module.intern_signature(&types, &[]);
            let name = format!("__save_{count}x{ty}");
            lane.save.push(module.add_function(name, signature, FunctionSource::Helper, |_, body, code| {
                self.return_if_jumping(body, code);
                self.write_push(body, code, &body.params().collect::<Vec<_>>());
            }));
            let signature = module.intern_signature(&[], &types);
            let name = format!("__restore_{count}x{ty}");
            lane.restore.push(module.add_function(
                name,
                signature,
                FunctionSource::Helper,
                |_, body, code| {
                    self.write_pop(body, code, &types);
                },
            ));
        }
        if widest > 0 {
            self.lanes.push(lane);
        }
    }

    /// Appends `locals` to the buffer. A full buffer traps: the live stack lies right behind it.
    fn write_push(&self, body: &mut Body, code: &mut Code, locals: &[Local]) {
        let (data, start) = (Op::GlobalGet(self.data), body.new_local(I32));
        let size = locals.iter().map(|&local| size_in_memory(body.locals[local])).sum();
        code.extend([data, data, Op::load(I32, POSITION), Op::LocalTee(start)]);
        code.extend([Op::u32_const(size), Op::I32_ADD, Op::store(I32, POSITION)]);
        code.extend([data, Op::load(I32, POSITION), data, Op::load(I32, END), Op::I32_GT_U]);
        code.extend([Op::If(body.plain_label()), Op::Unreachable, Op::End]);
        let mut offset = 0;
        for &local in locals {
            let ty = body.locals[local];
            code.extend([Op::LocalGet(start), Op::LocalGet(local), Op::store(ty, offset)]);
            offset += size_in_memory(ty);
        }
    }

    /// Takes values off the buffer and leaves them on the stack.
    fn write_pop(&self, body: &mut Body, code: &mut Code, types: &[ValType]) {
        let (data, start) = (Op::GlobalGet(self.data), body.new_local(I32));
        let size = types.iter().copied().map(size_in_memory).sum();
        code.extend([data, data, Op::load(I32, POSITION), Op::u32_const(size), Op::I32_SUB]);
        code.extend([Op::LocalTee(start), Op::store(I32, POSITION)]);
        let mut offset = 0;
        for &ty in types {
            code.extend([Op::LocalGet(start), Op::load(ty, offset)]);
            offset += size_in_memory(ty);
        }
    }

    /// No exception object survives a fork, so one is saved as its tag and payload, which
    /// throwing it at a `try_table` reveals, and is restored by throwing those. Code that is not
    /// suspended pays nothing. An exception of an unknown tag traps when it is restored.
    fn add_exception_lane(&mut self, module: &mut Module) {
        let tags: Vec<TagId> = module
            .tags
            .ids()
            .filter(|&tag| module.payload(tag).iter().all(|ty| !ty.is_reference_type()))
            .collect();

        let ty = module.intern_signature(&[ValType::EXNREF], &[]);
        let save = module.add_function("__save_exnref", ty, FunctionSource::Helper, |module, body, code| {
            self.return_if_jumping(body, code);
            let kind = body.new_local(I32);
            let (done, foreign) = (body.plain_label(), body.plain_label());
            code.extend([Op::I32Const(NULL_EXCEPTION), Op::LocalSet(kind), Op::Block(done)]);
            code.extend([Op::LocalGet(Local(0)), Op::REF_IS_NULL, Op::BrIf(done), Op::Block(foreign)]);
            let clause = |&tag| Catch {
                tag: Some(tag),
                with_ref: false,
                label: body.new_label(&[], module.payload(tag)),
            };
            let mut catches: Vec<Catch> = tags.iter().map(clause).collect();
            code.extend(catches.iter().rev().map(|catch| Op::Block(catch.label)));
            catches.push(Catch { tag: None, with_ref: false, label: foreign });
            code.push(Op::LocalGet(Local(0)));
            code.guarded(body, &catches, &[ValType::EXNREF], &[], Op::ThrowRef);
            for (number, &tag) in (0..).zip(&tags) {
                let payload: Vec<Local> = module.payload(tag).iter().map(|&ty| body.new_local(ty)).collect();
                code.push(Op::End);
                code.extend(payload.iter().rev().map(|&local| Op::LocalSet(local)));
                self.write_push(body, code, &payload);
                code.extend([Op::I32Const(number), Op::LocalSet(kind), Op::Br(done)]);
            }
            code.extend([Op::End, Op::I32Const(FOREIGN_EXCEPTION), Op::LocalSet(kind), Op::End]);
            self.write_push(body, code, &[kind]);
        });

        let ty = module.intern_signature(&[], &[ValType::EXNREF]);
        let restore =
            module.add_function("__restore_exnref", ty, FunctionSource::Helper, |module, body, code| {
                let kind = body.new_local(I32);
                let is_kind = |body: &mut Body, number| {
                    [Op::LocalGet(kind), Op::I32Const(number), Op::I32_EQ, Op::If(body.plain_label())]
                };
                self.write_pop(body, code, &[I32]);
                code.push(Op::LocalSet(kind));
                code.extend(is_kind(body, NULL_EXCEPTION).into_iter().chain([
                    Op::Zero(ValType::EXNREF),
                    Op::Return,
                    Op::End,
                ]));
                let as_result = [Catch { tag: None, with_ref: true, label: body.exit }];
                for (number, &tag) in (0..).zip(&tags) {
                    code.extend(is_kind(body, number));
                    self.write_pop(body, code, module.payload(tag));
                    code.guarded(body, &as_result, module.payload(tag), &[], Op::Throw(tag));
                    code.push(Op::End);
                }
                code.push(Op::Unreachable);
            });
        self.lanes.push(Lane { ty: ValType::EXNREF, save: vec![save], restore: vec![restore] });
    }

    fn add_exports(&self, module: &mut Module) {
        let start = |state| {
            vec![
                Op::I32Const(state),
                Op::GlobalSet(self.state),
                Op::LocalGet(Local(0)),
                Op::GlobalSet(self.data),
            ]
        };
        let stop = || vec![Op::I32Const(NORMAL), Op::GlobalSet(self.state)];
        let exports: [(_, &[ValType], &[ValType], _); 5] = [
            (lind::START_UNWIND, &[I32], &[], start(UNWINDING)),
            ("asyncify_stop_unwind", &[], &[], stop()),
            ("asyncify_start_rewind", &[I32], &[], start(REWINDING)),
            ("asyncify_stop_rewind", &[], &[], stop()),
            ("asyncify_get_state", &[], &[I32], vec![Op::GlobalGet(self.state)]),
        ];
        for (name, params, results, ops) in exports {
            let ty = module.intern_signature(params, results);
            let function =
                module.add_function(name, ty, FunctionSource::Helper, |_, _, code| code.extend(ops));
            module.export_function(name, function);
        }
    }
}
