//! Tells from its text whether a source may use an attribute, at a small part of a compile's cost.
//!
//! A wrong yes only costs time. Many headers have a macro for an attribute, so one in a `#define`
//! counts only if that macro is used.

use std::cell::OnceCell;
use std::collections::HashSet;

use anyhow::Result;
use memchr::memmem;

use super::headers;
use crate::driver::invocation::{Invocation, Source};
use crate::toolchain::Toolchain;

pub struct Clues {
    texts: Vec<Text>,
}

struct Text {
    raw: Vec<u8>,
    /// The same with spaces for comments. Few texts get that far.
    code: OnceCell<Vec<u8>>,
}

/// The code around a word.
struct Place<'t> {
    before: &'t [u8],
    after: &'t [u8],
}

impl Clues {
    pub fn find(toolchain: &Toolchain, invocation: &Invocation, source: &Source) -> Result<Self> {
        Ok(Self::of(headers::read_all(toolchain, invocation, source)?))
    }

    fn of(texts: Vec<Vec<u8>>) -> Self {
        Self { texts: texts.into_iter().map(|raw| Text { raw, code: OnceCell::new() }).collect() }
    }

    pub fn has_elf_attribute(&self) -> bool {
        let is_called =
            |place: &Place| place.is_in_list() && place.after.trim_ascii_start().starts_with(b"(");
        // Many a structure has a member of this name.
        let is_attribute =
            |place: &Place| place.is_in_list() && (place.line_has(b"attr") || place.line_has(b"::"));
        self.uses(b"constructor", |place| place.is_in_list(), |_| true)
            || self.uses(b"destructor", |place| place.is_in_list(), |_| true)
            || self.uses(b"section", is_called, |_| true)
            || self.uses(b"common", is_attribute, |_| true)
    }

    pub fn has_protected(&self) -> bool {
        // A macro may put the quotes on.
        let is_value = |place: &Place| {
            place.before.ends_with(b"\"") && place.after.starts_with(b"\"") || place.is_in_list()
        };
        self.uses(b"protected", is_value, |_| true)
    }

    pub fn has_symbol_versions(&self) -> bool {
        self.uses(b"symver", |place| place.before.ends_with(b"."), |_| true)
    }

    pub fn has_public_inline(&self) -> bool {
        let is_public = |place: &Place| !place.line_has(b"static");
        self.uses(b"inline", is_public, is_public)
    }

    /// Whether `word` stands in a place that `counts`, or in a macro with a use that `use_counts`.
    fn uses(
        &self,
        word: &[u8],
        counts: impl Fn(&Place) -> bool,
        use_counts: impl Fn(&Place) -> bool,
    ) -> bool {
        let mut pending: Vec<Place> = self.places(word).filter(counts).collect();
        let mut macros = HashSet::new();
        while let Some(place) = pending.pop() {
            let Some(directive) = place.line_start().trim_ascii_start().strip_prefix(b"#") else {
                return true;
            };
            let mut words = directive.split(|byte| !is_in_name(byte)).filter(|word| !word.is_empty());
            match (words.next(), words.next()) {
                (Some(b"pragma"), _) => return true,
                (Some(b"define"), Some(name)) if macros.insert(name) => {
                    pending.extend(self.places(name).filter(&use_counts))
                }
                _ => {}
            }
        }
        false
    }

    /// Where `word` stands outside comments, with or without underscores around it.
    fn places<'t>(&'t self, word: &'t [u8]) -> impl Iterator<Item = Place<'t>> {
        self.texts.iter().flat_map(move |text| {
            memmem::find_iter(&text.raw, word).filter_map(move |start| {
                let end = start + word.len();
                Place::around(&text.raw, start, end)?;
                let code = text.code.get_or_init(|| without_comments(&text.raw));
                Place::around(code, start, end).filter(|_| code[start] != b' ')
            })
        })
    }
}

impl<'t> Place<'t> {
    fn around(text: &'t [u8], start: usize, end: usize) -> Option<Self> {
        let (before, after) = (&text[..start], &text[end..]);
        let (before, after) =
            (before.strip_suffix(b"__").unwrap_or(before), after.strip_prefix(b"__").unwrap_or(after));
        (!before.last().is_some_and(is_in_name) && !after.first().is_some_and(is_in_name))
            .then_some(Self { before, after })
    }

    /// Whether the word stands as one of a list of attributes does.
    fn is_in_list(&self) -> bool {
        let is_code = |byte: &&u8| !byte.is_ascii_whitespace() && **byte != b'\\';
        self.before.iter().rfind(is_code).is_some_and(|byte| b"(,:".contains(byte))
            && self.after.iter().find(is_code).is_some_and(|byte| b"(),]".contains(byte))
    }

    /// The line up to the word, with the lines that a backslash joins to it.
    fn line_start(&self) -> &'t [u8] {
        let is_joined = |end: usize| {
            self.before[..end].trim_ascii_end().ends_with(b"\\") && !self.before[..end].ends_with(b"\n")
        };
        let previous_end = memchr::memrchr2_iter(b'\n', b'\r', self.before).find(|&end| !is_joined(end));
        &self.before[previous_end.map_or(0, |end| end + 1)..]
    }

    /// Whether the line has this before the word, in either case.
    fn line_has(&self, text: &[u8]) -> bool {
        self.line_start().windows(text.len()).any(|window| window.eq_ignore_ascii_case(text))
    }
}

fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

fn without_comments(text: &[u8]) -> Vec<u8> {
    let mut code = text.to_vec();
    let mut position = 0;
    while let Some(skipped) = memchr::memchr3(b'/', b'"', b'\'', &text[position..]) {
        position += skipped;
        let ahead = &text[position..];
        let length = match ahead {
            [b'/', b'/', ..] => memchr::memchr2(b'\n', b'\r', ahead).unwrap_or(ahead.len()),
            [b'/', b'*', inside @ ..] => memmem::find(inside, b"*/").map_or(ahead.len(), |end| end + 4),
            [b'/', ..] => 1,
            _ => quoted_length(ahead),
        };
        if ahead[0] == b'/' && length > 1 {
            code[position..][..length].fill(b' ');
        }
        position += length;
    }
    code
}

/// A quote that is not closed, as in an `#error`, ends with its line.
fn quoted_length(text: &[u8]) -> usize {
    let mut bytes = text.iter().enumerate().skip(1);
    while let Some((position, &byte)) = bytes.next() {
        if byte == b'\\' {
            bytes.next();
        } else if byte == text[0] || byte == b'\n' || byte == b'\r' {
            return position + 1;
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::Clues;

    /// Asserts with each kind of line end.
    fn assert_clue(has_clue: fn(&Clues) -> bool, expected: bool, texts: &[&str]) {
        for text in texts {
            for line_end in ["\n", "\r\n", "\r"] {
                let clues = Clues::of(vec![text.replace('\n', line_end).into()]);
                assert_eq!(has_clue(&clues), expected, "{text} with {line_end:?}");
            }
        }
    }

    #[test]
    fn attributes_are_found_behind_macros() {
        let found = [
            "__attribute__((used,\n __section__ (\".init_array\"))) int x;",
            "[[gnu::constructor]] void f();",
            "int x __attribute__((common));",
            "char *glob = \"a/*\"; ATTRIBUTE(destructor) void f(); /* */",
            "#define INNER \\\n  __attribute__((constructor(101)))\n#define OUTER(f) INNER void f()\nOUTER(g);",
            "#define UNUSED 1\n__attribute__((constructor)) void f();",
        ];
        assert_clue(Clues::has_elf_attribute, true, &found);
        let ordinary = [
            "#define UNUSED \\\n __attribute__((section(\"x\")))\n#ifdef UNUSED\n#endif // UNUSED\nint x;",
            "/* see (section (3)) and\n (constructor) */ int constructor_count, section;",
            "f(section, common); container_of(p, struct s, common);",
            "#if __has_attribute(constructor)\n#endif",
        ];
        assert_clue(Clues::has_elf_attribute, false, &ordinary);
    }

    #[test]
    fn only_an_inline_function_that_is_not_static_counts() {
        assert_clue(
            Clues::has_public_inline,
            true,
            &["inline int f() {}", "#define I extern __inline\nI int f() {}"],
        );
        let ordinary = ["static inline int f() {} // inline", "#define I __inline__\nstatic I int f() {}"];
        assert_clue(Clues::has_public_inline, false, &ordinary);
    }
}
