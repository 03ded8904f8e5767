//! Rewrites optimised LLVM IR so that LLVM's WebAssembly back end lowers its exceptions correctly.
//!
//! The back end miscompiles some shapes of exception handling. [`hazards`] finds the functions that
//! have one, and [`flatten`] turns their handlers into ordinary code. Every other function is copied
//! as it is. The IR is text as LLVM prints it. Nothing here touches a file or a process.

mod features;
mod flatten;
mod function;
mod hazards;
mod instruction;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result};

pub use features::{enable_exception_handling, keep_only_required_tail_calls};
use function::Function;
pub use hazards::Hazard;

/// The only personality routine that the back end accepts.
const WASM_PERSONALITY: &str = "@__gxx_wasm_personality_v0";
/// Those that go with landing pads, in C++ and in C.
const LANDING_PAD_PERSONALITIES: [&str; 2] = ["@__gxx_personality_v0", "@__gcc_personality_v0"];

/// Whether a bitcode file may have exception handlers. The names of its symbols are plain text.
pub fn may_have_handlers(bitcode: &[u8]) -> bool {
    LANDING_PAD_PERSONALITIES.iter().chain([&WASM_PERSONALITY]).any(|personality| {
        let symbol = personality.trim_start_matches('@').as_bytes();
        bitcode.windows(symbol.len()).rev().any(|window| window == symbol)
    })
}

/// The options for generating code that has handlers, as clang and wasm-ld both take them. They put
/// the copies for a phi in a block of their own; see [`Hazard::Copies`].
pub fn back_end_options(ignored: &[Hazard]) -> &'static [&'static str] {
    if ignored.contains(&Hazard::Copies) {
        return &[];
    }
    &["-mllvm", "-phi-elim-split-all-critical-edges", "-mllvm", "-no-phi-elim-live-out-early-exit"]
}

/// Returns the repaired module, or `None` if it needs no repair. Only tests have `ignored` hazards.
pub fn repair(module: &str, ignored: &[Hazard]) -> Result<Option<String>> {
    let mut repaired = String::new();
    let mut copied_up_to = 0;
    for (start, _) in module.match_indices("\ndefine ") {
        let from_header = &module[start + 1..];
        let header = from_header.lines().next().unwrap_or_default();
        if !header.contains(" personality ") {
            continue;
        }
        let symbol = function::symbol(header).unwrap_or_default().trim_start_matches('@');
        let in_function = || format!("cannot repair the exception handling of `{symbol}`");
        let length = from_header.find("\n}").context("it has no end").with_context(in_function)?;
        let function = Function::parse(&from_header[..length]).with_context(in_function)?;
        if Hazard::IN_IR.iter().any(|hazard| !ignored.contains(hazard) && hazard.is_in(&function)) {
            repaired.push_str(&module[copied_up_to..=start]);
            repaired.push_str(&flatten::flatten(&function).with_context(in_function)?);
            copied_up_to = start + 1 + length;
        }
    }
    if repaired.is_empty() {
        return Ok(None);
    }
    repaired.push_str(&module[copied_up_to..]);
    for (symbol, text) in flatten::SUPPORT {
        if !has_function(module, symbol) {
            repaired.push_str(text);
        }
    }
    Ok(Some(repaired))
}

fn has_function(module: &str, symbol: &str) -> bool {
    let mut headers =
        module.lines().filter(|line| line.starts_with("declare ") || line.starts_with("define "));
    headers.any(|header| function::symbol(header) == Some(symbol))
}
