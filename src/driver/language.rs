//! What a command line says about the language of a source, and about how far it is compiled.

use std::ffi::OsStr;

use super::invocation::{Invocation, Source};

/// How the names of the C++ standards end, up to the last that has no coroutines.
const STANDARDS_TO_11: [&str; 4] = ["98", "03", "0x", "11"];
const STANDARDS_14_AND_17: [&str; 4] = ["1y", "14", "1z", "17"];

const FLAGS_THAT_MAKE_NO_CODE: [&str; 9] = [
    "-E",
    "-M",
    "-MM",
    "-fsyntax-only",
    "-fdriver-only",
    "--precompile",
    "--analyze",
    "-module-file-info",
    "-verify-pch",
];

/// Whether clang takes the source through LLVM IR to an object, bitcode for LTO, or assembly.
pub fn makes_object_or_assembly(invocation: &Invocation, source: &Source) -> bool {
    let makes_something_else = |flag: &[u8]| {
        flag.starts_with(b"-emit-") || FLAGS_THAT_MAKE_NO_CODE.iter().any(|known| known.as_bytes() == flag)
    };
    !source.is_header() && !source.is_assembly() && !invocation.has_flag(makes_something_else)
}

pub fn uses_lto(invocation: &Invocation) -> bool {
    let choice = invocation.last_flag(|flag| matches!(flag, b"-flto" | b"-flto=thin" | b"-fno-lto"));
    choice.is_some_and(|flag| flag != b"-fno-lto")
}

pub fn optimizes(invocation: &Invocation) -> bool {
    invocation.last_flag(|flag| flag.starts_with(b"-O")).is_some_and(|flag| flag != b"-O0")
}

pub fn has_exceptions(invocation: &Invocation, source: &Source) -> bool {
    let choice = invocation
        .last_flag(|flag| matches!(flag, b"-fexceptions" | b"-fcxx-exceptions" | b"-fno-exceptions"));
    source.is_llvm_ir() || choice.map_or(invocation.is_cxx(source), |flag| flag != b"-fno-exceptions")
}

/// Whether C++ sources may have coroutines. Clang's default standard has none.
pub fn has_coroutines(invocation: &Invocation) -> bool {
    let is_old =
        names_standard(invocation, &STANDARDS_TO_11) || names_standard(invocation, &STANDARDS_14_AND_17);
    invocation.standard.is_some() && !is_old || invocation.has_flag(|flag| flag == b"-fcoroutines")
}

pub fn has_sized_deallocation(invocation: &Invocation) -> bool {
    !names_standard(invocation, &STANDARDS_TO_11)
}

fn names_standard(invocation: &Invocation, years: &[&str]) -> bool {
    let standard = invocation.standard.as_deref().map(OsStr::to_string_lossy);
    standard.is_some_and(|name| years.iter().any(|year| name.ends_with(year)))
}

pub fn decides_on_tail_calls(invocation: &Invocation) -> bool {
    invocation.has_flag(|flag| matches!(flag, b"-mtail-call" | b"-mno-tail-call" | b"-mcpu=bleeding-edge"))
}
