//! The cost of single operations at run time. This needs Lind.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::measure::run;
use crate::peer::PeerBuild;
use crate::programs::sources_dir;
use crate::report::{Comparison, time};
use crate::support::{self, Tools};

const PEER: &str = "`lind_compile`";

/// Each with its count, and whether the peer finishes that many in a reasonable time.
const OPERATIONS: [(&str, &str, u32, bool); 6] = [
    ("Call a function with `setjmp`, no jump", "setjmp", 5_000_000, true),
    ("The same with a `longjmp`", "longjmp", 200_000, true),
    ("Re-arm a buffer, one of 30,000 times", "rearm", 30_000, true),
    ("Re-arm a buffer, one of a million times", "rearm", 1_000_000, false),
    ("Re-arm a buffer, one of ten million times", "rearm", 10_000_000, false),
    ("`fork` and `wait`, 2,000 frames deep", "fork", 50, true),
];

pub fn compare(tools: &Tools, root: &Path, work: &Path) -> Result<Vec<Comparison>> {
    let source = sources_dir().join("operations.c");
    run(tools.command("lind-cc", work).arg(&source).args(["-O2", "-o", "operations"]))?;
    let our_program = crate::engines::precompile(tools, &work.join("operations"))?;
    let peer = PeerBuild::new(tools, root, &source, &[])?;

    let ours = || {
        let mut lind_run = tools.command("lind-run", work);
        lind_run.arg(&our_program);
        lind_run
    };
    let theirs = || peer.command();
    // The least of three figures that the program prints.
    let measure = |start: &dyn Fn() -> Command, operation: &str, count: u32| {
        let mut command = start();
        command.args([operation, &count.to_string()]);
        let mut once = || anyhow::Ok(support::stdout(&mut command)?.trim().parse::<f64>()?);
        anyhow::Ok(once()?.min(once()?).min(once()?))
    };
    let (ours, theirs): (&dyn Fn() -> Command, &dyn Fn() -> Command) = (&ours, &theirs);
    let mut results = Vec::new();
    for (what, operation, count, peer_finishes) in OPERATIONS {
        let time_of =
            |program| measure(program, operation, count).map(|nanoseconds| time(nanoseconds * 1e-9));
        let theirs = if peer_finishes { time_of(theirs)? } else { "not run".into() };
        results.push(Comparison { what, peer: PEER, figures: [time_of(ours)?, theirs] });
    }
    let work_of = |program| measure(program, "libc", 10_000).map(|nanoseconds| nanoseconds * 1e-9);
    let what = "Format, parse and sort 32 strings";
    results.push(Comparison::times(what, PEER, [work_of(ours)?, work_of(theirs)?]));
    Ok(results)
}
