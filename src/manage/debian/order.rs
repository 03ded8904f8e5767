//! Which sources of a run must be built before which.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Condvar, Mutex, PoisonError};

use super::control::{self, Paragraph};

/// The packages that the relations can bring in, each with the number that came with it.
pub fn reachable<'p>(
    relations: &[String],
    packages: impl Iterator<Item = (usize, &'p Paragraph)>,
) -> Vec<(usize, &'p Paragraph)> {
    let mut by_name: HashMap<&str, Vec<_>> = HashMap::new();
    for (number, package) in packages {
        for name in control::offered_names(package) {
            by_name.entry(name).or_default().push((number, package));
        }
    }
    let mut found = Vec::new();
    let mut pending: Vec<&str> = relations.iter().flat_map(|relation| control::names_in(relation)).collect();
    while let Some(name) = pending.pop() {
        for (number, package) in by_name.remove(name).unwrap_or_default() {
            pending.extend(control::required_names(package));
            found.push((number, package));
        }
    }
    found
}

/// Hands the numbers of sources to workers, each once those before it have ended.
pub struct Queue {
    predecessors: Vec<BTreeSet<usize>>,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    waiting: BTreeSet<usize>,
    running: BTreeSet<usize>,
}

impl Queue {
    pub fn new(predecessors: Vec<BTreeSet<usize>>) -> Self {
        let state = State { waiting: (0..predecessors.len()).collect(), running: BTreeSet::new() };
        Self { predecessors, state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Waits for a source that can be built. `None` once all have been taken.
    pub fn take(&self) -> Option<usize> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let first = *state.waiting.first()?;
            let unfinished = |source: usize| {
                let is_unfinished =
                    |other: &usize| state.waiting.contains(other) || state.running.contains(other);
                self.predecessors[source]
                    .iter()
                    .copied()
                    .find(|other| *other != source && is_unfinished(other))
            };
            let mut next = state.waiting.iter().copied().find(|&source| unfinished(source).is_none());
            if next.is_none() && state.running.is_empty() {
                // Going back for long enough ends within a cycle. The repository may have what that source needs.
                next =
                    std::iter::successors(Some(first), |&source| unfinished(source)).nth(state.waiting.len());
            }
            if let Some(next) = next {
                state.waiting.remove(&next);
                state.running.insert(next);
                return Some(next);
            }
            state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }

    pub fn finish(&self, source: usize) {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).running.remove(&source);
        self.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(predecessors: &[&[usize]]) -> Vec<usize> {
        let queue = Queue::new(predecessors.iter().map(|list| list.iter().copied().collect()).collect());
        std::iter::from_fn(|| queue.take().inspect(|&source| queue.finish(source))).collect()
    }

    #[test]
    fn a_source_comes_after_what_it_needs() {
        assert_eq!(order(&[&[2], &[], &[1, 2]]), [1, 2, 0]);
    }

    #[test]
    fn a_cycle_is_broken_within_itself() {
        assert_eq!(order(&[&[1, 2], &[2], &[1]])[2], 0);
    }

    #[test]
    fn a_development_package_brings_what_it_requires() {
        let packages = control::parse(
            "Package: a-dev\nDepends: b-api\n\nPackage: b-dev\nProvides: b-api\n\nPackage: c\n",
        )
        .unwrap();
        let found = reachable(&["a-dev (>= 1)".into()], packages.iter().enumerate());
        assert_eq!(found.iter().map(|(number, _)| *number).collect::<Vec<_>>(), [0, 1]);
    }
}
