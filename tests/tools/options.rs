//! Compares our flag table with clang's own, so that no separate value passes for a file.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use libtest_mimic::Trial;

use crate::support::{self, Tools};

pub fn trials() -> impl Iterator<Item = Trial> {
    [18, 19, 22].into_iter().map(|version| {
        let table = support::dependency(&format!("options/clang-{version}.inc"));
        let name = format!("options::every_separate_value_of_clang{version}_is_known");
        support::trial(name, Tools::wasi(version).zip(table), |(tools, table), dir| {
            check(&tools, &table, dir)
        })
    })
}

/// The names, without their dashes, of the options in `Options.inc` that may take a further word.
fn names_with_values(table: &str) -> BTreeSet<&str> {
    let rows = table.lines().filter_map(|line| line.strip_prefix("OPTION("));
    let rows = rows.filter(|row| row.contains("DefaultVis")).map(|row| row.split(", ").collect::<Vec<_>>());
    let rows = rows.filter(|fields| fields[3].contains("Separate") || fields[3] == "MultiArg");
    // Newer tables have a number for the name, and the name in a comment.
    rows.map(|fields| fields[1].split(' ').nth(2).unwrap_or(fields[1]).trim_matches(['"', '-', '/']))
        .collect()
}

fn check(tools: &Tools, table: &Path, dir: &Path) -> Result<()> {
    const MISSING: &str = "' is missing";
    let complaint = |command: &mut Command, flag: &str| {
        anyhow::Ok(String::from_utf8_lossy(&command.args(["-###", flag]).output()?.stderr).into_owned())
    };
    let table = std::fs::read_to_string(table)?;
    let names = names_with_values(&table);
    ensure!(names.len() > 100 && names.contains("imacros"), "the table's format has changed: {names:?}");
    let mut missed = Vec::new();
    for flag in names.iter().flat_map(|name| [format!("-{name}"), format!("--{name}")]) {
        let ours = complaint(&mut tools.command("lind-cc", dir), &flag)?;
        let is_known = ours.contains(MISSING) || ours.contains(&format!("{flag} is not supported"));
        if !is_known && complaint(&mut Command::new(&tools.clang), &flag)?.contains(MISSING) {
            missed.push(flag);
        }
    }
    ensure!(missed.is_empty(), "these take a separate value: {}", missed.join(" "));
    Ok(())
}
