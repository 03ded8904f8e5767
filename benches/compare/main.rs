//! Compares lind-cc with native code and with Lind's own pipeline in one run, and writes the results to `docs/`.
//! Without `LIND_WASM_ROOT` the peer is stock Binaryen, on wasmtime, and the results are only printed.
//!
//! Arguments name programs, `commands`, `operations` or `scale` to run alone, which also only prints.
//! `native` runs that comparison alone, and writes it.
//! With `--quick`, programs are built only the usual way.

mod commands;
mod engines;
mod measure;
mod native;
mod operations;
mod programs;
mod report;
mod scale;
#[path = "../../tests/support/mod.rs"]
mod support;

use anyhow::{Context, Result};
use programs::{PROGRAMS, Program, Variant};
use support::Tools;

fn main() -> Result<()> {
    let (options, names): (Vec<String>, Vec<String>) =
        std::env::args().skip(1).partition(|arg| arg.starts_with('-'));
    let is_chosen = |name: &str| names.is_empty() || names.iter().any(|chosen| chosen == name);
    // Lind's own version of clang, so that both pipelines start from the same code.
    let tools = Tools::lind(18).or_else(|| Tools::wasi(19)).context("clang is missing; run scripts/bench")?;
    let work = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(if tools.lind.is_some() {
        "lind"
    } else {
        "wasi"
    });
    std::fs::create_dir_all(&work)?;

    if let Some(root) = tools.lind.as_ref().filter(|_| is_chosen("native")) {
        let tables = native::tables(&tools, root, &work)?;
        println!("{tables}");
        report::write_part(report::NATIVE_MARKER, &tables)?;
    }

    let usual = Variant { is_static: tools.lind.is_none(), level: "-O2" };
    let mut variants = vec![usual, Variant { is_static: true, ..usual }];
    variants.dedup();
    variants.extend(variants.clone().into_iter().map(|variant| Variant { level: "-O0", ..variant }));
    let is_quick = options.iter().any(|option| option == "--quick");
    let mut rows = Vec::new();
    for variant in variants.into_iter().take(if is_quick { 1 } else { usize::MAX }) {
        let is_wanted = |program: &&Program| {
            program.is_built_as(variant)
                && is_chosen(program.name)
                && (tools.lind.is_some() || program.runs_on_wasi)
        };
        for program in PROGRAMS.iter().filter(is_wanted) {
            let row = program.compare(&tools, variant, &work).with_context(|| program.name)?;
            eprintln!("{row:?}");
            rows.push(row);
        }
    }
    let mut tables = Vec::new();
    if !rows.is_empty() {
        tables.push(report::programs(&rows)?);
    }
    if let Some(root) = tools.lind.as_ref().filter(|_| is_chosen("commands")) {
        tables.push("### Commands, operations and scale\n".into());
        tables.push(report::comparisons(&commands::compare(&tools, root, &work)?));
    }
    if let Some(root) = tools.lind.as_ref().filter(|_| is_chosen("operations")) {
        tables.push(report::comparisons(&operations::compare(&tools, root, &work)?));
    }
    if is_chosen("scale") {
        tables.push(scale::table(&tools, &work)?);
        if tools.lind.is_some() {
            tables.push(scale::huge_modules(&tools, &work)?);
        }
    }
    let tables = tables.join("\n");
    println!("{tables}");
    if names.is_empty() && !is_quick && tools.lind.is_some() {
        report::write_part(report::PEER_MARKER, &tables)?;
        report::write_chart(&rows)?;
    }
    Ok(())
}
