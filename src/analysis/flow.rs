//! The control-flow graph of a function without legacy exceptions, throw edges included.

use super::Handlers;
use crate::wasm::{Body, Label, Op};

/// Basic blocks, numbered in code order. A call, a signal check and a `loop` each end theirs,
/// so what holds at the end of a block holds right after that operator.
pub struct FlowGraph {
    /// The position of each block's last operator.
    pub last: Vec<u32>,
    predecessor_starts: Vec<u32>,
    predecessors: Vec<u32>,
}

impl FlowGraph {
    pub fn new(body: &Body) -> Self {
        let mut last = Vec::new();
        let mut edges: Vec<(u32, u32)> = Vec::new();
        let mut branches: Vec<(u32, Label)> = Vec::new();
        let mut targets: Vec<Option<u32>> = vec![None; body.labels.len()];
        // The label of each open construct, and for an `if` the block that tests.
        let mut open: Vec<(Option<Label>, Option<u32>)> = Vec::new();
        let mut handlers = Handlers::default();

        for (position, instr) in body.instrs.iter().enumerate() {
            let op = instr.op;
            let block = last.len() as u32;
            let mut falls_through = !op.diverges();
            handlers.step(body, op);
            match op {
                Op::Block(label) | Op::TryTable(label, _) => {
                    open.push((Some(label), None));
                    continue;
                }
                Op::Loop(label) => {
                    open.push((None, None));
                    targets[label] = Some(block + 1);
                }
                Op::If(label) => open.push((Some(label), Some(block))),
                Op::Else => {
                    let (label, test) = open.last_mut().expect("an `else` is inside its `if`");
                    branches.extend(label.map(|label| (block, label)));
                    edges.extend(test.take().map(|test| (test, block + 1)));
                    falls_through = false;
                }
                Op::End => {
                    let (label, test) = open.pop().expect("an `end` closes a construct");
                    label.inspect(|&label| targets[label] = Some(block + 1));
                    edges.extend(test.map(|test| (test, block + 1)));
                }
                Op::Br(_) | Op::BrIf(_) | Op::BrTable(_) => {
                    branches.extend(body.branch_targets(&op).iter().map(|&label| (block, label)));
                }
                Op::SignalCheck => {
                    branches.extend(body.signal_catch(position).map(|catch| (block, catch.label)));
                }
                _ if op.can_throw() => {
                    branches.extend(handlers.current().iter().map(|catch| (block, catch.label)));
                }
                _ if falls_through => continue,
                _ => {}
            }
            if falls_through {
                edges.push((block, block + 1));
            }
            last.push(position as u32);
        }
        last.push(body.instrs.len() as u32);
        edges.extend(branches.iter().filter_map(|&(from, label)| Some((from, targets[label]?))));
        Self::from_edges(last, &edges)
    }

    fn from_edges(last: Vec<u32>, edges: &[(u32, u32)]) -> Self {
        let mut starts = vec![0; last.len() + 1];
        edges.iter().for_each(|&(_, to)| starts[to as usize] += 1);
        for block in 1..starts.len() {
            starts[block] += starts[block - 1];
        }
        let mut predecessors = vec![0; edges.len()];
        for &(from, to) in edges {
            starts[to as usize] -= 1;
            predecessors[starts[to as usize] as usize] = from;
        }
        Self { last, predecessor_starts: starts, predecessors }
    }

    pub fn predecessors(&self, block: u32) -> &[u32] {
        let starts = &self.predecessor_starts[block as usize..];
        &self.predecessors[starts[0] as usize..starts[1] as usize]
    }
}
