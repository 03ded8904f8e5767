//! Runs a job for each function, on several threads when that pays.

use rayon::prelude::*;

/// Starting threads costs more than processing a module of this size.
const SMALL_MODULE: usize = 32 << 10;

pub struct Workers(Option<rayon::ThreadPool>);

impl Workers {
    pub fn new(threads: usize, input_size: usize) -> Self {
        let worthwhile = threads > 1 && input_size > SMALL_MODULE;
        Self(worthwhile.then(|| rayon::ThreadPoolBuilder::new().num_threads(threads).build().ok()).flatten())
    }

    /// Results are in the order of the items, and so is the choice among errors.
    pub fn map<T: Send, R: Send, E: Send>(
        &self,
        items: Vec<T>,
        job: impl Fn(T) -> Result<R, E> + Sync,
    ) -> Result<Vec<R>, E> {
        match &self.0 {
            // Sizes vary so much that only small batches keep the threads level.
            Some(pool) => pool
                .install(|| items.into_par_iter().with_max_len(8).map(&job).collect::<Vec<_>>())
                .into_iter()
                .collect(),
            None => items.into_iter().map(job).collect(),
        }
    }
}
