//! GNU version scripts and dynamic lists. WebAssembly has no symbol versions, so all that they
//! tell us is which symbols are global.

use std::collections::HashMap;

use anyhow::{Result, bail};

use crate::toolchain::demangle;

#[derive(Debug, Default)]
pub struct VersionScript {
    /// Whether each literal name is global; the key's flag marks a demangled C++ name.
    literals: HashMap<(bool, String), bool>,
    patterns: Vec<Pattern>,
}

#[derive(Debug)]
struct Pattern {
    glob: glob::Pattern,
    is_cxx: bool,
    is_global: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token<'t> {
    Word(&'t str),
    Quoted(&'t str),
    Punctuation(char),
}

impl VersionScript {
    pub fn add_script(&mut self, text: &str) -> Result<()> {
        use Token::{Punctuation, Quoted, Word};
        let tokens = tokenize(text)?;
        let mut rest = &tokens[..];
        // For each open brace, whether it is that of `extern "C++"`.
        let mut open: Vec<bool> = Vec::new();
        let mut is_global = true;
        while let Some(&token) = rest.first() {
            let is_cxx = open.last() == Some(&true);
            let mut length = 1;
            match *rest {
                [Punctuation('{'), ..] if open.is_empty() => {
                    open.push(false);
                    is_global = true;
                }
                [Punctuation('}'), ..] if !open.is_empty() => _ = open.pop(),
                // Between nodes stand only the names of versions.
                [Punctuation(';'), ..] => {}
                [Word(_), ..] if open.is_empty() => {}
                [Word(scope @ ("global" | "local")), Punctuation(':'), ..] => {
                    (is_global, length) = (scope == "global", 2)
                }
                [Word("extern"), Quoted(language), Punctuation('{'), ..] => {
                    open.push(language == "C++");
                    length = 3;
                }
                [Quoted(name), ..] if !open.is_empty() => self.add_literal(name, is_cxx, is_global),
                [Word(pattern), Punctuation(';' | '}'), ..] => {
                    self.add_pattern(pattern, is_cxx, is_global)?
                }
                [Word(word) | Quoted(word), ..] => bail!("expected `;` after `{word}`"),
                _ => bail!("unexpected {token:?}"),
            }
            rest = &rest[length..];
        }
        if !open.is_empty() {
            bail!("a `{{` is not closed");
        }
        Ok(())
    }

    pub fn add_literal(&mut self, name: &str, is_cxx: bool, is_global: bool) {
        *self.literals.entry((is_cxx, name.to_owned())).or_default() |= is_global;
    }

    pub fn add_pattern(&mut self, pattern: &str, is_cxx: bool, is_global: bool) -> Result<()> {
        if !pattern.contains(['*', '?', '[']) {
            self.add_literal(pattern, is_cxx, is_global);
            return Ok(());
        }
        // To the glob crate, two stars are about folders.
        let mut characters: Vec<char> = pattern.replace("[^", "[!").chars().collect();
        characters.dedup_by(|a, b| (*a, *b) == ('*', '*'));
        let Ok(glob) = glob::Pattern::new(&String::from_iter(characters)) else {
            bail!("`{pattern}` is not a valid pattern")
        };
        self.patterns.push(Pattern { glob, is_cxx, is_global });
        Ok(())
    }

    /// Whether `symbol` is global, if anything matches. As in GNU ld a literal name beats a
    /// pattern, any other pattern beats `*`, and between equals global wins.
    pub fn is_global(&self, symbol: &str) -> Option<bool> {
        let demangled = demangle(symbol);
        let name = |is_cxx| if is_cxx { &*demangled } else { symbol };
        let literal = [false, true]
            .iter()
            .filter_map(|&is_cxx| self.literals.get(&(is_cxx, name(is_cxx).to_owned())))
            .max();
        let matching = self.patterns.iter().filter(|pattern| pattern.glob.matches(name(pattern.is_cxx)));
        literal.copied().or_else(|| {
            matching.map(|pattern| (pattern.glob.as_str() != "*", pattern.is_global)).max().map(|best| best.1)
        })
    }
}

fn tokenize(mut text: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start();
        let Some(first) = text.chars().next() else { return Ok(tokens) };
        text = if first == '#' {
            text.split_once('\n').map_or("", |split| split.1)
        } else if let Some(comment) = text.strip_prefix("/*") {
            let Some((_, rest)) = comment.split_once("*/") else { bail!("a comment is not closed") };
            rest
        } else if let Some(quoted) = text.strip_prefix('"') {
            let Some((name, rest)) = quoted.split_once('"') else { bail!("a quote is not closed") };
            tokens.push(Token::Quoted(name));
            rest
        } else if let length @ 1.. = word_length(text) {
            tokens.push(Token::Word(&text[..length]));
            &text[length..]
        } else {
            tokens.push(Token::Punctuation(first));
            &text[first.len_utf8()..]
        };
    }
}

/// A word may hold `::`, but a single colon ends it.
fn word_length(text: &str) -> usize {
    let mut characters = text.char_indices();
    while let Some((position, character)) = characters.next() {
        if text[position..].starts_with("::") {
            characters.next();
        } else if character.is_whitespace()
            || "{};:\"#".contains(character)
            || text[position..].starts_with("/*")
        {
            return position;
        }
    }
    text.len()
}
