//! One instruction of LLVM IR, as text. Only what bears on control flow is understood.

/// The words of a piece of IR, without punctuation. A quoted name or string is one word.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let is_separator = move |character: char| {
        // Within quotes, LLVM prints a quote as `\22`.
        is_quoted ^= character == '"';
        !is_quoted && (character.is_ascii_whitespace() || ",()[]{}".contains(character))
    };
    text.split(is_separator).filter(|word| !word.is_empty())
}

pub fn without_metadata(text: &str) -> &str {
    text.split_once(", !").map_or(text, |(before, _)| before)
}

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    /// One or more lines, without the last line's end.
    pub text: &'a str,
    /// The value that it defines, such as `%7`.
    pub result: Option<&'a str>,
    pub opcode: &'a str,
}

/// A phi, split so that its incoming edges can be changed.
pub struct Phi<'a> {
    /// Up to and including the type.
    pub head: &'a str,
    /// Each value, with the label of the block that it comes from.
    pub incoming: Vec<(&'a str, &'a str)>,
}

impl<'a> Instruction<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut words = words(text).peekable();
        let result = words.next_if(|word| word.starts_with('%'));
        let opcode = words.find(|word| !["=", "tail", "musttail", "notail"].contains(word));
        Self { text, result, opcode: opcode.unwrap_or_default() }
    }

    /// The words that follow each `keyword`.
    fn words_after(&self, keyword: &'static str) -> impl Iterator<Item = &'a str> + use<'a> {
        let pairs = words(self.text).zip(words(self.text).skip(1));
        pairs.filter(move |&(word, _)| word == keyword).map(|(_, next)| next)
    }

    pub fn word_after(&self, keyword: &'static str) -> Option<&'a str> {
        self.words_after(keyword).next()
    }

    /// The labels of the blocks that a terminator can go to, without their `%`.
    pub fn labels(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.words_after("label").map(|label| label.trim_start_matches('%'))
    }

    /// Where an exception goes from a terminator, if it stays in the function.
    pub fn unwind_label(&self) -> Option<&'a str> {
        if self.words_after("unwind").last() == Some("label") { self.labels().last() } else { None }
    }

    /// Whether this is a direct call of `symbol`, which begins with `@`.
    pub fn calls(&self, symbol: &str) -> bool {
        matches!(self.opcode, "call" | "invoke")
            && self.text.match_indices(symbol).any(|(at, _)| self.text[at + symbol.len()..].starts_with('('))
    }

    /// The pad that a call names in its `funclet` bundle.
    pub fn funclet(&self) -> Option<&'a str> {
        words(self.text).skip_while(|&word| word != "\"funclet\"").nth(2)
    }

    /// Its place in the source, in the form that ends an instruction, or nothing.
    pub fn location(&self) -> String {
        self.word_after("!dbg").map(|node| format!(", !dbg {node}")).unwrap_or_default()
    }

    /// What stands between each outermost pair of square brackets, with the offset of the first.
    pub fn bracketed(&self) -> Vec<(usize, &'a str)> {
        let mut groups = Vec::new();
        let mut open = Vec::new();
        let mut is_quoted = false;
        for (at, byte) in self.text.bytes().enumerate() {
            match byte {
                b'"' => is_quoted = !is_quoted,
                b'[' if !is_quoted => open.push(at),
                b']' if !is_quoted => {
                    if let Some(start) = open.pop()
                        && open.is_empty()
                    {
                        groups.push((start, &self.text[start + 1..at]));
                    }
                }
                _ => {}
            }
        }
        groups
    }

    pub fn as_phi(&self) -> Option<Phi<'a>> {
        // An array type has brackets too, but no space after the first.
        let mut edges = self.bracketed();
        edges.retain(|(_, edge)| edge.starts_with(' '));
        let head = &self.text[..edges.first().map_or(self.text.len(), |&(start, _)| start)];
        let incoming = edges.into_iter().map(|(_, edge)| {
            let label = words(edge).last()?;
            let value = edge.trim().strip_suffix(label)?.strip_suffix(", ")?;
            Some((value, label.strip_prefix('%')?))
        });
        Some(Phi { head, incoming: incoming.collect::<Option<_>>()? })
    }
}
