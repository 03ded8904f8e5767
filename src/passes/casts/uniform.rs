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
use crate::wasm::{Body, Callee, Export, ExternalKind, FuncType, FunctionSource, I32, I64, Module, Op};

pub struct UniformAbi {
    /// For each call type, the function that makes the call.
    callers: FxHashMap<u32, u32>,
    first_added: u32,
}

fn fits(ty: &FuncType) -> bool {
    can_widen(ty) && ty.params().len() <= FPCAST_PARAMS
}

impl UniformAbi {
    pub fn prepare(module: &mut Module, graph: &CallGraph) -> Result<Self> {
        let first_added = module.functions.len() as u32;
        let wide = module.intern_signature(&[I64; FPCAST_PARAMS], &[I64]);
        let mut in_tables: Vec<u32> =
            module.added_elements.iter().flat_map(|added| added.1.clone()).collect();
        for element in &module.elements {
            in_tables.extend(module.element_functions(element)?.into_iter().flatten());
        }
        let is_published = |e: &&Export| {
            e.kind == ExternalKind::Func && module.is_dynamic() && !lind::is_private_export(&e.name)
        };
        let published: Vec<Export> = module.exports.iter().filter(is_published).cloned().collect();
        for function in in_tables.into_iter().chain(published.iter().map(|export| export.index)) {
            if fits(module.function_type(function)) && !module.element_substitutes.contains_key(&function) {
                let name = format!("{FPCAST_PREFIX}{}", module.describe(function));
                let thunk = module.add_function(name, wide, FunctionSource::Generated, |module, _, code| {
                    call_narrow(code, module.function_type(function), &[Op::call(function)]);
                });
                module.element_substitutes.insert(function, thunk);
            }
        }
        for export in published {
            if let Some(&index) = module.element_substitutes.get(&export.index) {
                let name = format!("{FPCAST_PREFIX}{}", export.name).into();
                module.exports.push(Export { name, index, ..export });
            }
        }

        let mut callers = FxHashMap::default();
        for (function, summary) in (0..).zip(&graph.summaries) {
            for &ty in &summary.indirect_types {
                let signature = module.signature(ty).clone();
                if !fits(&signature) {
                    let cause = format!(
                        "Lind's function-pointer ABI cannot express its indirect call of type {signature}"
                    );
                    return Err(module.blame(function, Error::Unsupported(cause)));
                }
                callers.entry(ty).or_insert_with(|| {
                    let with_slot =
                        module.intern_signature(&[signature.params(), &[I32]].concat(), signature.results());
                    module.add_function(
                        format!("__lind_cc_call_type_{ty}"),
                        with_slot,
                        FunctionSource::Generated,
                        |_, body, code| {
                            let call = [
                                Op::LocalGet(body.param_count - 1),
                                Op::Call(Callee::Indirect { ty: wide, table: 0 }),
                            ];
                            call_wide(code, &signature, FPCAST_PARAMS, &call);
                        },
                    )
                });
            }
        }
        Ok(Self { callers, first_added })
    }

    pub fn run(&self, function: u32, body: &mut Body) {
        if function >= self.first_added {
            return;
        }
        body.rewrite(|_, code, op| match op {
            Op::Call(Callee::Indirect { ty, table: 0 }) | Op::TailCall(Callee::Indirect { ty, table: 0 }) => {
                code.push(Op::call(self.callers[&ty]));
                code.extend(op.diverges().then_some(Op::Return));
            }
            _ => code.push(op),
        });
    }
}
