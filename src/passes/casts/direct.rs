//! Lets a direct call through a wrong prototype, or through a cast, reach its callee.
//!
//! - LLVM replaces a cast call that it cannot convert by a call of `NAME_bitcast_invalid`, and
//!   wasm-ld a call with another file's wrong prototype by one of `signature_mismatch:NAME`. Both
//!   only trap. The linker's become adapters, and the driver links again to make LLVM's like those.
//! - The loader refuses a whole module over one import of the wrong type, called or not. The import
//!   gets its real type, behind an adapter of the declared one.

use std::collections::{HashMap, HashSet};

use super::{can_widen, narrow, size_in_list, widen};
use crate::analysis::{Convention, STACK_ALIGNMENT};
use crate::error::Result;
use crate::lind;
use crate::wasm::{
    self, Body, Code, FuncType, Function, FunctionId, FunctionSource, I32, Local, Module, Op, ValType,
};

pub const LINKER_STUB_PREFIX: &str = "signature_mismatch:";
const COMPILER_STUB_SUFFIX: &str = "_bitcast_invalid";

/// Imports each function of `real_types` with that type, behind an adapter of the declared type.
pub fn adapt_imports(
    module: &mut Module,
    real_types: &HashMap<String, FuncType>,
    variadic: &HashSet<String>,
) {
    for declared in module.function_indices() {
        let Some(import) = module.function_import(declared).filter(|import| import.module == "env") else {
            continue;
        };
        let Some(real_type) = real_types.get(import.field) else { continue };
        let (ty, source) = (module.intern(real_type.clone()), FunctionSource::Import(import));
        let real = module.functions.push(Function { ty, name: Some(import.field.into()), source });
        let convention =
            if variadic.contains(import.field) { Convention::Variadic } else { Convention::Plain };
        let convention = convention.or_by_name(module, real);
        let (name, ty) = (format!("{LINKER_STUB_PREFIX}{}", import.field), module.functions[declared].ty);
        let adapter = module.add_function(name, ty, FunctionSource::Generated, |module, body, code| {
            write_adapter(module, body, code, real, convention);
        });
        module.functions[declared].source = FunctionSource::Alias(adapter);
    }
}

/// Whether `library` exports a variadic function of this name.
pub fn exports_variadic(library: &[u8], symbol: &str) -> bool {
    let Ok(module) = Module::parse(library) else { return false };
    let function =
        module.find_function(symbol).filter(|&function| module.functions[function].is_transformed());
    let body = function.and_then(|function| wasm::decode(&module, function).ok());
    body.is_some_and(|body| Convention::of(&module, &body) == Convention::Variadic)
}

/// The callees whose stubs still trap.
#[derive(Default)]
pub struct Unadapted {
    /// These are not known by a global symbol. The name of a function may be that of a static one.
    pub missing: Vec<String>,
    pub unfit: Vec<String>,
}

pub fn adapt_stubs(module: &mut Module) -> Result<Unadapted> {
    let mut unadapted = Unadapted::default();
    for stub in module.function_indices() {
        let Function { name: Some(name), source: FunctionSource::Input(..), ty } = &module.functions[stub]
        else {
            continue;
        };
        let global_callee = name.strip_prefix(LINKER_STUB_PREFIX);
        let Some(callee_name) = global_callee.or(callee_of_compiler_stub(name)) else { continue };
        if !wasm::decode(module, stub)?.ops().eq([Op::Unreachable]) {
            continue;
        }
        let Some(callee) = global_callee
            .and_then(|name| find_global_function(module, name))
            .filter(|&callee| callee != stub)
        else {
            unadapted.missing.push(callee_name.to_owned());
            continue;
        };
        let mut convention = Convention::Plain;
        if module.functions[callee].is_transformed() {
            convention = Convention::of(module, &wasm::decode(module, callee)?);
        }
        let convention = convention.or_by_name(module, callee);
        let adapter = module
            .build_body(*ty, |module, body, code| write_adapter(module, body, code, callee, convention));
        if adapter.ops().eq([Op::Unreachable]) {
            unadapted.unfit.push(callee_name.to_owned());
        } else {
            module.functions[stub].source = FunctionSource::Generated(adapter);
        }
    }
    for callees in [&mut unadapted.missing, &mut unadapted.unfit] {
        callees.sort_unstable();
        callees.dedup();
    }
    Ok(unadapted)
}

/// The name of the function that one of LLVM's stubs is called in place of.
pub fn callee_of_compiler_stub(name: &str) -> Option<&str> {
    // LLVM numbers the stubs of one callee.
    let unnumbered = name.trim_end_matches(|character: char| character.is_ascii_digit() || character == '.');
    unnumbered.strip_suffix(COMPILER_STUB_SUFFIX)?.strip_prefix(".L")
}

fn find_global_function(module: &Module, symbol: &str) -> Option<FunctionId> {
    let function =
        module.exported_function(symbol).or_else(|| module.imported_function(lind::env(symbol)))?;
    Some(module.resolve(function))
}

/// Writes a function that passes its parameters on to `callee`, or one that only traps.
fn write_adapter(
    module: &Module,
    body: &mut Body,
    code: &mut Code,
    callee: FunctionId,
    convention: Convention,
) {
    let (declared, real) =
        (FuncType::new(body.locals.to_vec(), body.results().to_vec()), module.function_type(callee));
    let lacks_structure =
        convention == Convention::MayReturnStructure && body.param_count + 1 == real.params().len();
    let fixed = real.params().len().saturating_sub(1);
    let variable_types = declared.params().get(fixed..).unwrap_or_default();
    let is_in_doubt = convention == Convention::MayBeVariadic && needs_list(variable_types);
    if !can_widen(&declared) || !can_widen(real) || lacks_structure || is_in_doubt {
        return code.push(Op::Unreachable);
    }
    let mut arguments: Vec<Local> = body.params().collect();
    let mut release = None;
    if convention == Convention::Variadic && variable_types == [I32] {
        // Only each call can tell whether it passes a list, so the adapter is variadic itself.
        code.extend(Convention::MARK);
    } else if convention == Convention::Variadic && needs_list(variable_types) {
        let variable = &arguments[fixed..];
        let Some(stack_pointer) = module.find_global(lind::STACK_POINTER) else {
            return code.push(Op::Unreachable);
        };
        let (size, list) = (variable.len() as i32 * STACK_ALIGNMENT, body.new_local(I32));
        code.add_to_global(stack_pointer, -size);
        code.extend([Op::GlobalGet(stack_pointer), Op::LocalSet(list)]);
        let mut offset: u32 = 0;
        for &argument in variable {
            let ty = body.locals[argument];
            offset = offset.next_multiple_of(size_in_list(ty));
            code.extend([Op::LocalGet(list), Op::LocalGet(argument), Op::store(ty, offset)]);
            offset += size_in_list(ty);
        }
        arguments[fixed] = list;
        release = Some((stack_pointer, size));
    }
    for (place, &wanted) in real.params().iter().enumerate() {
        let argument = arguments.get(place).copied();
        code.extend(argument.map(Op::LocalGet));
        widen(code, argument.map(|argument| body.locals[argument]));
        narrow(code, Some(wanted));
    }
    code.push(Op::call(callee));
    widen(code, real.results().first().copied());
    narrow(code, declared.results().first().copied());
    if let Some((stack_pointer, size)) = release {
        code.add_to_global(stack_pointer, size);
    }
}

/// Whether the arguments that follow a variadic function's fixed ones are still to be laid out in
/// memory. A single `i32` may be the address at which the caller has done that.
fn needs_list(variable: &[ValType]) -> bool {
    !matches!(variable, [] | [I32])
}
