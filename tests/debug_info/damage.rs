//! Damaged debug and name sections cost at most the debug information.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::support::Tools;
use crate::{build, code};

const SECTIONS: [&str; 12] = [
    ".debug_info",
    ".debug_abbrev",
    ".debug_line",
    ".debug_loc",
    ".debug_ranges",
    ".debug_loclists",
    ".debug_rnglists",
    ".debug_addr",
    ".debug_str",
    ".debug_str_offsets",
    ".debug_macro",
    "name",
];
const SEEDS: u64 = 1200;

pub fn is_survived(tools: Tools, dir: &Path) -> Result<()> {
    let (linked, _) = build::mixed(&tools, dir)?.read()?;
    for (seed, name) in (0..SEEDS).zip(SECTIONS.iter().cycle()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut damaged = linked.clone();
        let section =
            &mut damaged[code::section(&linked, name).with_context(|| format!("{name} is missing"))?];
        for _ in 0..random.usize(1..6) {
            // Headers are small and decide the most, so the start is hit more often.
            let reach = if random.bool() { section.len() } else { section.len().min(64) };
            let byte = [0, 0x80, 0xff, random.u8(..), random.u8(..)][random.usize(..5)];
            section[random.usize(..reach)..]
                .iter_mut()
                .take(1 << random.usize(..4))
                .for_each(|old| *old = byte);
        }
        let (output, warnings) =
            build::process(&damaged, 1).with_context(|| format!("{name}, seed {seed}"))?;
        let is_kept = code::section(&output, ".debug_info").is_some();
        ensure!(is_kept == warnings.is_empty(), "{name}, seed {seed}: kept is {is_kept} with {warnings:?}");
    }
    Ok(())
}

pub fn is_reported(tools: Tools, dir: &Path) -> Result<()> {
    let (mut linked, _) = build::mixed(&tools, dir)?.read()?;
    let (intact, _) = build::process(&linked, 1)?;
    let lines = code::section(&linked, ".debug_line").context("there are no lines")?;
    linked[lines].fill(0x7f);
    let (output, warnings) = build::process(&linked, 1)?;
    ensure!(matches!(&warnings[..], [only] if only.contains("damaged")), "the warnings are {warnings:?}");
    let mut debug_sections = SECTIONS.iter().filter(|name| name.starts_with(".debug"));
    ensure!(debug_sections.all(|name| code::section(&output, name).is_none()), "a debug section is left");
    let [old, new] = [&intact, &output].map(|module| code::section(module, "code").map(|code| &module[code]));
    ensure!(old == new, "the code differs");
    Ok(())
}
