//! The tables and the chart.

use std::fmt::Write;

use anyhow::{Context, Result};

use crate::programs::{Figures, Row};

/// One measure of ours beside a peer's.
pub struct Comparison {
    pub what: &'static str,
    pub peer: &'static str,
    pub figures: [String; 2],
}

impl Comparison {
    pub fn times(what: &'static str, peer: &'static str, seconds: [f64; 2]) -> Self {
        Self { what, peer, figures: seconds.map(time) }
    }
}

pub fn time(seconds: f64) -> String {
    let (value, unit) = [(1.0, "s"), (1e3, "ms"), (1e6, "µs"), (1e9, "ns")]
        .into_iter()
        .map(|(scale, unit)| (seconds * scale, unit))
        .find(|(value, unit)| *value >= 1.0 || *unit == "ns")
        .unwrap_or_default();
    format!("{value:.0$} {unit}", usize::from(value < 100.0))
}

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

/// A line for each variant, and then one for each program.
pub fn programs(rows: &[Row]) -> Result<String> {
    let mut text = String::from(
        "| Build | Programs run as fast | Post-link as fast | Code, ours over theirs | Engine's compile time over the \
         linker's code: ours; theirs |\n|---|---|---|---|---|\n",
    );
    let variants = rows.chunk_by(|a, b| a.variant == b.variant);
    for rows in variants.clone() {
        let spread = |digits: usize, ratio: fn(&Row) -> Option<f64>| {
            let ratios: Vec<f64> = rows.iter().filter_map(ratio).collect();
            let [least, most] =
                [f64::min, f64::max].map(|pick| ratios.iter().copied().reduce(pick).unwrap_or_default());
            format!("**{:.digits$}x** ({least:.digits$} to {most:.digits$})", geometric_mean(&ratios))
        };
        writeln!(
            text,
            "| {} | {} | {} | {} | {}; {} |",
            rows[0].variant,
            spread(1, |row| row.run.map(|[ours, theirs]| theirs / ours)),
            spread(0, |row| Some(row.peer.post_link / row.ours.post_link)),
            spread(2, |row| Some(row.ours.code / row.peer.code)),
            spread(1, |row| Some(row.ours.precompile / row.plain_precompile)),
            spread(1, |row| Some(row.peer.precompile / row.plain_precompile)),
        )?;
    }
    for rows in variants {
        writeln!(
            text,
            "\n| {}: lind-cc / the peer | Run | Post-link | Its peak MB | Code kB |",
            rows[0].variant
        )?;
        text += "|---|---|---|---|---|\n";
        rows.iter().for_each(|row| text += &table_row(row));
    }
    Ok(text)
}

fn table_row(row: &Row) -> String {
    let both = |cell: fn(&Figures) -> String| format!("{} / {}", cell(&row.ours), cell(&row.peer));
    let cells = [
        row.name.to_owned(),
        row.run.map_or("the peer fails".into(), |times| times.map(time).join(" / ")),
        both(|figures| time(figures.post_link)),
        both(|figures| format!("{:.0}", figures.memory)),
        both(|figures| format!("{:.0}", figures.code / 1e3)),
    ];
    format!("| {} |\n", cells.join(" | "))
}

pub fn comparisons(comparisons: &[Comparison]) -> String {
    let row = |Comparison { what, peer, figures: [ours, theirs] }: &Comparison| {
        format!("| {what} | {ours} | {theirs} | {peer} |\n")
    };
    format!(
        "| Measure | lind-cc | Peer | The peer is |\n|---|---|---|---|\n{}",
        comparisons.iter().map(row).collect::<String>()
    )
}

fn page() -> std::path::PathBuf {
    crate::support::repository().join("docs/performance.md")
}

/// Each generated part of the page lies between two markers with its name.
pub fn write_part(name: &str, tables: &str) -> Result<()> {
    let (text, marker) =
        (std::fs::read_to_string(page())?, format!("<!-- written by scripts/bench {name} -->\n"));
    let ((before, _), (_, after)) =
        text.split_once(&marker).zip(text.rsplit_once(&marker)).context("the page has lost its markers")?;
    Ok(std::fs::write(page(), format!("{before}{marker}\n{tables}\n{marker}{after}"))?)
}
