//! Which locals hold a value that may still be read.
//!
//! Locals are solved 64 at a time, each group spreading backwards from its own reads. The work
//! follows the extent of the live ranges rather than blocks times locals, which matters at `-O0`,
//! where a function has thousands of locals that each live for a few operators.

use std::collections::BinaryHeap;

use super::LocalSet;
use super::flow::FlowGraph;
use crate::wasm::{Body, Op};

pub struct Liveness {
    /// The sets asked for, with their positions, in code order.
    sets: Vec<(u32, LocalSet)>,
    /// Locals that are in no set, and count as live everywhere.
    pub widespread: LocalSet,
}

/// Far above what the largest interpreter loops need.
const MAX_EXACT_MEMBERS: usize = 1 << 18;
const MEMBERS_PER_ACCESS: usize = 4;

struct GroupSize {
    /// How many times its locals would be in a set.
    members: usize,
    accesses: usize,
}

/// What one block does to one group of locals.
#[derive(Clone, Copy)]
struct Access {
    block: u32,
    read_first: u64,
    written: u64,
}

#[derive(Clone, Copy, Default)]
struct BlockState {
    written: u64,
    live_in: u64,
    live_out: u64,
    queued: bool,
}

impl Liveness {
    /// Solves for the calls, signal checks and `loop`s that `wanted` picks.
    pub fn new(body: &Body, wanted: impl Fn(Op) -> bool) -> Self {
        Self::solve(body, wanted, |_| true)
    }

    /// The same, but the sets together stay in proportion to the function. If exact ones would not,
    /// long-lived locals move to [`Self::widespread`].
    pub fn bounded(body: &Body, wanted: impl Fn(Op) -> bool) -> Self {
        let mut members = 0;
        let exact = Self::solve(body, &wanted, |group| {
            members += group.members;
            members <= MAX_EXACT_MEMBERS
        });
        if members <= MAX_EXACT_MEMBERS {
            return exact;
        }
        Self::solve(body, wanted, |group| group.members <= MEMBERS_PER_ACCESS * group.accesses)
    }

    fn solve(
        body: &Body,
        wanted: impl Fn(Op) -> bool,
        mut stays_exact: impl FnMut(GroupSize) -> bool,
    ) -> Self {
        let graph = FlowGraph::new(body);
        let mut sets = Vec::new();
        let mut set_of_block = vec![None; graph.last.len()];
        for (block, &position) in graph.last.iter().enumerate() {
            if body.instrs.get(position as usize).is_some_and(|instr| wanted(instr.op)) {
                set_of_block[block] = Some(sets.len() as u32);
                sets.push((position, LocalSet::default()));
            }
        }

        let mut solver =
            Solver { states: vec![BlockState::default(); graph.last.len()], ..Solver::default() };
        let mut widespread = LocalSet::default();
        let mut found: Vec<(u32, u64)> = Vec::new();
        for ((group, accesses), types) in
            (0..).zip(accesses_by_group(body, &graph)).zip(body.locals.chunks(64))
        {
            solver.spread(&graph, &accesses, |block, live| {
                found.extend(set_of_block[block as usize].map(|set| (set, live)));
            });
            let members = found.iter().map(|(_, live)| live.count_ones() as usize).sum();
            let mut inexact = 0;
            if !stays_exact(GroupSize { members, accesses: accesses.len() }) {
                // A dead reference may be one that cannot be saved.
                let numbers = (0..).zip(types).filter(|local| !local.1.is_reference_type());
                inexact = numbers.fold(0, |mask, (bit, _)| mask | 1 << bit);
                widespread.append_group(group, found.iter().fold(0, |all, (_, live)| all | live) & inexact);
            }
            for (set, live) in found.drain(..) {
                sets[set as usize].1.append_group(group, live & !inexact);
            }
        }
        Self { sets, widespread }
    }

    /// Takes the locals that are live right after the operator at `position`, on any way out.
    pub fn take_after(&mut self, position: usize) -> LocalSet {
        let found = self.sets.binary_search_by_key(&(position as u32), |entry| entry.0);
        std::mem::take(&mut self.sets[found.expect("the operator was asked for")].1)
    }
}

/// Room that one group after another uses.
#[derive(Default)]
struct Solver {
    states: Vec<BlockState>,
    reached: Vec<u32>,
    /// Latest block first: most edges go forwards, so most blocks are visited once.
    queue: BinaryHeap<u32>,
}

impl Solver {
    /// Reports each block at whose end some locals of the group are live.
    fn spread(&mut self, graph: &FlowGraph, accesses: &[Access], mut report: impl FnMut(u32, u64)) {
        let Self { states, reached, queue } = self;
        for access in accesses {
            let queued = access.read_first != 0;
            states[access.block as usize] =
                BlockState { written: access.written, live_in: access.read_first, live_out: 0, queued };
            queue.extend(queued.then_some(access.block));
        }
        while let Some(block) = queue.pop() {
            states[block as usize].queued = false;
            let live = states[block as usize].live_in;
            for &predecessor in graph.predecessors(block) {
                let state = &mut states[predecessor as usize];
                if state.live_out == 0 {
                    reached.push(predecessor);
                }
                state.live_out |= live;
                let new = live & !state.written & !state.live_in;
                state.live_in |= new;
                if new != 0 && !std::mem::replace(&mut state.queued, true) {
                    queue.push(predecessor);
                }
            }
        }
        for block in reached.drain(..) {
            report(block, std::mem::take(&mut states[block as usize]).live_out);
        }
        accesses.iter().for_each(|access| states[access.block as usize] = BlockState::default());
    }
}

fn accesses_by_group(body: &Body, graph: &FlowGraph) -> Vec<Vec<Access>> {
    let mut groups: Vec<Vec<Access>> = vec![Vec::new(); body.locals.len().div_ceil(64)];
    let mut block = 0;
    for (position, op) in (0..).zip(body.ops()) {
        if position > graph.last[block as usize] {
            block += 1;
        }
        let (Op::LocalGet(local) | Op::LocalSet(local) | Op::LocalTee(local)) = op else { continue };
        let accesses = &mut groups[local as usize / 64];
        if accesses.last().is_none_or(|access| access.block != block) {
            accesses.push(Access { block, read_first: 0, written: 0 });
        }
        let access = accesses.last_mut().expect("one was just added");
        let bit = 1 << (local % 64);
        match op {
            Op::LocalGet(_) => access.read_first |= bit & !access.written,
            _ => access.written |= bit,
        }
    }
    groups
}
