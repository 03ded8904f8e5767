//! Lind's function-pointer ABI (`--fpcast-emu`), in which every function in the table takes
//! eighteen `i64` and returns one.
//!
//! The table gets a thunk in place of each function, and each indirect call goes through a
//! function that widens its arguments. A dynamic module also exports a thunk for each export,
//! which is what the loader then gives out as that function's address.
//!
//! A call with fewer than eighteen arguments has its [`Shape`] in the last, where Binaryen's have zero.
//! The thunk of a function whose convention is not plain goes by that.

use rustc_hash::FxHashMap;

use super::shape::{self, Expectation, Shape, VariadicCall};
use super::{call_narrow, call_wide, can_widen, indirect_calls_with_list};
use crate::analysis::{CallGraph, Convention};
use crate::error::{Error, Result};
use crate::lind::{self, FPCAST_PARAMS, FPCAST_PREFIX};
use crate::passes::{BodyPass, Subject};
use crate::wasm::{
    Body, Callee, Code, Export, FuncType, FunctionId, FunctionSource, GlobalId, I32, I64, Local, Module, Op,
    TypeId,
};

pub struct UniformAbi {
    /// For each call type, and whether it may pass a list: the function that makes the call.
    callers: FxHashMap<(TypeId, bool), FunctionId>,
    stack_pointer: Option<GlobalId>,
    first_added: FunctionId,
}

/// The parameter that has the shape.
const SHAPE: Local = Local(FPCAST_PARAMS as u32 - 1);

fn has_room_for_shape(ty: &FuncType) -> bool {
    ty.params().len() < FPCAST_PARAMS
}

fn fits(ty: &FuncType) -> bool {
    can_widen(ty) && ty.params().len() <= FPCAST_PARAMS
}

impl UniformAbi {
    pub fn prepare(module: &mut Module, graph: &CallGraph) -> Result<Self> {
        let first_added = module.functions.next_id();
        let wide = module.intern_signature(&[I64; FPCAST_PARAMS], &[I64]);
        let (judge, stack_pointer) = (shape::add_judge(module), module.find_global(lind::STACK_POINTER));
        let is_published = |export: &&Export| module.is_dynamic() && !lind::is_private_export(&export.name);
        let published: Vec<Export> = module.exports.iter().filter(is_published).cloned().collect();
        for function in
            module.table_functions()?.into_iter().chain(published.iter().filter_map(Export::function))
        {
            if fits(module.function_type(function)) && !module.element_substitutes.contains_key(&function) {
                let name = format!("{FPCAST_PREFIX}{}", module.describe(function));
                let thunk =
                    module.add_function(name, wide, FunctionSource::Generated, |module, body, code| {
                        let convention = graph.convention(module, function);
                        write_thunk(module, body, code, function, convention, judge, stack_pointer);
                    });
                module.element_substitutes.insert(function, thunk);
            }
        }
        for export in published {
            if let Some(thunk) =
                export.function().and_then(|function| module.element_substitutes.get(&function))
            {
                let name = format!("{FPCAST_PREFIX}{}", export.name).into();
                module.exports.push(Export { name, index: thunk.0, ..export });
            }
        }

        let mut callers = FxHashMap::default();
        for (function, summary) in graph.summaries() {
            for &ty in &summary.indirect_types {
                let signature = module.signature(ty).clone();
                if !fits(&signature) {
                    let cause = format!(
                        "Lind's function-pointer ABI cannot express its indirect call of type {signature}"
                    );
                    return Err(module.blame(function, Error::Unsupported(cause)));
                }
                let may_have_list = signature.params().last() == Some(&I32);
                for has_list in [false].into_iter().chain(may_have_list.then_some(true)) {
                    callers.entry((ty, has_list)).or_insert_with(|| add_caller(module, ty, has_list, wide));
                }
            }
        }
        Ok(Self { callers, stack_pointer, first_added })
    }
}

fn write_thunk(
    module: &Module,
    body: &mut Body,
    code: &mut Code,
    function: FunctionId,
    convention: Convention,
    judge: FunctionId,
    stack_pointer: Option<GlobalId>,
) {
    let signature = module.function_type(function);
    let call = |code: &mut Code| call_narrow(code, signature, &[Op::call(function)]);
    let has_expectation = convention != Convention::Plain && has_room_for_shape(signature);
    if let Some(expectation) = Expectation::new(convention, signature).filter(|_| has_expectation) {
        let [shape, fixed] = [(); 2].map(|()| body.new_local(I32));
        code.extend([Op::I32Const(expectation.0.into()), Op::LocalGet(SHAPE), Op::I32_WRAP_I64]);
        code.extend([Op::LocalTee(shape), Op::call(judge)]);
        code.begin_if(body);
        if let Some(stack_pointer) = stack_pointer.filter(|_| expectation.is_variadic()) {
            code.extend([Op::u32_const(expectation.params() as u32 - 1), Op::LocalSet(fixed)]);
            let width = SHAPE.0 as usize;
            shape::write_call_with_list(
                body,
                code,
                VariadicCall { width, shape, fixed, stack_pointer },
                call,
            );
        }
        code.push(Op::End);
    }
    call(code);
}

/// Adds the function that makes the calls of one type. It takes the slot last.
fn add_caller(module: &mut Module, ty: TypeId, has_list: bool, wide: TypeId) -> FunctionId {
    let signature = module.signature(ty).clone();
    let with_slot = module.intern_signature(&[signature.params(), &[I32]].concat(), signature.results());
    let (suffix, flag) = if has_list { ("_with_list", Shape::HAS_LIST) } else { ("", 0) };
    let name = format!("__lind_cc_call_type_{}{suffix}", ty.0);
    module.add_function(name, with_slot, FunctionSource::Generated, |_, _, code| {
        let slot = Local(signature.params().len() as u32);
        let call = [Op::LocalGet(slot), Op::Call(Callee::Indirect { ty: wide, table: 0 })];
        if has_room_for_shape(&signature) {
            let shape = [Op::I32Const(Shape::of(&signature) | flag), Op::I64_EXTEND_I32_U];
            call_wide(code, &signature, SHAPE.0 as usize, &[shape, call].concat());
        } else {
            call_wide(code, &signature, FPCAST_PARAMS, &call);
        }
    })
}

impl BodyPass for UniformAbi {
    fn applies_to(&self, function: &Subject) -> bool {
        function.id < self.first_added && !function.summary().indirect_types.is_empty()
    }

    fn run(&self, function: &mut Subject) -> Result<()> {
        let is_indirect = |callee| matches!(callee, Callee::Indirect { table: 0, .. });
        function.body.demote_tail_calls(function.module, |_, _, callee| is_indirect(callee));
        let with_list = indirect_calls_with_list(function, self.stack_pointer, |ty| {
            self.callers.contains_key(&(ty, true))
        });
        for (position, instr) in function.body.instrs.iter_mut().enumerate() {
            if let Op::Call(Callee::Indirect { ty, table: 0 }) = instr.op {
                instr.op = Op::call(self.callers[&(ty, with_list.binary_search(&position).is_ok())]);
            }
        }
        Ok(())
    }
}
