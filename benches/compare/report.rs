//! The tables and the chart.

use std::fmt::Write;

use anyhow::{Context, Result};

use crate::engines::PEER_SECONDS;
use crate::programs::{Figures, Row};

/// Each generated part of `docs/performance.md` lies between two of one of these.
pub const PEER_MARKER: &str = "<!-- written by scripts/bench -->\n";
pub const NATIVE_MARKER: &str = "<!-- written by scripts/bench native -->\n";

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

pub fn programs(rows: &[Row]) -> Result<String> {
    let cpuinfo = std::fs::read_to_string("/proc/cpuinfo")?;
    let cpu = cpuinfo
        .lines()
        .find_map(|line| line.strip_prefix("model name"))
        .unwrap_or_default()
        .trim_start_matches([' ', '\t', ':']);
    let mut text = format!(
        "Measured on {} cores of an {cpu}. Each cell is lind-cc / the peer. A dash means that the peer was stopped \
         after {PEER_SECONDS} s.\n",
        std::thread::available_parallelism()?
    );
    for rows in rows.chunk_by(|a, b| a.variant == b.variant) {
        writeln!(text, "\n### Programs built {}\n", rows[0].variant)?;
        text +=
            "| Program | Code | Post-link | With DWARF | Peak MB | Run time | Code added | Precompile |\n";
        text += "|---|---|---|---|---|---|---|---|\n";
        rows.iter().for_each(|row| text += &table_row(row));
        let gains: Vec<f64> =
            rows.iter().filter_map(|row| Some(row.peer.as_ref()?.run / row.ours.run)).collect();
        let mean = geometric_mean(&gains);
        writeln!(text, "\nAs a geometric mean, these run {mean:.2}x as fast as the peer's.")?;
        let cost = |row: &Row| Some(format!("{} {:.2}x", row.name, row.ours.run / row.run_without_casts?));
        let costs: Vec<String> = rows.iter().filter_map(cost).collect();
        if !costs.is_empty() {
            writeln!(text, "Run time against a build with `--casts=trap`: {}.", costs.join(", "))?;
        }
    }
    Ok(text)
}

fn table_row(row: &Row) -> String {
    let both = |cell: &dyn Fn(&Figures) -> String| {
        format!("{} / {}", cell(&row.ours), row.peer.as_ref().map_or("–".into(), cell))
    };
    let with_ratio = |seconds: fn(&Figures) -> f64| {
        let ratio = row.peer.as_ref().map(|peer| format!(" ({:.0}x)", seconds(peer) / seconds(&row.ours)));
        both(&|figures| time(seconds(figures))) + &ratio.unwrap_or_default()
    };
    let cells = [
        row.name.to_owned(),
        format!("{:.0} kB", row.linked_code / 1e3),
        with_ratio(|figures| figures.post_link),
        with_ratio(|figures| figures.post_link_with_dwarf),
        both(&|figures| format!("{:.1$}", figures.memory, usize::from(figures.memory < 100.0))),
        both(&|figures| format!("{:.2}x", figures.run / row.uninstrumented_run)),
        both(&|figures| format!("{:.0}%", (figures.code / row.linked_code - 1.0) * 100.0)),
        both(&|figures| time(figures.precompile)),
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

/// Bars of run time against the uninstrumented program, for each program's first variant.
fn chart(rows: &[Row]) -> Result<String> {
    const LEFT: usize = 90;
    let mut seen = std::collections::HashSet::new();
    let rows = rows.iter().filter(|row| seen.insert(row.name));
    let rows: Vec<(&Row, f64)> = rows.filter_map(|row| Some((row, row.peer.as_ref()?.run))).collect();
    let longest = rows.iter().map(|(row, peer_run)| peer_run / row.uninstrumented_run).fold(1.0, f64::max);
    let (scale, height) = (460.0 / longest, 50 + 40 * rows.len());
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="620" height="{height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
<text x="{LEFT}" y="22">Run time against the uninstrumented program: <tspan fill="#1769aa">lind-cc</tspan>, <tspan fill="#c05a1a">Lind's pipeline</tspan></text>
"##
    );
    for (&(row, peer_run), top) in rows.iter().zip((40..).step_by(40)) {
        writeln!(svg, r#"<text x="{}" y="{}" text-anchor="end">{}</text>"#, LEFT - 8, top + 20, row.name)?;
        for (time, color, y) in [(row.ours.run, "#1769aa", top), (peer_run, "#c05a1a", top + 16)] {
            let ratio = time / row.uninstrumented_run;
            let width = (ratio * scale) as usize;
            writeln!(svg, r#"<rect x="{LEFT}" y="{y}" width="{width}" height="15" fill="{color}"/>"#)?;
            writeln!(svg, r#"<text x="{}" y="{}">{ratio:.2}x</text>"#, LEFT + width + 5, y + 12)?;
        }
    }
    Ok(svg + "</svg>\n")
}

fn page() -> std::path::PathBuf {
    crate::support::repository().join("docs/performance.md")
}

pub fn write_part(marker: &str, tables: &str) -> Result<()> {
    let text = std::fs::read_to_string(page())?;
    let ((before, _), (_, after)) =
        text.split_once(marker).zip(text.rsplit_once(marker)).context("the page has lost its markers")?;
    Ok(std::fs::write(page(), format!("{before}{marker}\n{tables}\n{marker}{after}"))?)
}

pub fn write_chart(rows: &[Row]) -> Result<()> {
    Ok(std::fs::write(page().with_extension("svg"), chart(rows)?)?)
}
