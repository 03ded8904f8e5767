//! Debian's control files, and the relations between packages in them.

use anyhow::{Context, Result};
pub use deb822_fast::Paragraph;

use crate::system::process::Command;

pub fn parse(text: &str) -> Result<Vec<Paragraph>> {
    let paragraphs: deb822_fast::Deb822 = text.parse().context("it is no control file")?;
    Ok(paragraphs.into())
}

/// A field's value, or nothing.
pub fn field<'p>(paragraph: &'p Paragraph, name: &str) -> &'p str {
    paragraph.get(name).unwrap_or_default().trim()
}

/// The package that one alternative of a relation names.
pub fn name_in(alternative: &str) -> &str {
    alternative.trim_start().split([' ', '\t', '\n', '(', '[', '<', ':']).next().unwrap_or_default()
}

/// Every package that a relation field names.
pub fn names_in(relations: &str) -> impl Iterator<Item = &str> {
    relations.split([',', '|']).map(name_in).filter(|name| !name.is_empty())
}

/// The names by which a binary package can be asked for.
pub fn offered_names(package: &Paragraph) -> impl Iterator<Item = &str> {
    names_in(field(package, "Package")).chain(names_in(field(package, "Provides")))
}

/// What a binary package cannot be installed without.
pub fn required_names(package: &Paragraph) -> impl Iterator<Item = &str> {
    names_in(field(package, "Pre-Depends")).chain(names_in(field(package, "Depends")))
}

/// Whether a binary package is, or provides, what one alternative of a relation asks for.
pub fn satisfies(package: &Paragraph, alternative: &str) -> bool {
    let provided = field(package, "Provides").split(',');
    let provided = provided.map(|offer| (name_in(offer), version_in(offer).map(|(_, version)| version)));
    let mut offers = provided.chain([(field(package, "Package"), Some(field(package, "Version")))]);
    offers.any(|(name, version)| {
        name == name_in(alternative)
            && match (version_in(alternative), version) {
                (None, _) => true,
                (Some(_), None) => false,
                (Some((operator, bound)), Some(version)) => {
                    Command::new("dpkg").args(["--compare-versions", version, operator, bound]).read().is_ok()
                }
            }
    })
}

/// The operator and the version, from a relation that dpkg has written.
fn version_in(alternative: &str) -> Option<(&str, &str)> {
    alternative.split_once('(')?.1.split_once(')')?.0.split_once(' ')
}

/// Splits what dpkg-checkbuilddeps prints, which has only spaces between relations.
pub fn split_unmet(list: &str) -> Vec<String> {
    let mut relations: Vec<String> = Vec::new();
    for word in list.split_whitespace() {
        match relations.last_mut() {
            Some(last)
                if word == "|" || word.starts_with('(') || word.ends_with(')') || last.ends_with('|') =>
            {
                *last = format!("{last} {word}");
            }
            _ => relations.push(word.into()),
        }
    }
    relations
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relations_are_told_apart_without_commas() {
        assert_eq!(split_unmet("a:native b (>= 1:2) | c d (= 3)"), ["a:native", "b (>= 1:2) | c", "d (= 3)"]);
    }

    #[test]
    fn a_name_ends_before_its_conditions() {
        let names: Vec<_> = names_in("a:any (>= 1), b[linux-any] |\n c <!nocheck>, libg++,").collect();
        assert_eq!(names, ["a", "b", "c", "libg++"]);
    }
}
