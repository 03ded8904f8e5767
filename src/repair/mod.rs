//! Rewrites optimised LLVM IR so that LLVM's WebAssembly back end lowers its exceptions correctly.
//!
//! The back end miscompiles some shapes of exception handling. [`hazards`] finds the functions that
//! have one, and [`flatten`] turns their handlers into ordinary code. In that, [`arrays`] can mend a
//! leak of stack. Every other function is copied as it is.
//!
//! The IR is text as LLVM prints it. Nothing here touches a file or a process.

mod arrays;
mod bitcode;
mod bitstream;
mod features;
mod flatten;
mod function;
mod hazards;
mod instruction;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result};

pub use bitcode::needs_no_repair;
pub use bitstream::find_blob;
pub use features::{enable_exception_handling, keep_only_required_tail_calls};
use function::Function;
pub use hazards::Hazard;

/// The only personality routine that the back end accepts.
const WASM_PERSONALITY: &str = "@__gxx_wasm_personality_v0";
/// Those that go with landing pads, in C++ and in C.
const LANDING_PAD_PERSONALITIES: [&str; 2] = ["@__gxx_personality_v0", "@__gcc_personality_v0"];

/// Whether a bitcode file may have exception handlers.
pub fn may_have_handlers(bitcode: &[u8]) -> bool {
    LANDING_PAD_PERSONALITIES.iter().chain([&WASM_PERSONALITY]).any(|symbol| names_symbol(bitcode, symbol))
}

/// The names of symbols are plain text in bitcode. This finds them within longer ones too.
fn names_symbol(bitcode: &[u8], symbol: &str) -> bool {
    let name = symbol.trim_start_matches('@').as_bytes();
    bitcode.windows(name.len()).rev().any(|window| window[0] == name[0] && window == name)
}

/// The options for generating code that has handlers, as clang and wasm-ld both take them. They put
/// the copies for a phi in a block of their own; see [`Hazard::Copies`].
pub fn back_end_options(ignored: &[Hazard]) -> &'static [&'static str] {
    if ignored.contains(&Hazard::Copies) {
        return &[];
    }
    &["-mllvm", "-phi-elim-split-all-critical-edges", "-mllvm", "-no-phi-elim-live-out-early-exit"]
}

/// Makes clang keep the names of values, by which variable-length arrays are known. That takes time.
pub const KEEP_NAMES: &str = "-fno-discard-value-names";

pub struct Repaired {
    /// `None` if it needs no repair.
    pub module: Option<String>,
    /// Whether the repair is complete only if the module was made with [`KEEP_NAMES`].
    pub needs_names: bool,
}

/// Only tests have `ignored` hazards.
pub fn repair(module: &str, ignored: &[Hazard]) -> Result<Repaired> {
    let mut repaired = String::new();
    let mut copied_up_to = 0;
    let (mut needs_names, mut has_arrays) = (false, false);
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
        let has = |hazard: Hazard| !ignored.contains(&hazard) && hazard.is_in(&function);
        needs_names |= arrays::repeated_allocations(&function).next().is_some();
        let leaks_arrays = has(Hazard::Arrays);
        if leaks_arrays || Hazard::IN_IR.into_iter().any(has) {
            let mut text = flatten::flatten(&function).with_context(in_function)?;
            if leaks_arrays {
                text =
                    Function::parse(&text).and_then(|flat| arrays::reuse(&flat)).with_context(in_function)?;
                has_arrays = true;
            }
            repaired.push_str(&module[copied_up_to..=start]);
            repaired.push_str(&text);
            copied_up_to = start + 1 + length;
        }
    }
    if repaired.is_empty() {
        return Ok(Repaired { module: None, needs_names });
    }
    repaired.push_str(&module[copied_up_to..]);
    for (symbol, text) in flatten::SUPPORT.iter().chain(arrays::SUPPORT.iter().filter(|_| has_arrays)) {
        if !has_function(module, symbol) {
            repaired.push_str(text);
        }
    }
    Ok(Repaired { module: Some(repaired), needs_names })
}

fn has_function(module: &str, symbol: &str) -> bool {
    let mut headers =
        module.lines().filter(|line| line.starts_with("declare ") || line.starts_with("define "));
    headers.any(|header| function::symbol(header) == Some(symbol))
}
