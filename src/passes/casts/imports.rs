//! Lets a module call a library's function through a wrong prototype.
//!
//! The loader refuses a whole module over one import of the wrong type, called or not.

use std::collections::HashMap;

use super::{can_widen, narrow, widen};
use crate::wasm::{FuncType, Function, FunctionSource, Module, Op};

/// Imports each function of `real_types` with that type, behind an adapter of the declared type.
pub fn adapt_imports(module: &mut Module, real_types: &HashMap<String, FuncType>) {
    for declared in module.function_indices() {
        let Some(import) = module.function_import(declared).filter(|import| import.module == "env") else {
            continue;
        };
        let Some(real_type) = real_types.get(import.field) else { continue };
        let (ty, real) = (module.intern(real_type.clone()), module.functions.len() as u32);
        let source = FunctionSource::Import(import);
        module.functions.push(Function { ty, name: Some(import.field.into()), source });

        let (name, ty) =
            (format!("signature_mismatch:{}", import.field), module.functions[declared as usize].ty);
        let adapter = module.add_function(name, ty, FunctionSource::Generated, |module, _, code| {
            let declared_type = module.signature(ty);
            if !can_widen(declared_type) || !can_widen(real_type) {
                return code.push(Op::Unreachable);
            }
            for (param, &wanted) in (0..).zip(real_type.params()) {
                let given = declared_type.params().get(param as usize).copied();
                code.extend(given.map(|_| Op::LocalGet(param)));
                widen(code, given);
                narrow(code, Some(wanted));
            }
            code.push(Op::call(real));
            widen(code, real_type.results().first().copied());
            narrow(code, declared_type.results().first().copied());
        });
        module.functions[declared as usize].source = FunctionSource::Alias(adapter);
    }
}
