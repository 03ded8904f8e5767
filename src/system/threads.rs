//! How many threads we may use, which under `make -j` is make's decision.

use std::num::NonZero;
use std::sync::OnceLock;

static JOBSERVER: OnceLock<Option<jobserver::Client>> = OnceLock::new();

/// Connects to make's jobserver. This must come before any file is opened, since it goes by
/// descriptor numbers from the environment.
pub fn connect() {
    // SAFETY: as said above; the descriptors are checked to be pipes.
    JOBSERVER.get_or_init(|| unsafe { jobserver::Client::from_env_ext(true) }.client.ok());
}

/// The right to run `count` threads, for as long as this lives.
pub struct Threads {
    pub count: usize,
    _tokens: Vec<jobserver::Acquired>,
}

impl Threads {
    /// Takes what is free right now, and never waits.
    pub fn claim() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let Some(Some(jobserver)) = JOBSERVER.get() else {
            return Self { count: cores, _tokens: Vec::new() };
        };
        let tokens: Vec<_> = (1..cores).map_while(|_| jobserver.try_acquire().ok().flatten()).collect();
        Self { count: 1 + tokens.len(), _tokens: tokens }
    }

    /// Runs `job` on each item, and stops at the first failure.
    pub fn for_each<T: Sync>(
        &self,
        items: &[T],
        job: impl Fn(&T) -> anyhow::Result<()> + Sync,
    ) -> anyhow::Result<()> {
        use rayon::prelude::*;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.count).build()?;
        pool.install(|| items.par_iter().with_max_len(1).try_for_each(&job))
    }
}
