//! Refuses to mix the two setjmp modes. The mixture would link, and then `longjmp` would go nowhere.

use anyhow::{Result, bail};

use super::resolution::Resolution;
use crate::lind::shim;
use crate::toolchain::{SetjmpMode, Toolchain};

const HOST_SETJMP: &str = "__lind_cc_host_setjmp";
const HOST_LONGJMP: &str = "__lind_cc_host_longjmp";
/// What a call of `setjmp` stays if the compiler does not lower it.
const PLAIN_SETJMP: &str = "_setjmp";

/// The symbols that show an object's mode. All but the first three mean exception mode.
const SIGNS: [&str; 9] = [
    HOST_SETJMP,
    HOST_LONGJMP,
    PLAIN_SETJMP,
    shim::SETJMP_RETURNED,
    "__lind_cc_longjmp",
    "saveSetjmp",
    "__wasm_setjmp",
    "__wasm_longjmp",
    "_Unwind_CallPersonality",
];

pub fn check_sysroot(toolchain: &Toolchain) -> Result<()> {
    let wanted = toolchain.setjmp;
    match toolchain.sysroot.setjmp {
        Some(found) if found != wanted => {
            mismatch(&toolchain.sysroot.lib.join("libc.a").display().to_string(), found, wanted)
        }
        _ => Ok(()),
    }
}

fn mismatch(file: &str, found: SetjmpMode, wanted: SetjmpMode) -> Result<()> {
    bail!("{file} was built for setjmp in {found}, but this link is in {wanted}")
}

pub fn check_inputs(toolchain: &Toolchain, symbols: &Resolution) -> Result<()> {
    let mode_of = |symbol: &str| match symbol {
        HOST_SETJMP | HOST_LONGJMP | PLAIN_SETJMP => SetjmpMode::Asyncify,
        _ => SetjmpMode::Exceptions,
    };
    for unit in &symbols.units {
        let used = unit.symbols.entries.iter().filter(|entry| !entry.is_defined).map(|entry| &*entry.name);
        let signs: Vec<&str> = used.filter(|name| SIGNS.contains(name)).collect();
        // Bitcode is lowered only later, and an object can keep the name of a call that was.
        let is_lowered =
            unit.symbols.is_bitcode || signs.iter().any(|sign| mode_of(sign) == SetjmpMode::Exceptions);
        for sign in signs {
            if mode_of(sign) != toolchain.setjmp && !(sign == PLAIN_SETJMP && is_lowered) {
                return mismatch(&unit.label, mode_of(sign), toolchain.setjmp);
            }
        }
    }
    Ok(())
}
