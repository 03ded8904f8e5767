//! Decides which variables a program gets, and passes them through `lind-boot`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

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
pub struct Environment(BTreeMap<String, OsString>);

impl Environment {
    /// Each of `added` is `NAME=VALUE`, or the `NAME` of one of our own variables. Names must be UTF-8.
    pub(crate) fn new(passes_all: bool, added: &[OsString]) -> Result<Self> {
        let own = std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        let mut variables: BTreeMap<String, OsString> =
            own.filter(|(name, _)| passes_all || is_listed(&HARMLESS, name)).collect();
        for entry in added {
            let mut parts = entry.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
            let name = parts.next().unwrap_or_default().to_str();
            let name = name.with_context(|| format!("the name in --env {} is not UTF-8", entry.display()))?;
            anyhow::ensure!(!name.is_empty(), "--env {} has no name", entry.display());
            let value = parts.next().map(OsStr::to_owned).or_else(|| std::env::var_os(name));
            variables.extend(value.map(|value| (name.to_owned(), value)));
        }
        Ok(Self(variables))
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.0.insert(name.to_owned(), value.into());
    }

    pub(crate) fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &OsString> {
        self.0.values()
    }

    pub(crate) fn change_values(&mut self, change: impl Fn(&OsStr) -> OsString) {
        self.0.values_mut().for_each(|value| *value = change(value));
    }

    /// Each name with its value, if that is UTF-8.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str()?)))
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
