//! Compares lind-cc with native code and with Lind's own pipeline in one run, and writes the results to `docs/`.
//! Without `LIND_WASM_ROOT` the peer is stock Binaryen, on wasmtime, and the results are only printed.
//!
//! Arguments name the parts to run. The name of a program runs the part `pipeline` for it alone, and
//! only prints.

mod commands;
mod engines;
mod measure;
mod native;
mod operations;
mod peer;
mod programs;
mod report;
mod scale;
#[path = "../../tests/support/mod.rs"]
mod support;

use anyhow::{Context, Result, ensure};
use programs::{PROGRAMS, Program, Variant};
use support::Tools;

fn main() -> Result<()> {
    let names: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let is_chosen = |name: &str| names.is_empty() || names.iter().any(|chosen| chosen == name);
    // Lind's own version of clang, so that both pipelines start from the same code.
    let tools = Tools::lind(18).or_else(|| Tools::wasi(19)).context("clang is missing; run scripts/bench")?;
    let work = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(if tools.lind.is_some() {
        "lind"
    } else {
        "wasi"
    });
    std::fs::create_dir_all(&work)?;

    let publish = |part: &str, tables: String| {
        println!("{tables}");
        if tools.lind.is_some() { report::write_part(part, &tables) } else { Ok(()) }
    };
    if let Some(root) = tools.lind.as_ref().filter(|_| is_chosen("native")) {
        publish("native", native::tables(&tools, root, &work)?)?;
    }

    let is_wanted = |program: &&Program| {
        (is_chosen("pipeline") || is_chosen(program.name)) && (tools.lind.is_some() || program.runs_on_wasi)
    };
    let mut rows = Vec::new();
    // On Lind the peer cannot process a static program, which has our C library in it.
    let variants = ["-O2", "-O0"].map(|level| Variant { is_static: tools.lind.is_none(), level });
    for variant in variants {
        for program in PROGRAMS.iter().filter(is_wanted) {
            let row = program.compare(&tools, variant, &work).with_context(|| program.name)?;
            eprintln!("{row:?}");
            rows.push(row);
        }
    }
    if is_chosen("pipeline") {
        ensure!(rows.iter().any(|row| row.run.is_some()), "the peer builds no program that runs");
        publish("pipeline", report::programs(&rows)?)?;
    } else if !rows.is_empty() {
        println!("{}", report::programs(&rows)?);
    }

    if let Some(root) = tools.lind.as_ref().filter(|_| is_chosen("commands")) {
        let mut comparisons = commands::compare(&tools, root, &work)?;
        comparisons.extend(operations::compare(&tools, root, &work)?);
        publish("commands", report::comparisons(&comparisons))?;
    }
    if is_chosen("scale") {
        let mut tables = vec![scale::table(&tools, &work)?];
        if tools.lind.is_some() {
            tables.push(scale::huge_modules(&tools, &work)?);
        }
        publish("scale", tables.join("\n"))?;
    }
    Ok(())
}
