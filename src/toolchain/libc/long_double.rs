//! Clang's `long double` is IEEE binary128, but Lind's glibc is configured for the x87 format. Its
//! functions for `_Float128` have the right one, so each stands in for its twin.

/// The name that the function `name` for `_Float128` has for `long double`.
pub fn twin_name(name: &str) -> Option<String> {
    // glibc hides the functions that the standard for `_Float128` lacks.
    let name = name.strip_suffix("_do_not_use").unwrap_or(name);
    // These round to a narrower type, and have names such as `f32addf128`.
    if name.contains("f32") || name.contains("f64") {
        return None;
    }
    let spellings = [("float128", "long_double"), ("tof128", "told"), ("f128", "l")];
    let (theirs, ours) = spellings.into_iter().find(|(theirs, _)| name.contains(theirs))?;
    Some(name.replace(theirs, ours))
}

#[cfg(test)]
mod tests {
    use super::twin_name;

    #[test]
    fn names_follow_glibcs_patterns() {
        for (float128, long_double) in [
            ("sinf128", "sinl"),
            ("lgammaf128_r", "lgammal_r"),
            ("____strtof128_l_internal", "____strtold_l_internal"),
            ("strfromf128", "strfroml"),
            ("__mpn_extract_float128", "__mpn_extract_long_double"),
            ("nexttowardf128_do_not_use", "nexttowardl"),
        ] {
            assert_eq!(twin_name(float128).as_deref(), Some(long_double));
        }
        assert_eq!(twin_name("sinf"), None);
        assert_eq!(twin_name("f32addf128"), None);
    }
}
