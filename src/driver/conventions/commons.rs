//! Common symbols, which LLVM cannot write for WebAssembly. They become weak, and the link chooses
//! among them.
//!
//! ```text
//! @count = common global i32 0       →   @count = weak global i32 0
//! ```

use super::ir::{Module, Symbols};

/// Returns the symbols that were common.
pub fn weaken(module: &mut Module) -> Symbols {
    let commons = module.variables().filter(|variable| variable.is("common"));
    let commons: Vec<_> = commons.map(|variable| (variable.position, variable.symbol.to_owned())).collect();
    for (position, _) in &commons {
        module.lines[*position] = module.lines[*position].replacen(" = common ", " = weak ", 1);
    }
    commons.into_iter().map(|(_, symbol)| symbol).collect()
}
