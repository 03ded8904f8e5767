//! Lind's function-pointer ABI (`--fpcast-emu`), in which every function in the table takes
//! eighteen `i64` and returns one.
//!
//! The table gets a thunk in place of each function, and each indirect call goes through a
//! function that widens its arguments. A dynamic module also exports a thunk for each export,
//! which is what the loader then gives out as that function's address.

use rustc_hash::FxHashMap;

use super::{call_narrow, call_wide, can_widen};
use crate::analysis::CallGraph;
use crate::error::{Error, Result};
use crate::lind::{self, FPCAST_PARAMS, FPCAST_PREFIX};
use crate::passes::{BodyPass, Subject};
use crate::wasm::{
    Callee, Export, FuncType, FunctionId, FunctionSource, I32, I64, Local, Module, Op, TypeId,
};

pub struct UniformAbi {
    /// For each call type, the function that makes the call.
    callers: FxHashMap<TypeId, FunctionId>,
    first_added: FunctionId,
}

fn fits(ty: &FuncType) -> bool {
    can_widen(ty) && ty.params().len() <= FPCAST_PARAMS
}

impl UniformAbi {
    pub fn prepare(module: &mut Module, graph: &CallGraph) -> Result<Self> {
        let first_added = module.functions.next_id();
        let wide = module.intern_signature(&[I64; FPCAST_PARAMS], &[I64]);
        let is_published = |export: &&Export| module.is_dynamic() && !lind::is_private_export(&export.name);
        let published: Vec<Export> = module.exports.iter().filter(is_published).cloned().collect();
        for function in
            module.table_functions()?.into_iter().chain(published.iter().filter_map(Export::function))
        {
            if fits(module.function_type(function)) && !module.element_substitutes.contains_key(&function) {
                let name = format!("{FPCAST_PREFIX}{}", module.describe(function));
                let thunk = module.add_function(name, wide, FunctionSource::Generated, |module, _, code| {
                    call_narrow(code, module.function_type(function), &[Op::call(function)]);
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
                callers.entry(ty).or_insert_with(|| add_caller(module, ty, &signature, wide));
            }
        }
        Ok(Self { callers, first_added })
    }
}

/// Adds the function that makes the calls of one type. It takes the slot last.
fn add_caller(module: &mut Module, ty: TypeId, signature: &FuncType, wide: TypeId) -> FunctionId {
    let with_slot = module.intern_signature(&[signature.params(), &[I32]].concat(), signature.results());
    module.add_function(
        format!("__lind_cc_call_type_{}", ty.0),
        with_slot,
        FunctionSource::Generated,
        |_, _, code| {
            let slot = Local(signature.params().len() as u32);
            call_wide(
                code,
                signature,
                FPCAST_PARAMS,
                &[Op::LocalGet(slot), Op::Call(Callee::Indirect { ty: wide, table: 0 })],
            );
        },
    )
}

impl BodyPass for UniformAbi {
    fn applies_to(&self, function: &Subject) -> bool {
        function.id < self.first_added && !function.summary().indirect_types.is_empty()
    }

    fn run(&self, Subject { module, body, .. }: &mut Subject) -> Result<()> {
        body.demote_tail_calls(module, |_, _, callee| matches!(callee, Callee::Indirect { table: 0, .. }));
        for instr in &mut body.instrs {
            if let Op::Call(Callee::Indirect { ty, table: 0 }) = instr.op {
                instr.op = Op::call(self.callers[&ty]);
            }
        }
        Ok(())
    }
}
