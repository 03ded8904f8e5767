//! Spreads facts along a function's control flow until nothing changes.
//!
//! Only the blocks that a fact reaches are visited, so a problem about a few locals stays cheap in
//! a large function.

use std::collections::BinaryHeap;

use super::flow::{Block, FlowGraph};
use crate::wasm::IdSet;

#[derive(Clone, Copy)]
pub enum Direction {
    Forward,
    Backward,
}

/// The facts of one analysis. They may only grow, which is what makes the solver end.
pub trait Problem {
    /// Works out what leaves a block. The calls of [`Self::flow`] from that block follow.
    fn visit(&mut self, _block: Block) {}

    /// Passes what leaves `from` on to its neighbour. Returns whether that must be visited again.
    fn flow(&mut self, from: Block, to: Block) -> bool;
}

/// The blocks that wait for a visit.
pub struct Worklist {
    direction: Direction,
    /// Their ranks. Most edges follow code order, so in that order most blocks are visited once.
    queue: BinaryHeap<u32>,
    queued: IdSet<Block>,
}

impl Worklist {
    pub fn new(direction: Direction) -> Self {
        Self { direction, queue: BinaryHeap::new(), queued: IdSet::default() }
    }

    /// Turns a block's number into its rank, or back.
    fn rank(&self, number: u32) -> u32 {
        match self.direction {
            Direction::Forward => !number,
            Direction::Backward => number,
        }
    }

    #[inline]
    pub fn add(&mut self, block: Block) {
        if self.queued.insert(block) {
            self.queue.push(self.rank(block.0));
        }
    }

    #[inline]
    fn take(&mut self) -> Option<Block> {
        let rank = self.queue.pop()?;
        let block = Block(self.rank(rank));
        self.queued.remove(block);
        Some(block)
    }

    pub fn solve(&mut self, graph: &FlowGraph, problem: &mut impl Problem) {
        self.solve_within(graph, problem, &mut { usize::MAX });
    }

    /// Counts `visits` down, and returns whether they sufficed. The list ends up empty either way.
    pub fn solve_within(
        &mut self,
        graph: &FlowGraph,
        problem: &mut impl Problem,
        visits: &mut usize,
    ) -> bool {
        let neighbours = match self.direction {
            Direction::Forward => graph.successors(),
            Direction::Backward => graph.predecessors(),
        };
        while let Some(block) = self.take() {
            if *visits == 0 {
                while self.take().is_some() {}
                return false;
            }
            *visits -= 1;
            problem.visit(block);
            for &neighbour in neighbours.of(block) {
                if problem.flow(block, neighbour) {
                    self.add(neighbour);
                }
            }
        }
        true
    }
}
