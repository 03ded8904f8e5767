//! Decides which variables a program gets, and passes them through `lind-boot`.

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::{Context, Result};

use crate::system::process::Command;

/// Locale, terminal, time zone and search paths. A name that ends in `_` stands for all that begin so.
const HARMLESS: [&str; 16] = [
    "LANG",
    "LANGUAGE",
    "LC_",
    "TERM",
    "COLORTERM",
    "COLUMNS",
    "LINES",
    "NO_COLOR",
    "TZ",
    "PATH",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "LD_BIND_NOW",
    "LIND_PLUGIN_PATH",
    "UBSAN_OPTIONS",
    "GCOV_",
];

/// What `lind-boot` or its own C library would act on.
const FOR_HOST: [&str; 9] =
    ["HOME", "XDG_", "LD_", "LIND_", "RUST_", "RAYON_", "WASMTIME_", "GLIBC_", "MALLOC_"];

fn is_listed(list: &[&str], name: &str) -> bool {
    list.iter().any(|&entry| name == entry || entry.ends_with('_') && name.starts_with(entry))
}

/// The variables of a program.
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    /// Each of `added` is `NAME=VALUE`, or the `NAME` of one of our own variables. Lind takes only UTF-8.
    pub(crate) fn new(passes_all: bool, added: &[OsString]) -> Result<Self> {
        let own = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let mut variables: BTreeMap<String, String> =
            own.filter(|(name, _)| passes_all || is_listed(&HARMLESS, name)).collect();
        for entry in added {
            let entry = entry.to_str().with_context(|| format!("--env {} is not UTF-8", entry.display()))?;
            let (name, value) = match entry.split_once('=') {
                Some((name, value)) => (name, Some(value.to_owned())),
                None => (entry, std::env::var(entry).ok()),
            };
            anyhow::ensure!(!name.is_empty(), "--env {entry} has no name");
            variables.extend(value.map(|value| (name.to_owned(), value)));
        }
        Ok(Self(variables))
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<String>) {
        self.0.insert(name.to_owned(), value.into());
    }

    pub(crate) fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// Each name with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Adds the options that pass them, and returns the environment that `boot` needs for that.
    /// Values stay off the command line where they can, since every user can read that.
    pub(crate) fn pass_through(&self, boot: &mut Command) -> Vec<(&str, &str)> {
        let mut inherited = Vec::new();
        for (name, value) in self.iter() {
            if is_listed(&FOR_HOST, name) {
                boot.arg(format!("--env={name}={value}"));
            } else {
                boot.arg(format!("--env={name}"));
                inherited.push((name, value));
            }
        }
        inherited
    }
}
