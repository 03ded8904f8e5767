//! Another module may override a library's visible functions. So with `-fPIC` GCC neither inlines
//! them nor relies on what they do, unless they are declared `inline`.
//!
//! Clang's flag for this lacks the exception, and so would leave every template and inline function
//! a call. It serves for C without such functions. In other sources the functions are marked.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;

use super::ir::{Global, Module, Symbols, words};
use crate::driver::invocation::Invocation;
use crate::driver::language;

/// sccache caches nothing with a separate `-Xclang` value that it does not know.
pub const FLAG: &str = "-Xclang=-fsemantic-interposition";

/// With `nobuiltin`, LLVM takes a definition for one of several that may run.
const MARKS: &str = "noinline nobuiltin";

/// Each of these says that a definition cannot be overridden, or that LLVM knows it can.
const NOT_PLAIN: [&str; 9] = [
    "internal",
    "private",
    "hidden",
    "protected",
    "weak",
    "weak_odr",
    "linkonce",
    "linkonce_odr",
    "available_externally",
];

fn may_go_into_library(invocation: &Invocation) -> bool {
    let makes_no_executable = invocation.stops_before_link
        || invocation
            .link_words
            .iter()
            .any(|word| matches!(word.as_bytes(), b"-shared" | b"--shared" | b"-r"));
    invocation.is_explicitly_pic && makes_no_executable
}

/// Without optimisation every call stays one. With `-flto` the link optimises.
pub fn is_asked_for(invocation: &Invocation) -> bool {
    let optimizes = language::optimizes(invocation) || language::uses_lto(invocation);
    optimizes && may_go_into_library(invocation) && !invocation.no_interposition
}

pub fn shield_functions(module: &mut Module, protected: &Symbols) {
    let is_inline = |line: &&String| {
        line.starts_with("attributes #")
            && words(line).any(|word| word == "inlinehint" || word == "alwaysinline")
    };
    let inline_groups: HashSet<&str> =
        module.lines.iter().filter(is_inline).filter_map(|line| words(line).nth(1)).collect();
    let is_overridable = |global: &Global| {
        global.line.starts_with("define ")
            && !NOT_PLAIN.iter().any(|word| global.is(word))
            && !protected.contains(global.symbol)
    };
    let mut marked = Vec::new();
    for function in module.globals().filter(is_overridable) {
        if let Some(group) = words(function.line).find(|word| word.starts_with('#'))
            && !inline_groups.contains(group)
        {
            marked.push((
                function.position,
                function.line.replacen(&format!(" {group} "), &format!(" {MARKS} {group} "), 1),
            ));
        }
    }
    for (position, line) in marked {
        module.lines[position] = line;
    }
}
