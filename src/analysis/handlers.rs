//! The `try_table` clauses in force at each point of a walk through a function.

use std::rc::Rc;

use crate::wasm::{Body, Catch, Op};

/// For each open construct, the one list of clauses that does what all enclosing tables do.
/// Shadowed clauses are left out, so a list is never longer than the number of tags plus one.
pub struct Handlers {
    open: Vec<Option<Rc<[Catch]>>>,
}

impl Default for Handlers {
    fn default() -> Self {
        Self { open: vec![None] }
    }
}

impl Handlers {
    /// Moves past `op`.
    #[inline]
    pub fn step(&mut self, body: &Body, op: Op) {
        match op {
            Op::TryTable(_, list) => self.enter(&body.catch_lists[list as usize]),
            _ if op.opens().is_some() => self.open.push(self.open[self.open.len() - 1].clone()),
            _ if op.closes() => _ = self.open.pop(),
            _ => {}
        }
    }

    fn enter(&mut self, own: &[Catch]) {
        let mut merged: Vec<Catch> = Vec::new();
        for catch in own.iter().chain(self.current()) {
            if merged.iter().all(|earlier| earlier.tag.is_some() && earlier.tag != catch.tag) {
                merged.push(*catch);
            }
        }
        self.open.push(Some(merged.into()));
    }

    pub fn current(&self) -> &[Catch] {
        self.at(self.depth())
    }

    /// The number of open constructs.
    pub fn depth(&self) -> usize {
        self.open.len() - 1
    }

    /// The clauses in force directly inside the open construct at `depth`.
    pub fn at(&self, depth: usize) -> &[Catch] {
        self.open[depth].as_deref().unwrap_or_default()
    }
}
