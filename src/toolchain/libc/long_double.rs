//! Clang's `long double` is IEEE binary128, but Lind's glibc is configured for the x87 format. Its
//! functions for `_Float128` have the right one, so each stands in for its twin.

/// The names that the function `name` for `_Float128` has for `long double` and for `_Float64x`.
pub fn twin_names(name: &str) -> Vec<String> {
    // glibc hides the functions that the standard for `_Float128` lacks.
    let name = name.strip_suffix("_do_not_use").unwrap_or(name);
    // These round to a narrower type, and have names such as `f32addf128`.
    if name.contains("f32") || name.contains("f64") {
        return Vec::new();
    }
    let spellings = [("float128", "long_double"), ("tof128", "told"), ("f128", "l")];
    let Some((theirs, ours)) = spellings.into_iter().find(|(theirs, _)| name.contains(theirs)) else {
        return Vec::new();
    };
    let mut names = vec![name.replace(theirs, ours)];
    if !name.starts_with('_') {
        names.push(name.replace("f128", "f64x"));
    }
    names
}

#[cfg(test)]
mod tests {
    use super::twin_names;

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
            assert_eq!(twin_names(float128)[0], long_double);
        }
        assert_eq!(twin_names("ceilf128"), ["ceill", "ceilf64x"]);
        assert!(twin_names("sinf").is_empty());
        assert!(twin_names("f32addf128").is_empty());
    }
}
