//! Sorts a source's build dependencies into tools of this machine and libraries for wasm32.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use tempfile::TempDir;

use super::control::{self, Paragraph, field, name_in};
use super::source::Source;
use super::{ARCHITECTURE, stage};
use crate::system::files;
use crate::system::process::{Command, joined};

/// Each is a relation with its alternatives, without what does not hold for our architecture and profiles.
#[derive(Default)]
pub struct Dependencies {
    /// The tools that this machine lacks.
    pub missing_native: Vec<String>,
    pub wasm32: Vec<String>,
}

pub struct Sorter<'s> {
    profiles: &'s [String],
    /// The packages of this run and of the repository.
    ours: Vec<&'s Paragraph>,
    /// Has dpkg's tables, and a database without any package.
    scratch: TempDir,
}

impl<'s> Sorter<'s> {
    pub fn new(profiles: &'s [String], ours: Vec<&'s Paragraph>) -> Result<Self> {
        let scratch = files::scratch()?;
        stage::write_architecture_tables(scratch.path())?;
        files::write_bytes(&scratch.path().join("status"), b"")?;
        Ok(Self { profiles, ours, scratch })
    }

    pub fn sort(&self, source: &Source) -> Result<Dependencies> {
        let control = source.dir.join("debian/control");
        let mut list = self.checker();
        list.arg(joined("--admindir=", self.scratch.path()));
        list.args(["-a", ARCHITECTURE, "-P", &self.profiles.join(",")]);
        if !source.needs_independent_packages() {
            list.arg("-B");
        }
        let relations = unmet(list, &control)?;

        let names: Vec<&str> = relations.iter().map(|relation| name_in(relation)).collect();
        let debians = debians_packages(&names)?;
        let (wasm32, native): (Vec<_>, Vec<_>) = relations.iter().partition(|relation| {
            let name = name_in(relation);
            let is_for_this_machine = relation[name.len()..].starts_with(':');
            let ours = self.ours.iter().find(|package| field(package, "Package") == name);
            !is_for_this_machine && is_library(name, ours.copied().or(debians.get(name)))
        });

        let mut missing_native = Vec::new();
        if !native.is_empty() {
            let mut check = self.checker();
            check.arg("-d").arg(native.into_iter().cloned().collect::<Vec<_>>().join(", "));
            missing_native = unmet(check, &control)?;
        }
        Ok(Dependencies { missing_native, wasm32: wasm32.into_iter().cloned().collect() })
    }

    fn checker(&self) -> Command {
        let mut command = Command::new("env");
        let tables: PathBuf = self.scratch.path().join(stage::TABLES);
        command.arg(joined("DPKG_DATADIR=", tables)).args(["LC_ALL=C", "dpkg-checkbuilddeps", "-I"]);
        command
    }
}

fn unmet(mut checker: Command, control: &Path) -> Result<Vec<String>> {
    let output = checker.arg(control).capture()?;
    let said = String::from_utf8_lossy(&output.stderr);
    match said.lines().find_map(|line| line.split_once("Unmet build dependencies: ")) {
        Some((_, list)) => Ok(control::split_unmet(list)),
        None if output.status.success() => Ok(Vec::new()),
        None => bail!("{}", said.trim_end()),
    }
}

/// What this machine's apt knows of the packages. It leaves out the others.
fn debians_packages(names: &[&str]) -> Result<HashMap<String, Paragraph>> {
    let output = Command::new("apt-cache").args(["show", "--no-all-versions", "--"]).args(names).capture()?;
    let packages = control::parse(&String::from_utf8_lossy(&output.stdout))?;
    Ok(packages.into_iter().map(|package| (field(&package, "Package").to_owned(), package)).collect())
}

/// Debian takes whatever is not `Multi-Arch: foreign` from the architecture that is built for. But many
/// tools lack that mark, so we also go by what a package holds.
fn is_library(name: &str, package: Option<&Paragraph>) -> bool {
    // Debian has a wrapper for each architecture in these, and we bring our own.
    if ["pkg-config", "pkgconf"].contains(&name) {
        return false;
    }
    let Some(package) = package else { return name.ends_with("-dev") };
    let (sharing, section) = (field(package, "Multi-Arch"), field(package, "Section"));
    if sharing == "foreign" || field(package, "Architecture") == "all" {
        return false;
    }
    sharing == "same" || name.ends_with("-dev") || ["libs", "libdevel"].contains(&section)
}
