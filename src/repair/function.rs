//! A function of LLVM IR, split into blocks and instructions.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

use super::instruction::{Instruction, words};

/// A block's place in its function.
pub type BlockIndex = usize;

pub const ENTRY: BlockIndex = 0;

pub struct Function<'a> {
    /// The line with `define`.
    pub header: &'a str,
    pub blocks: Vec<Block<'a>>,
    labels: FxHashMap<&'a str, BlockIndex>,
}

pub struct Block<'a> {
    /// The entry block may have none.
    pub label: Option<&'a str>,
    pub instructions: Vec<Instruction<'a>>,
}

impl<'a> Function<'a> {
    /// `text` runs from `define` to the last instruction.
    pub fn parse(text: &'a str) -> Result<Self> {
        let (header, body) = text.split_once('\n').context("it has no body")?;
        let mut blocks = Vec::new();
        for statement in statements(body) {
            let is_label = !statement.starts_with(' ');
            if is_label || blocks.is_empty() {
                let label = if is_label { words(statement).next() } else { None };
                let label = label.map(|label| label.trim_end_matches(':'));
                blocks.push(Block { label, instructions: Vec::new() });
            }
            if !is_label && let Some(block) = blocks.last_mut() {
                block.instructions.push(Instruction::parse(statement));
            }
        }
        let is_whole = !blocks.is_empty() && blocks.iter().all(|block| !block.instructions.is_empty());
        ensure!(is_whole, "it has an empty block");
        let labels = blocks.iter().enumerate().filter_map(|(index, block)| Some((block.label?, index)));
        Ok(Self { header, labels: labels.collect(), blocks })
    }

    /// The block that has `label`. The only label that LLVM leaves unwritten is that of the entry.
    pub fn block_at(&self, label: &str) -> BlockIndex {
        self.labels.get(label).copied().unwrap_or(ENTRY)
    }

    pub fn successors(&self, block: &Block) -> Vec<BlockIndex> {
        block.terminator().labels().map(|label| self.block_at(label)).collect()
    }

    /// The blocks that control can get to from any of `pending`, those included.
    pub fn reachable_from(&self, mut pending: Vec<BlockIndex>) -> BTreeSet<BlockIndex> {
        let mut reached = BTreeSet::new();
        while let Some(block) = pending.pop() {
            if reached.insert(block) {
                pending.extend(self.successors(&self.blocks[block]));
            }
        }
        reached
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction<'a>> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    pub fn calls_setjmp(&self) -> bool {
        self.instructions().any(|instruction| instruction.calls("@setjmp") || instruction.calls("@_setjmp"))
    }
}

impl<'a> Block<'a> {
    pub fn terminator(&self) -> &Instruction<'a> {
        self.instructions.last().expect("parsing refuses empty blocks")
    }

    pub fn has_phis(&self) -> bool {
        self.instructions[0].opcode == "phi"
    }

    /// The instruction that makes this block part of exception handling, if there is one.
    pub fn pad(&self) -> Option<&Instruction<'a>> {
        let first = self.instructions.iter().find(|instruction| instruction.opcode != "phi")?;
        matches!(first.opcode, "catchswitch" | "catchpad" | "cleanuppad" | "landingpad").then_some(first)
    }
}

/// The labels and instructions of a body. Debug records count as instructions.
fn statements(body: &str) -> Vec<&str> {
    let mut ranges: Vec<std::ops::Range<usize>> = Vec::new();
    let mut start = 0;
    for line in body.split('\n') {
        let end = start + line.len();
        let content = line.trim_start();
        // The later lines of `invoke`, `switch` and `landingpad`.
        let continues = line.starts_with("   ") && !content.starts_with('#') || content.starts_with(']');
        match ranges.last_mut() {
            Some(range) if continues => range.end = end,
            _ if content.is_empty() || content.starts_with(';') => {}
            _ => ranges.push(start..end),
        }
        start = end + 1;
    }
    ranges.into_iter().map(|range| &body[range]).collect()
}

/// The function that a line with `define` or `declare` is about, with its `@`.
pub fn symbol(header: &str) -> Option<&str> {
    words(header).find(|word| word.starts_with('@'))
}
