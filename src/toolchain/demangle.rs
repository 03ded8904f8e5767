//! C++ names as GNU's tools print them.

/// A symbol as people write it, and as GNU ld does.
pub fn demangle(symbol: &str) -> String {
    symbol.strip_prefix("_Z").and_then(demangle_encoding).unwrap_or_else(|| symbol.to_owned())
}

/// cpp_demangle has spellings of its own for tables and thunks, so it gets only what those are for.
fn demangle_encoding(encoding: &str) -> Option<String> {
    let plain = |encoding: &str| cpp_demangle::Symbol::new(format!("_Z{encoding}")).ok()?.demangle().ok();
    let table = |kind, class| Some(plain(&format!("TI{class}"))?.replacen("typeinfo", kind, 1));
    let thunk = |kind, target| Some(format!("{kind} thunk to {}", plain(target)?));
    match encoding.split_at_checked(2)? {
        ("TV", class) => table("vtable", class),
        ("TT", class) => table("VTT", class),
        ("Th", _) => thunk("non-virtual", after_call_offset(&encoding[1..])?),
        ("Tv", _) => thunk("virtual", after_call_offset(&encoding[1..])?),
        ("Tc", offsets) => thunk("covariant return", after_call_offset(after_call_offset(offsets)?)?),
        _ => plain(encoding),
    }
}

/// An offset is `h` and one number, or `v` and two. Each number ends in an underscore.
fn after_call_offset(encoding: &str) -> Option<&str> {
    let numbers = if encoding.starts_with('v') { 2 } else { 1 };
    encoding.splitn(numbers + 1, '_').nth(numbers)
}
