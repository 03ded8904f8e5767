//! Connects the start-up code to `main`, whatever form it has.
//!
//! WebAssembly checks signatures, so no one call fits `main(void)`, `main(argc, argv, envp)` and
//! `void main()`. The start-up code calls an import instead, and the linker is asked to export
//! whichever `main` it finds. Here the import becomes a function that calls it.

use crate::error::{Result, refuse};
use crate::lind::{self, shim};
use crate::wasm::{FunctionSource, I32, Module, Op};

/// The names that clang gives to `main`.
pub const MAIN_SYMBOLS: [&str; 2] = ["__main_argc_argv", "main"];

/// Makes our start-up code the only caller of `main` and of the constructors.
pub fn bind_main(module: &mut Module) -> Result<()> {
    if let Some(function) = module.exported_function(shim::INIT_TLS) {
        module.exports.retain(|export| export.name != shim::INIT_TLS && export.name != lind::INIT_TLS);
        module.export_function(lind::INIT_TLS, function);
    }
    let Some(placeholder) = module.imported_function(shim::MAIN) else { return Ok(()) };
    let exported = MAIN_SYMBOLS.iter().filter_map(|name| module.exported_function(name));
    let Some(main) = exported.into_iter().find(|&main| module.function_import(main).is_none()) else {
        refuse!("undefined symbol: main");
    };
    let signature = module.function_type(main).clone();
    if signature.params().len() > 3
        || signature.params().iter().any(|&ty| ty != I32)
        || signature.results().len() > 1
    {
        refuse!("`main` has the signature {signature}, which is none of the forms that C allows");
    }
    let ty = module.functions[placeholder].ty;
    let caller =
        module.add_function("__lind_cc_call_main", ty, FunctionSource::Generated, |_, body, code| {
            code.extend(
                body.params().take(signature.params().len()).map(Op::LocalGet).chain([Op::call(main)]),
            );
            if signature.results() != [I32] {
                code.extend(signature.results().iter().map(|_| Op::DROP).chain([Op::I32Const(0)]));
            }
        });
    module.functions[placeholder].source = FunctionSource::Alias(caller);
    module.exports.retain(|export| !MAIN_SYMBOLS.contains(&&*export.name) && export.name != lind::CALL_CTORS);
    Ok(())
}
