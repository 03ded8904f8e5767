//! The `try_table` clauses in force at each point of a walk through a function.

use std::rc::Rc;

use super::Nesting;
use crate::wasm::{Body, Catch, Op};

/// For each open construct, the one list of clauses that does what all enclosing tables do.
/// Shadowed clauses are left out, so a list is never longer than the number of tags plus one.
pub struct Handlers(Nesting<Option<Rc<[Catch]>>>);

impl Handlers {
    pub fn new(body: &Body) -> Self {
        Self(Nesting::new(body, None))
    }

    /// Moves past `op`.
    #[inline]
    pub fn step(&mut self, body: &Body, op: Op) {
        self.0.step(op, |outer| match op {
            Op::TryTable(_, list) => {
                Some(merge(&body.catch_lists[list], outer.as_deref().unwrap_or_default()))
            }
            _ => outer.clone(),
        });
    }

    pub fn current(&self) -> &[Catch] {
        self.at(self.depth())
    }

    /// The number of open constructs.
    pub fn depth(&self) -> usize {
        self.0.depth()
    }

    /// The clauses in force directly inside the open construct at `depth`.
    pub fn at(&self, depth: usize) -> &[Catch] {
        self.0.constructs()[depth].data.as_deref().unwrap_or_default()
    }
}

fn merge(inner: &[Catch], outer: &[Catch]) -> Rc<[Catch]> {
    let mut merged: Vec<Catch> = Vec::new();
    for catch in inner.iter().chain(outer) {
        if merged.iter().all(|earlier| earlier.tag.is_some() && earlier.tag != catch.tag) {
            merged.push(*catch);
        }
    }
    merged.into()
}
