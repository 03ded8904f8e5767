//! The control-flow graph of a function without legacy exceptions, throw edges included.

use std::cell::OnceCell;
use std::ops::Range;

use super::{Handlers, Nesting};
use crate::wasm::{Body, Id, IdVec, Label, Op, define_ids};

define_ids! {
    /// A basic block. They are numbered in code order.
    Block,
}

impl Block {
    pub const ENTRY: Self = Self(0);

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// A call, a signal check and a `loop` each end their block, so what holds at the end of a block
/// holds right after that operator.
pub struct FlowGraph {
    /// The position of each block's last operator. That of the last block is the function's `end`.
    pub last: IdVec<Block, u32>,
    edges: Vec<(Block, Block)>,
    predecessors: OnceCell<Neighbours>,
    successors: OnceCell<Neighbours>,
}

impl FlowGraph {
    pub fn new(body: &Body) -> Self {
        let mut last: IdVec<Block, u32> = IdVec::default();
        let mut edges = Vec::new();
        let mut branches: Vec<(Block, Label)> = Vec::new();
        let mut targets: IdVec<Label, Option<Block>> = IdVec::filled(None, body.labels.len());
        // For an `if` in its first arm: the block that tests.
        let mut nesting: Nesting<Option<Block>> = Nesting::new(body, None);
        let mut handlers = Handlers::new(body);

        for (position, op) in (0..).zip(body.ops()) {
            let block = last.next_id();
            let mut falls_through = !op.diverges();
            handlers.step(body, op);
            if let Some(closed) = nesting.step(op, |_| matches!(op, Op::If(_)).then_some(block)) {
                // A loop's label has its target already.
                targets[closed.label].get_or_insert(block.next());
                edges.extend(closed.data.map(|test| (test, block.next())));
            }
            match op {
                Op::If(_) | Op::End => {}
                Op::Loop(label) => targets[label] = Some(block.next()),
                Op::Else => {
                    let construct = nesting.innermost_mut();
                    branches.push((block, construct.label));
                    edges.extend(construct.data.take().map(|test| (test, block.next())));
                    falls_through = false;
                }
                Op::Br(_) | Op::BrIf(_) | Op::BrTable(_) => {
                    branches.extend(body.branch_targets(&op).iter().map(|&label| (block, label)));
                }
                Op::SignalCheck(place) => {
                    branches.extend(body.signal_catch(place).map(|catch| (block, catch.label)));
                }
                _ if op.can_throw() => {
                    branches.extend(handlers.current().iter().map(|catch| (block, catch.label)));
                }
                _ if falls_through => continue,
                _ => {}
            }
            if falls_through {
                edges.push((block, block.next()));
            }
            last.push(position);
        }
        last.push(body.instrs.len() as u32);
        edges.extend(branches.iter().filter_map(|&(from, label)| Some((from, targets[label]?))));
        Self { last, edges, predecessors: OnceCell::new(), successors: OnceCell::new() }
    }

    /// The positions of a block's operators.
    pub fn positions(&self, block: Block) -> Range<usize> {
        let start = if block == Block::ENTRY { 0 } else { self.last[Block(block.0 - 1)] + 1 };
        let is_last = block.next() == self.last.next_id();
        start as usize..self.last[block] as usize + usize::from(!is_last)
    }

    pub fn predecessors(&self) -> &Neighbours {
        let reversed = self.edges.iter().map(|&(from, to)| (to, from));
        self.predecessors.get_or_init(|| Neighbours::new(self.last.len(), reversed))
    }

    pub fn successors(&self) -> &Neighbours {
        self.successors.get_or_init(|| Neighbours::new(self.last.len(), self.edges.iter().copied()))
    }
}

/// For each block, the other ends of its edges in one direction.
pub struct Neighbours {
    /// Where each block's part of `blocks` begins.
    starts: Vec<u32>,
    blocks: Vec<Block>,
}

impl Neighbours {
    fn new(block_count: usize, edges: impl ExactSizeIterator<Item = (Block, Block)> + Clone) -> Self {
        let mut starts = vec![0; block_count + 1];
        for (block, _) in edges.clone() {
            starts[block.index()] += 1;
        }
        for block in 1..starts.len() {
            starts[block] += starts[block - 1];
        }
        let mut blocks = vec![Block::ENTRY; edges.len()];
        for (block, neighbour) in edges {
            starts[block.index()] -= 1;
            blocks[starts[block.index()] as usize] = neighbour;
        }
        Self { starts, blocks }
    }

    #[inline]
    pub fn of(&self, block: Block) -> &[Block] {
        &self.blocks[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }
}
