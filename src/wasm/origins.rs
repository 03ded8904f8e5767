//! Where each operator of the input went, for debug information.

/// Pairs of an input file offset and a position in the encoded function, in rising order.
/// There is one for each operator of the module, so most are kept in two bytes.
#[derive(Default)]
pub struct Origins(Vec<Run>);

/// Pairs that lie close together. This fills a cache line.
struct Run {
    first: (u32, u32),
    len: u8,
    /// How far each pair is from the first.
    distances: [(u8, u8); 27],
}

impl Run {
    fn distances(&self) -> &[(u8, u8)] {
        &self.distances[..self.len.into()]
    }

    fn get(&self, index: usize) -> Option<(u32, u32)> {
        let &(offset, position) = self.distances().get(index)?;
        Some((self.first.0 + u32::from(offset), self.first.1 + u32::from(position)))
    }
}

impl Origins {
    #[inline]
    pub(super) fn push(&mut self, offset: u32, position: u32) {
        if let Some(run) = self.0.last_mut()
            && let Some(free) = run.distances.get_mut(usize::from(run.len))
            && let (Ok(by_offset), Ok(by_position)) =
                ((offset - run.first.0).try_into(), (position - run.first.1).try_into())
        {
            *free = (by_offset, by_position);
            run.len += 1;
        } else {
            self.0.push(Run { first: (offset, position), len: 1, distances: Default::default() });
        }
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.0.shrink_to_fit();
    }

    /// The last pair before `offset`, and the first that is not before it.
    #[inline]
    pub fn around(&self, offset: u32) -> [Option<(u32, u32)>; 2] {
        let (earlier, later) = self.0.split_at(self.0.partition_point(|run| run.first.0 < offset));
        let next_run = later.first().map(|run| run.first);
        let Some(run) = earlier.last() else { return [None, next_run] };
        let index = run.distances().partition_point(|distance| u32::from(distance.0) < offset - run.first.0);
        [run.get(index - 1), run.get(index).or(next_run)]
    }
}
