//! What a run has to tell besides its output.

use std::fmt::Write;
use std::time::{Duration, Instant};

use crate::passes::casts::direct::Unadapted;
use crate::wasm::FunctionId;

/// How many functions the size report lists.
const LISTED_FUNCTIONS: usize = 20;

/// Time by phase.
#[derive(Debug)]
pub struct Timings {
    phases: Vec<(&'static str, Duration)>,
    since: Instant,
}

impl Default for Timings {
    fn default() -> Self {
        Self { phases: Vec::new(), since: Instant::now() }
    }
}

impl Timings {
    /// Books the time since the previous phase ended.
    pub fn end_phase(&mut self, name: &'static str) {
        let now = Instant::now();
        self.phases.push((name, now - std::mem::replace(&mut self.since, now)));
    }

    /// A table with one line for each phase.
    pub fn table(&self) -> String {
        let total = ("total", self.phases.iter().map(|phase| phase.1).sum());
        let line =
            |&(name, time): &(&str, Duration)| format!("{:9.2} ms  {name}\n", time.as_secs_f64() * 1e3);
        self.phases.iter().chain([&total]).map(line).collect()
    }
}

/// Facts about one run of the pipeline.
#[derive(Debug, Default)]
pub struct Report {
    /// Time by phase.
    pub timings: Timings,
    /// Things that the user should know, one sentence each.
    pub warnings: Vec<String>,
    /// The size of all function bodies, before and after.
    pub code_size: (usize, usize),
    /// The functions that grew most: name, size before and size after.
    pub most_grown: Vec<(String, usize, usize)>,
    /// The functions that [`super::Options::dump`] names, after each pass.
    pub dump: String,
}

impl Report {
    /// Takes each function's index, size before and size after.
    pub(super) fn record_sizes(
        &mut self,
        mut sizes: Vec<(FunctionId, usize, usize)>,
        name: impl Fn(FunctionId) -> String,
    ) {
        self.code_size = (sizes.iter().map(|size| size.1).sum(), sizes.iter().map(|size| size.2).sum());
        sizes.retain(|&(_, before, after)| after > before);
        sizes.sort_by_key(|&(_, before, after)| std::cmp::Reverse(after - before));
        sizes.truncate(LISTED_FUNCTIONS);
        self.most_grown =
            sizes.into_iter().map(|(function, before, after)| (name(function), before, after)).collect();
    }

    pub(super) fn record_unadapted(&mut self, Unadapted { missing, unfit }: Unadapted) {
        let causes = [
            (&missing, "lind-cc cannot find that function in the output"),
            (
                &unfit,
                "it returns a structure, takes or returns a vector, or may be variadic without our mark",
            ),
        ];
        for (callees, cause) in causes {
            let warn = |callee| format!("a call of `{callee}` with the wrong type will trap: {cause}");
            self.warnings.extend(callees.iter().map(warn));
        }
    }

    /// Prints the dump, the warnings, and the tables asked for, to standard error.
    pub fn print(&self, tool: &str, time: bool, sizes: bool) {
        eprint!("{}", self.dump);
        self.warnings.iter().for_each(|warning| eprintln!("{tool}: warning: {warning}"));
        if sizes {
            eprint!("{}", self.size_table());
        }
        if time {
            eprint!("{}", self.timings.table());
        }
    }

    /// A table of the functions that grew most, in bytes.
    pub fn size_table(&self) -> String {
        let mut table = format!("{:>10} {:>10} {:>10}  function\n", "before", "after", "added");
        let all = ("(all code)".to_owned(), self.code_size.0, self.code_size.1);
        for (name, before, after) in self.most_grown.iter().chain([&all]) {
            let _ = writeln!(
                table,
                "{before:10} {after:10} {:+10}  {name}",
                after.cast_signed() - before.cast_signed()
            );
        }
        table
    }
}
