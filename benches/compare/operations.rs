//! The cost of single operations at run time. This needs Lind.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::measure::run;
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
    let shared = tempfile::tempdir_in(root.join("lindfs/tmp"))?;
    let inside = Path::new("/tmp").join(shared.path().file_name().unwrap_or_default());
    build(tools, root, work, shared.path(), &inside)?;

    // The least of three figures that the program prints.
    let measure = |libc: &Path, program: &str, operation: &str, count: u32| {
        let mut boot = Command::new(root.join("build/lind-boot"));
        boot.arg(format!("--preload=env={}", libc.join("libc.cwasm").display()));
        boot.arg(inside.join(program)).args([operation, &count.to_string()]);
        let mut once = || anyhow::Ok(support::stdout(&mut boot)?.trim().parse::<f64>()?);
        anyhow::Ok(once()?.min(once()?).min(once()?))
    };
    let (lib, [ours, theirs]) = (Path::new("/lib"), ["ours.cwasm", "operations.cwasm"]);
    let mut results = Vec::new();
    for (what, operation, count, peer_finishes) in OPERATIONS {
        let time_of =
            |program| measure(lib, program, operation, count).map(|nanoseconds| time(nanoseconds * 1e-9));
        let theirs = if peer_finishes { time_of(theirs)? } else { "not run".into() };
        results.push(Comparison { what, peer: PEER, figures: [time_of(ours)?, theirs] });
    }
    let size_of = |program| measure(lib, program, "frame", 2000).map(|bytes| format!("{bytes:.0} bytes"));
    results.push(Comparison {
        what: "Saved for each of those frames",
        peer: PEER,
        figures: [size_of(ours)?, size_of(theirs)?],
    });
    let work_on = |libc| measure(libc, ours, "libc", 10_000).map(|nanoseconds| nanoseconds * 1e-9);
    let what = "Format, parse and sort 32 strings, on a `libc.so` from `lind-opt`";
    results.push(Comparison::times(what, "Lind's `libc.so`", [work_on(&inside)?, work_on(lib)?]));
    Ok(results)
}

/// Puts both builds of the program and our `libc.so` into `shared`, which Lind knows as `inside`.
fn build(tools: &Tools, root: &Path, work: &Path, shared: &Path, inside: &Path) -> Result<()> {
    std::fs::copy(sources_dir().join("operations.c"), work.join("operations.c"))?;
    run(tools.command("lind-cc", work).args(["-O2", "operations.c", "-o"]).arg(shared.join("ours")))?;
    let libc = root.join("build/sysroot/lib/wasm32-wasi/libc.so");
    run(tools.command("lind-opt", shared).arg(libc).args(["--target=libc", "-o", "libc.so"]))?;
    for name in ["ours", "libc.so"] {
        crate::engines::precompile(tools, &shared.join(name))?;
    }
    // The script takes the first clang on PATH.
    let mut lind_compile = tools.configure(Command::new(root.join("scripts/bin/lind_compile")), work);
    lind_compile.env("PATH", support::path_with(&tools.clang.canonicalize()?.with_file_name(""))?);
    run(lind_compile.arg("--output-dir").arg(inside.strip_prefix("/")?).arg("operations.c"))
}
