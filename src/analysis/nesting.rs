//! The constructs that are open at each point of a walk through a function.

use crate::wasm::{Body, Label, Op};

/// An open block, loop, `if` or `try`, with whatever the walk keeps for it.
pub struct Construct<T> {
    /// The operator that opened it.
    pub start: Op,
    pub label: Label,
    pub data: T,
}

/// The function's body counts as a block, which is never closed.
pub struct Nesting<T> {
    open: Vec<Construct<T>>,
}

impl<T> Nesting<T> {
    pub fn new(body: &Body, data: T) -> Self {
        Self { open: vec![Construct { start: Op::Block(body.exit), label: body.exit, data }] }
    }

    /// Moves past `op`, and returns the construct that it closes. If it opens one, `data` makes
    /// that one's data from the data of the construct around it.
    #[inline(always)]
    pub fn step(&mut self, op: Op, data: impl FnOnce(&T) -> T) -> Option<Construct<T>> {
        if let Some(label) = op.opens() {
            let data = data(&self.innermost().data);
            self.open.push(Construct { start: op, label, data });
        } else if op.closes() {
            return Some(self.close());
        }
        None
    }

    /// Moves past an `end`.
    #[inline]
    pub fn close(&mut self) -> Construct<T> {
        self.open.pop().expect("an `end` closes a construct")
    }

    #[inline]
    pub fn innermost(&self) -> &Construct<T> {
        self.open.last().expect("the function's body stays open")
    }

    #[inline]
    pub fn innermost_mut(&mut self) -> &mut Construct<T> {
        self.open.last_mut().expect("the function's body stays open")
    }

    /// The number of open constructs inside the function's body.
    pub fn depth(&self) -> usize {
        self.open.len() - 1
    }

    /// By depth, so the function's body is first.
    pub fn constructs(&self) -> &[Construct<T>] {
        &self.open
    }
}
