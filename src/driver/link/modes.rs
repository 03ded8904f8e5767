//! Refuses to mix the two setjmp modes. The mixture would link, and then `longjmp` would go nowhere.

use anyhow::{Result, bail};

use crate::lind::shim;
use crate::toolchain::{SetjmpMode, Toolchain};

const HOST_SETJMP: &str = "__lind_cc_host_setjmp";
const HOST_LONGJMP: &str = "__lind_cc_host_longjmp";
/// What a call of `setjmp` stays if the compiler does not lower it.
const PLAIN_SETJMP: &str = "_setjmp";

/// The symbols that show an object's mode. All but the first three mean exception mode.
pub const SIGNS: [&str; 9] = [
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

/// Takes files with the symbols that they refer to.
pub fn check_inputs(toolchain: &Toolchain, references: &[(&str, &str)]) -> Result<()> {
    let references: Vec<_> =
        references.iter().copied().filter(|(_, symbol)| SIGNS.contains(symbol)).collect();
    let mode_of = |symbol| match symbol {
        HOST_SETJMP | HOST_LONGJMP | PLAIN_SETJMP => SetjmpMode::Asyncify,
        _ => SetjmpMode::Exceptions,
    };
    for &(file, symbol) in &references {
        // Bitcode is lowered only later, and an object can keep the name of a call that was.
        let is_lowered =
            || references.iter().any(|other| other.0 == file && mode_of(other.1) == SetjmpMode::Exceptions);
        if mode_of(symbol) != toolchain.setjmp && !(symbol == PLAIN_SETJMP && is_lowered()) {
            return mismatch(file, mode_of(symbol), toolchain.setjmp);
        }
    }
    Ok(())
}
