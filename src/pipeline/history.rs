//! What a module has been through already, so that no pass is run on it twice.

use super::{Casts, Exceptions, Options};
use crate::error::{Result, refuse};
use crate::lind;
use crate::wasm::Module;

/// The custom section that lists, separated by spaces, the passes that leave no other sign.
const MARKER_SECTION: &str = "lind-cc";

/// The request, less what the module has been through already, by us or by Binaryen.
pub fn remaining(module: &Module, options: &Options) -> Result<Options> {
    let marker = String::from_utf8_lossy(module.custom(MARKER_SECTION).unwrap_or_default());
    let marked = |pass| marker.split(' ').any(|done| done == pass);
    let has_checks = module.imported_function(lind::EPOCH_CALLBACK).is_some();
    let has_asyncify = module.exported_function(lind::START_UNWIND).is_some();
    let has_uniform_abi =
        marked("uniform") || module.exports.iter().any(|e| e.name.starts_with(lind::FPCAST_PREFIX));
    if has_asyncify && options.signal_checks && !has_checks {
        refuse!("signal checks cannot be added after Asyncify; start from the linker's output");
    }
    if options.casts == Casts::Uniform && !has_uniform_abi && (has_asyncify || marked("adapt")) {
        refuse!("the module is finished with another function-pointer ABI; start from the linker's output");
    }
    let untouched = !has_checks && !has_asyncify;
    let has_casts = has_uniform_abi || marked("adapt") || !untouched && options.casts == Casts::Adapt;
    Ok(Options {
        exceptions: if marked("hoist") && options.exceptions != Exceptions::Translate {
            Exceptions::Keep
        } else {
            options.exceptions.clone()
        },
        native_setjmp: options.native_setjmp && untouched && !marked("setjmp"),
        signal_checks: options.signal_checks && !has_checks,
        asyncify: options.asyncify && !has_asyncify,
        faster_operators: options.faster_operators && untouched && !marked("operators"),
        optimise: options.optimise && untouched && !marked("optimise"),
        casts: if has_casts { Casts::Trap } else { options.casts },
        ..options.clone()
    })
}

pub fn mark(module: &mut Module, options: &Options) {
    let passes = [
        ("setjmp", options.native_setjmp),
        ("hoist", matches!(options.exceptions, Exceptions::Hoist(_))),
        ("operators", options.faster_operators),
        ("optimise", options.optimise),
        ("adapt", options.casts == Casts::Adapt),
        ("uniform", options.casts == Casts::Uniform),
    ];
    for (pass, _) in passes.into_iter().filter(|&(_, is_run)| is_run) {
        let earlier = module.custom(MARKER_SECTION).unwrap_or_default();
        let separator: &[u8] = if earlier.is_empty() { b"" } else { b" " };
        module.set_custom(MARKER_SECTION, [earlier, separator, pass.as_bytes()].concat());
    }
}
