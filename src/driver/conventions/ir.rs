//! The top-level lines of IR as clang prints it.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use crate::system::files;

/// Symbols as IR spells them, with `@` and any quotes.
pub type Symbols = BTreeSet<String>;

pub struct Module {
    pub lines: Vec<String>,
}

/// A line that defines or declares a function, a variable or an alias.
#[derive(Clone, Copy)]
pub struct Global<'m> {
    pub position: usize,
    pub line: &'m str,
    pub symbol: &'m str,
}

impl Module {
    pub fn read(path: &Path) -> Result<Self> {
        let contents = files::read(path)?;
        // Only the comment that names the source can be other than ASCII.
        let text = String::from_utf8_lossy((*contents).as_ref());
        // Clang cannot read the summary for LTO that it prints.
        Ok(Self { lines: text.lines().filter(|line| !line.starts_with('^')).map(String::from).collect() })
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        files::write_bytes(path, self.lines.join("\n").as_bytes())
    }

    pub fn globals(&self) -> impl Iterator<Item = Global<'_>> {
        let is_global = |line: &str| ["@", "define ", "declare "].iter().any(|start| line.starts_with(start));
        let lines = self.lines.iter().enumerate().filter(move |(_, line)| is_global(line));
        lines.filter_map(|(position, line)| Some(Global { position, line, symbol: symbols(line).next()? }))
    }

    pub fn variables(&self) -> impl Iterator<Item = Global<'_>> {
        self.globals().filter(|global| global.line.starts_with('@'))
    }

    pub fn find(&self, symbol: &str) -> Option<Global<'_>> {
        self.globals().find(|global| global.symbol == symbol)
    }

    pub fn rename(&mut self, symbol: &str, new_symbol: &str) {
        for line in self.lines.iter_mut().filter(|line| line.contains(symbol)) {
            let uses = symbols(line).filter(|other| *other == symbol);
            let starts: Vec<usize> = uses.map(|word| word.as_ptr().addr() - line.as_ptr().addr()).collect();
            for start in starts.into_iter().rev() {
                line.replace_range(start..start + symbol.len(), new_symbol);
            }
        }
    }

    /// Has the object list `symbols` in a custom section.
    pub fn list_symbols(&mut self, section: &str, symbols: &Symbols) {
        if symbols.is_empty() {
            return;
        }
        // A name is escaped as a string is.
        let names = symbols.iter().map(|symbol| symbol[1..].trim_matches('"').trim_start_matches("\\01"));
        let contents: String = names.flat_map(|name| [name, "\\0A"]).collect();
        // Each node has a line, so this number is free.
        let node = self.lines.len();
        self.lines.push(format!("!{node} = !{{!\"{section}\", !\"{contents}\"}}"));
        self.lines.push(format!("!wasm.custom_sections = !{{!{node}}}"));
    }
}

impl<'m> Global<'m> {
    /// Whether `word` stands where linkage and visibility do.
    pub fn is(&self, word: &str) -> bool {
        let mut words = words(self.line).skip(1);
        let ends = |word: &&str| word.starts_with('@') || ["global", "constant", "alias"].contains(word);
        words.by_ref().take_while(|word| !ends(word)).any(|other| other == word)
    }

    pub fn is_declaration(&self) -> bool {
        self.line.starts_with("declare ") || self.is("external") || self.is("extern_weak")
    }

    pub fn section(&self) -> Option<&'m str> {
        Some(words(self.line).skip_while(|&word| word != "section").nth(1)?.trim_matches('"'))
    }

    /// The symbols in a variable's value.
    pub fn references(&self) -> impl Iterator<Item = &'m str> + use<'m> {
        symbols(self.line).skip(1)
    }
}

fn symbols(line: &str) -> impl Iterator<Item = &str> {
    words(line).filter(|word| word.starts_with('@'))
}

/// The words of a line, without punctuation. A quoted name or string is one word.
pub fn words(line: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let is_separator = move |character| {
        is_quoted ^= character == '"';
        !is_quoted && " ,()[]{}<>=".contains(character)
    };
    line.split(is_separator).filter(|word| !word.is_empty())
}
