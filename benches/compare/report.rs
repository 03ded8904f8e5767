//! The tables and the chart.

use std::fmt::Write;

use anyhow::{Context, Result};

use crate::programs::Row;

/// The generated part of `docs/performance.md` lies between two of these.
const MARKER: &str = "<!-- written by scripts/bench -->\n";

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

pub fn programs(rows: &[Row]) -> Result<String> {
    let cpuinfo = std::fs::read_to_string("/proc/cpuinfo")?;
    let cpu = cpuinfo
        .lines()
        .find_map(|line| line.strip_prefix("model name"))
        .unwrap_or_default()
        .trim_start_matches([' ', '\t', ':']);
    let mut text = format!(
        "Measured on {} cores of an {cpu}. Each cell is lind-cc / the peer.\n",
        std::thread::available_parallelism()?
    );
    let faster =
        |[ours, theirs]: [f64; 2]| format!("{} / {} ({:.0}x)", time(ours), time(theirs), theirs / ours);

    text += "\n| Program | Code | Post-link | With DWARF | Peak memory |\n|---|---|---|---|---|\n";
    for row in rows {
        let [ours, theirs] = row.memory;
        let (without, with) = (faster(row.post_link), faster(row.post_link_with_dwarf));
        writeln!(
            text,
            "| {}, {} | {:.0} kB | {without} | {with} | {ours:.1} / {theirs:.0} MB |",
            row.name,
            row.variant,
            row.linked_code / 1e3
        )?;
    }

    text += "\n| Program | Run time against uninstrumented | Ours with `--casts=trap` | Code added | Precompile |\n|---|---|---|---|---|\n";
    for row in rows {
        let [run, peer_run] = row.run.map(|time| time / row.uninstrumented_run);
        let trapping = row
            .run_without_casts
            .map_or("traps".into(), |time| format!("{:.2}x", time / row.uninstrumented_run));
        let [added, peer_added] = row.code.map(|size| (size / row.linked_code - 1.0) * 100.0);
        let [precompile, peer_precompile] = row.precompile.map(time);
        writeln!(
            text,
            "| {}, {} | {run:.2}x / {peer_run:.2}x | {trapping} | {added:+.0}% / {peer_added:+.0}% | {precompile} / {peer_precompile} |",
            row.name, row.variant
        )?;
    }
    let mean = (rows.iter().map(|row| (row.run[1] / row.run[0]).ln()).sum::<f64>() / rows.len() as f64).exp();
    writeln!(text, "\nAs a geometric mean, the programs run {mean:.2}x as fast as the peer's.")?;

    Ok(text)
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

/// Bars of run time against the uninstrumented program.
fn chart(rows: &[Row]) -> Result<String> {
    const LEFT: usize = 90;
    let longest = rows.iter().map(|row| row.run[1] / row.uninstrumented_run).fold(1.0, f64::max);
    let (scale, height) = (460.0 / longest, 50 + 40 * rows.len());
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="620" height="{height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
<text x="{LEFT}" y="22">Run time against the uninstrumented program: <tspan fill="#1769aa">lind-cc</tspan>, <tspan fill="#c05a1a">Lind's pipeline</tspan></text>
"##
    );
    for (row, top) in rows.iter().zip((40..).step_by(40)) {
        writeln!(svg, r#"<text x="{}" y="{}" text-anchor="end">{}</text>"#, LEFT - 8, top + 20, row.name)?;
        for (time, color, y) in [(row.run[0], "#1769aa", top), (row.run[1], "#c05a1a", top + 16)] {
            let ratio = time / row.uninstrumented_run;
            let width = (ratio * scale) as usize;
            writeln!(svg, r#"<rect x="{LEFT}" y="{y}" width="{width}" height="15" fill="{color}"/>"#)?;
            writeln!(svg, r#"<text x="{}" y="{}">{ratio:.2}x</text>"#, LEFT + width + 5, y + 12)?;
        }
    }
    Ok(svg + "</svg>\n")
}

pub fn write_docs(tables: &str, charted: &[Row]) -> Result<()> {
    let page = crate::support::repository().join("docs/performance.md");
    let text = std::fs::read_to_string(&page)?;
    let ((before, _), (_, after)) =
        text.split_once(MARKER).zip(text.rsplit_once(MARKER)).context("the page has lost its markers")?;
    std::fs::write(&page, format!("{before}{MARKER}\n{tables}\n{MARKER}{after}"))?;
    Ok(std::fs::write(page.with_extension("svg"), chart(charted)?)?)
}
