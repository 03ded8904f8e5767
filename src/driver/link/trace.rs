//! Learns from wasm-ld's `--trace-symbol` which input files use certain symbols.

use std::path::Path;

use super::modes;

fn symbols() -> impl Iterator<Item = &'static str> {
    modes::SIGNS.into_iter().chain(["dlopen"])
}

pub fn flags() -> impl Iterator<Item = String> {
    symbols().map(|symbol| format!("--trace-symbol={symbol}"))
}

/// Splits a line that answers [`flags`] into file and event.
pub fn parse(line: &str) -> Option<(&str, &str)> {
    let (file, event) = line.rsplit_once(": ")?;
    let symbol = event.rsplit(' ').next()?;
    symbols().any(|traced| traced == symbol).then_some((file, event))
}

/// Each file that is not the C library's, with a traced symbol that it refers to.
pub fn references<'t>(said: &'t str, libc: &Path) -> Vec<(&'t str, &'t str)> {
    let events = said.lines().filter_map(parse).filter(|(file, _)| !Path::new(file).starts_with(libc));
    events.filter_map(|(file, event)| Some((file, event.strip_prefix("reference to ")?))).collect()
}
