//! Changes target features between optimisation and code generation, where the two need different ones.

const FEATURES: &str = "\"target-features\"=";

/// Undoes `-mtail-call` for all but the calls that are marked `musttail`.
///
/// One coroutine hands over to the next by a tail call, which LLVM makes only if the target has them.
/// With that feature on it would make one wherever it can, and so take frames out of backtraces.
pub fn keep_only_required_tail_calls(module: &str) -> String {
    // ThinLTO may leave it to the link to split coroutines, and so to mark their calls.
    if module.contains(" musttail call ") || module.contains(" presplitcoroutine ") {
        replace_in_attributes(module, FEATURES, &format!("\"disable-tail-calls\"=\"true\" {FEATURES}"))
    } else {
        // The list is sorted, and other features come first.
        replace_in_attributes(module, ",+tail-call", "")
    }
}

/// Turns on the feature that must be off for clang to write landing pads.
pub fn enable_exception_handling(module: &str) -> String {
    replace_in_attributes(module, ",-exception-handling", ",+exception-handling")
}

fn replace_in_attributes(module: &str, old: &str, new: &str) -> String {
    let mut changed = String::with_capacity(module.len());
    for line in module.split_inclusive('\n') {
        if line.starts_with("attributes #") {
            changed.push_str(&line.replace(old, new));
        } else {
            changed.push_str(line);
        }
    }
    changed
}
