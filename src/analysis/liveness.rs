//! Which locals hold a value that may still be read.
//!
//! Locals are solved 64 at a time, each group spreading backwards from its own reads. The work
//! follows the extent of the live ranges rather than blocks times locals, which matters at `-O0`,
//! where a function has thousands of locals that each live for a few operators.

use super::LocalSet;
use super::dataflow::{Direction, Problem, Worklist};
use super::flow::{Block, FlowGraph};
use crate::wasm::{Body, IdVec, Local, Op};

pub struct Liveness {
    /// The sets asked for, with their positions, in code order.
    sets: Vec<(u32, LocalSet)>,
    /// Locals that are in no set, and count as live everywhere.
    pub widespread: LocalSet,
    /// Those of the others that may be read before they are written.
    pub on_entry: LocalSet,
}

/// Both are far above what the largest interpreter loops need.
const MAX_EXACT: Cost = Cost { members: 1 << 18, visits: 1 << 22 };
/// Beyond that, what a group may cost for each block that uses it.
const MAX_PER_ACCESS: Cost = Cost { members: 4, visits: 16 };
const UNLIMITED: Cost = Cost { members: usize::MAX, visits: usize::MAX };

#[derive(Clone, Copy)]
struct Cost {
    /// How many times a local is in a set.
    members: usize,
    /// How many times a block is looked at.
    visits: usize,
}

/// What one block does to one group of locals.
#[derive(Clone, Copy)]
struct Access {
    block: Block,
    read_first: u64,
    written: u64,
}

#[derive(Clone, Copy, Default)]
struct BlockState {
    written: u64,
    live_in: u64,
    live_out: u64,
}

impl Liveness {
    /// Solves for the calls, signal checks and `loop`s that `wanted` picks.
    pub fn new(body: &Body, wanted: impl Fn(Op) -> bool) -> Self {
        let (mut solver, groups) = Solver::new(body, wanted);
        solver.solve_exactly(&groups, UNLIMITED);
        solver.liveness
    }

    /// The same, but the time and the sets stay in proportion to the function. If exact sets would
    /// not, long-lived locals move to [`Self::widespread`].
    pub fn bounded(body: &Body, wanted: impl Fn(Op) -> bool) -> Self {
        let (mut solver, groups) = Solver::new(body, wanted);
        if solver.solve_exactly(&groups, MAX_EXACT) {
            return solver.liveness;
        }
        solver.liveness.sets.iter_mut().for_each(|set| set.1 = LocalSet::default());
        solver.liveness.on_entry = LocalSet::default();
        for ((group, accesses), types) in (0..).zip(&groups).zip(body.locals.chunks(64)) {
            let Cost { members, visits } = MAX_PER_ACCESS;
            let mut budget = Cost { members: members * accesses.len(), visits: visits * accesses.len() };
            if !solver.solve_group(group, accesses, u64::MAX, &mut budget) {
                // A dead reference may be one that cannot be saved, so those stay exact.
                let references = (0..).zip(types).filter(|local| local.1.is_reference_type());
                let references = references.fold(0, |mask, (bit, _)| mask | 1 << bit);
                solver.solve_group(group, accesses, references, &mut { UNLIMITED });
                let across_blocks = accesses.iter().fold(0, |all, access| all | access.read_first);
                solver.liveness.widespread.append_group(group, across_blocks & !references);
            }
        }
        solver.liveness
    }

    /// Takes the locals that are live right after the operator at `position`, on any way out.
    pub fn take_after(&mut self, position: usize) -> LocalSet {
        let found = self.sets.binary_search_by_key(&(position as u32), |entry| entry.0);
        std::mem::take(&mut self.sets[found.expect("the operator was asked for")].1)
    }
}

struct Solver {
    liveness: Liveness,
    graph: FlowGraph,
    set_of_block: IdVec<Block, Option<u32>>,
    /// These two are room that one group after another uses.
    group: Group,
    worklist: Worklist,
}

/// The liveness of 64 locals.
struct Group {
    states: IdVec<Block, BlockState>,
    /// The blocks at whose end any of them is live.
    reached: Vec<Block>,
}

impl Problem for Group {
    #[inline]
    fn flow(&mut self, block: Block, predecessor: Block) -> bool {
        let live = self.states[block].live_in;
        let state = &mut self.states[predecessor];
        if state.live_out == 0 {
            self.reached.push(predecessor);
        }
        state.live_out |= live;
        let new = live & !state.written & !state.live_in;
        state.live_in |= new;
        new != 0
    }
}

impl Solver {
    /// Also returns the accesses to each group.
    fn new(body: &Body, wanted: impl Fn(Op) -> bool) -> (Self, Vec<Vec<Access>>) {
        let graph = FlowGraph::new(body);
        let mut sets = Vec::new();
        let mut set_of_block = IdVec::filled(None, graph.last.len());
        for (block, &position) in graph.last.entries() {
            if body.instrs.get(position as usize).is_some_and(|instr| wanted(instr.op)) {
                set_of_block[block] = Some(sets.len() as u32);
                sets.push((position, LocalSet::default()));
            }
        }
        let liveness = Liveness { sets, widespread: LocalSet::default(), on_entry: LocalSet::default() };
        let groups = accesses_by_group(body, &graph);
        let group =
            Group { states: IdVec::filled(BlockState::default(), graph.last.len()), reached: Vec::new() };
        let worklist = Worklist::new(Direction::Backward);
        (Self { liveness, graph, set_of_block, group, worklist }, groups)
    }

    /// Returns whether the budget was enough.
    fn solve_exactly(&mut self, groups: &[Vec<Access>], mut budget: Cost) -> bool {
        (0..).zip(groups).all(|(group, accesses)| self.solve_group(group, accesses, u64::MAX, &mut budget))
    }

    /// Adds the `locals` of one group to the sets, unless that would cost more than the budget.
    fn solve_group(&mut self, group: u32, accesses: &[Access], locals: u64, budget: &mut Cost) -> bool {
        let has_converged = self.spread(accesses, locals, &mut budget.visits);
        let Self { liveness, set_of_block, group: Group { states, reached }, .. } = self;
        let found = || {
            let in_set = |&block: &Block| Some((set_of_block[block]?, states[block].live_out));
            reached.iter().filter_map(in_set)
        };
        let members: usize = found().map(|(_, live)| live.count_ones() as usize).sum();
        let fits = has_converged && members <= budget.members;
        if fits {
            budget.members -= members;
            liveness.on_entry.append_group(group, states[Block::ENTRY].live_in);
            found().for_each(|(set, live)| liveness.sets[set as usize].1.append_group(group, live));
        }
        let touched = reached.drain(..).chain(accesses.iter().map(|access| access.block));
        touched.for_each(|block| states[block] = BlockState::default());
        fits
    }

    /// Finds the blocks at whose end some of `locals` are live. Returns whether the visits sufficed.
    fn spread(&mut self, accesses: &[Access], locals: u64, visits: &mut usize) -> bool {
        for &Access { block, read_first, written } in accesses {
            let live_in = read_first & locals;
            self.group.states[block] = BlockState { written, live_in, live_out: 0 };
            if live_in != 0 {
                self.worklist.add(block);
            }
        }
        self.worklist.solve_within(&self.graph, &mut self.group, visits)
    }
}

fn accesses_by_group(body: &Body, graph: &FlowGraph) -> Vec<Vec<Access>> {
    let mut groups: Vec<Vec<Access>> = vec![Vec::new(); body.locals.len().div_ceil(64)];
    let mut block = Block::ENTRY;
    for (position, op) in (0..).zip(body.ops()) {
        if position > graph.last[block] {
            block = block.next();
        }
        let Some(Local(local)) = op.local() else { continue };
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
