//! The shapes of exception handling that LLVM's back end gets wrong.
//!
//! Each test takes in more than the fault itself, because the back end changes the IR a little more
//! before it reaches the faulty pass. A needless repair costs a few bytes for each call.
//!
//! [`bitcode`](super::bitcode) must be in doubt about every function that has one of these.

use super::function::{Block, BlockIndex, ENTRY, Function};
use super::{LANDING_PAD_PERSONALITIES, arrays};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Hazard {
    /// A phi at a `catchswitch`. WinEHPrepare moves these to memory, and puts poison in place of one
    /// that feeds the phi of another pad.
    Phis,
    /// A cycle that is entered at a pad, or at several blocks. The back end gives such a cycle one
    /// entry by redirecting branches, which an exception's edge is not (llvm-project issues 63183
    /// and 208409).
    Cycles,
    /// Handlers beside `setjmp`. Its lowering adds a `catchswitch`, phis and cycles of its own.
    Setjmp,
    /// Landing pads, which the back end cannot lower at all. C with `-fexceptions` has them, and so
    /// has C++ from the standards with coroutines. Their personality routine alone stops the lowering
    /// of `setjmp`.
    LandingPads,
    /// WebAssembly's own kind of pad in a coroutine. Splitting the coroutine then gives invalid IR, in
    /// the middle of optimisation. No later repair is sound, so the driver asks for landing pads.
    Coroutines,
    /// A phi after an `invoke`. Its copy lands between the call and the end of the block, and
    /// RegStackify moves the copied value's definition there too, although the handler reads it.
    /// The back end itself makes this shape, so [options](super::back_end_options) prevent it.
    Copies,
    /// A variable-length array that is made again after a catch. A throw does not free it.
    Arrays,
}

impl Hazard {
    /// Those that flattening repairs.
    pub const IN_IR: [Self; 4] = [Self::LandingPads, Self::Phis, Self::Setjmp, Self::Cycles];

    pub fn is_in(self, function: &Function) -> bool {
        let mut pads = function.blocks.iter().filter_map(|block| Some((block, block.pad()?))).peekable();
        let has_pads = pads.peek().is_some();
        match self {
            Self::Phis => pads.any(|(block, pad)| pad.opcode == "catchswitch" && block.has_phis()),
            Self::Cycles => has_pads && may_have_tangled_cycle(function),
            Self::Setjmp => has_pads && function.calls_setjmp(),
            Self::LandingPads => LANDING_PAD_PERSONALITIES.iter().any(|name| function.header.contains(name)),
            Self::Arrays => arrays::repeated_allocations(function).any(arrays::is_array),
            Self::Coroutines | Self::Copies => false,
        }
    }
}

fn may_have_tangled_cycle(function: &Function) -> bool {
    let flow = |block: &Block| Flow { is_pad: block.pad().is_some(), successors: function.successors(block) };
    // The back end sends all computed gotos through one block, which makes new cycles.
    function.blocks.iter().any(|block| block.terminator().opcode == "indirectbr")
        || !has_only_plain_loops(&function.blocks.iter().map(flow).collect::<Vec<_>>())
}

/// What a block means for control flow.
pub struct Flow {
    pub is_pad: bool,
    pub successors: Vec<BlockIndex>,
}

/// Whether every cycle has a single entry, which is no pad.
pub fn has_only_plain_loops(blocks: &[Flow]) -> bool {
    let edges = Edges::of(blocks);
    edges
        .latches
        .iter()
        .enumerate()
        .all(|(head, latches)| latches.is_empty() || !blocks[head].is_pad && edges.dominates(head, latches))
}

/// The edges among the reachable blocks, listed by their target.
struct Edges {
    predecessors: Vec<Vec<BlockIndex>>,
    /// The predecessors whose edge closes a cycle, in a depth-first search.
    latches: Vec<Vec<BlockIndex>>,
}

impl Edges {
    fn of(blocks: &[Flow]) -> Self {
        let count = blocks.len();
        let mut edges = Self { predecessors: vec![Vec::new(); count], latches: vec![Vec::new(); count] };
        let mut is_on_path = vec![false; count];
        let mut path = vec![(ENTRY, blocks[ENTRY].successors.iter())];
        while let Some((block, successors)) = path.last_mut() {
            is_on_path[*block] = true;
            let Some(&next) = successors.next_back() else {
                is_on_path[*block] = false;
                path.pop();
                continue;
            };
            let is_new = edges.predecessors[next].is_empty();
            edges.predecessors[next].push(*block);
            if is_on_path[next] {
                edges.latches[next].push(*block);
            } else if is_new {
                path.push((next, blocks[next].successors.iter()));
            }
        }
        edges
    }

    /// Whether every path from the entry to one of `blocks` goes through `head`.
    fn dominates(&self, head: BlockIndex, blocks: &[BlockIndex]) -> bool {
        let mut seen = rustc_hash::FxHashSet::from_iter([head]);
        let mut pending = blocks.to_vec();
        while let Some(block) = pending.pop() {
            if seen.insert(block) {
                pending.extend(&self.predecessors[block]);
            }
        }
        !seen.contains(&ENTRY)
    }
}
