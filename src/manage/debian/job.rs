//! Builds one source, from its dependencies to its place in the repository.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use object::read::archive::ArchiveFile;

use super::control::{self, Paragraph, field};
use super::dependencies::Dependencies;
use super::repository::Repository;
use super::source::Source;
use super::{Step, build, order, runtime_package, stage};
use crate::system::files;
use crate::system::process::{Command, ToolFailed, joined};
use crate::toolchain::Toolchain;

pub struct Job<'j> {
    pub source: &'j Source,
    pub repository: &'j Repository,
    pub toolchain: &'j Toolchain,
    pub profiles: &'j [String],
    pub has_plain_names: bool,
}

pub struct Outcome {
    /// False if an earlier run has built the same.
    pub is_new: bool,
    pub packages: Vec<String>,
}

impl Job<'_> {
    /// The log ends with the cause of a failure.
    pub fn run(&self, dependencies: &Result<Dependencies>) -> Result<Outcome> {
        let log = self.record("log");
        let dependencies = dependencies.as_ref().map_err(|error| anyhow!("{error:#}"));
        let outcome = dependencies.and_then(|dependencies| self.build_if_needed(dependencies));
        if let Err(error) = &outcome {
            writeln!(
                File::options().create(true).append(true).open(log)?,
                "lind-toolchain: error: {error:#}"
            )?;
        }
        let packages = self.repository.packages_of(&self.source.name)?;
        let names = packages.iter().map(|package| field(package, "Package").to_owned());
        Ok(Outcome { is_new: outcome?, packages: names.filter(|name| !name.ends_with("-dbgsym")).collect() })
    }

    fn record(&self, kind: &str) -> PathBuf {
        self.repository.record(&self.source.name, kind)
    }

    fn build_if_needed(&self, dependencies: &Dependencies) -> Result<bool> {
        let available = self.repository.packages()?;
        let inputs = self.hash_inputs(dependencies, &available)?;
        let is_new = !self.repository.is_current(&self.source.name, &inputs)?;
        if is_new {
            let log = File::create(self.record("log"))?;
            check(dependencies, &available)?;
            let work = self.record("work");
            remove_tree(&work)?;
            self.install_dependencies(dependencies, &available, &work.join(stage::ROOT), &log)?;
            let packages = self.build(&work, &log)?;
            self.repository.add(&self.source.name, &packages, &inputs)?;
            remove_tree(&work)?;
        }
        if self.source.parent() != self.repository.dir {
            for package in self.repository.packages_of(&self.source.name)? {
                let name = field(&package, "Filename");
                files::copy(&self.repository.dir.join(name), &self.source.parent().join(name))?;
            }
        }
        Ok(is_new)
    }

    fn hash_inputs(&self, dependencies: &Dependencies, available: &[Paragraph]) -> Result<String> {
        let mut hash = blake3::Hasher::new();
        self.source.hash_into(&mut hash)?;
        let used = order::reachable(&dependencies.wasm32, available.iter().enumerate());
        let mut facts: Vec<String> =
            used.iter().map(|(_, package)| field(package, "SHA256").to_owned()).collect();
        let variables =
            std::env::vars_os().map(|(name, value)| format!("{}={}", name.display(), value.display()));
        facts.extend(variables.filter(|variable| variable.starts_with("DEB_")));
        facts.sort();
        facts.extend([self.profiles.join(" "), self.toolchain.fingerprint()]);
        facts.extend(self.has_plain_names.then(|| "plain names".into()));
        Ok(hash.update(facts.join("\n").as_bytes()).finalize().to_string())
    }

    fn install_dependencies(
        &self,
        dependencies: &Dependencies,
        available: &[Paragraph],
        root: &Path,
        log: &File,
    ) -> Result<()> {
        let install = |wanted: &[&str]| {
            Step::command("install")?.args([root, &self.repository.dir]).arg("--").args(wanted).run_into(log)
        };
        let mut wanted = vec![runtime_package::NAME];
        wanted.extend(dependencies.wasm32.iter().filter_map(|relation| first_available(relation, available)));
        install(&wanted).map_err(|error| own_cause(error, "cannot install its wasm32 build dependencies"))?;

        // A module can start only other modules, so tests gain by a shell and the basic tools. They may be
        // uninstallable while the repository is young, which only leaves the tests without.
        let has_essentials = available.iter().any(|package| field(package, "Essential") == "yes");
        if has_essentials && !self.profiles.iter().any(|profile| profile == "nocheck") {
            _ = install(&["?essential"]);
        }
        Ok(())
    }

    fn build(&self, work: &Path, log: &File) -> Result<Vec<PathBuf>> {
        let copy = work.join(build::SOURCE);
        files::create_dir(&copy)?;
        // make goes by the files' times.
        Command::new("cp")
            .args(["-RT", "--preserve=mode,timestamps,links"])
            .args([&self.source.dir, &copy])
            .read()?;

        let kinds = if self.source.needs_independent_packages() { "--build=binary" } else { "--build=any" };
        let mut step = Step::command("build")?;
        if self.has_plain_names {
            step.arg("--plain-names");
        }
        step.arg(work).args(["--", kinds]).arg(joined("--build-profiles=", self.profiles.join(",")));
        if let Err(error) = step.run_into(log) {
            // Our strip refuses an ELF file before it is packed, and that is the cause to name.
            for package in &self.source.binaries {
                let name = field(package, "Package");
                check_has_no_elf(name, &copy.join("debian").join(name))?;
            }
            return Err(own_cause(error, "dpkg-buildpackage failed"));
        }
        let packages = build::results(work)?;
        ensure!(!packages.is_empty(), "it has no binary package for wasm32");
        for package in &packages {
            let tree = work.join("unpacked");
            Command::new("dpkg-deb").arg("--raw-extract").args([package, &tree]).read()?;
            check_has_no_elf(&package.file_name().unwrap_or_default().to_string_lossy(), &tree)?;
            remove_tree(&tree)?;
        }
        Ok(packages)
    }
}

/// A step's own words are in the log.
fn own_cause(error: anyhow::Error, cause: &'static str) -> anyhow::Error {
    if error.is::<ToolFailed>() { anyhow!(cause) } else { error.context(cause) }
}

/// The first alternative that the repository has, in a version that will do.
fn first_available<'p>(relation: &str, available: &'p [Paragraph]) -> Option<&'p str> {
    relation.split('|').find_map(|alternative| {
        let found = available.iter().find(|package| control::satisfies(package, alternative))?;
        Some(field(found, "Package"))
    })
}

fn check(dependencies: &Dependencies, available: &[Paragraph]) -> Result<()> {
    let wasm32 = dependencies.wasm32.iter().filter(|relation| first_available(relation, available).is_none());
    let mut missing: Vec<String> = wasm32.map(|relation| format!("{relation} (wasm32)")).collect();
    missing.extend(dependencies.missing_native.iter().map(|relation| format!("{relation} (native)")));
    ensure!(missing.is_empty(), "missing build dependencies: {}", missing.join(", "));
    Ok(())
}

/// Rules that call `gcc` by that name build for this machine without a word.
fn check_has_no_elf(package: &str, tree: &Path) -> Result<()> {
    let is_elf = |bytes: &[u8]| bytes.starts_with(&object::elf::ELFMAG);
    let entries = walkdir::WalkDir::new(tree).sort_by_file_name().into_iter().flatten();
    for entry in entries.filter(|entry| entry.file_type().is_file()) {
        let contents = files::read(entry.path())?;
        let bytes = (*contents).as_ref();
        let members = ArchiveFile::parse(bytes).into_iter().flat_map(|archive| archive.members().flatten());
        if is_elf(bytes) || members.flat_map(|member| member.data(bytes)).any(is_elf) {
            bail!(
                "{package} holds an ELF file of this machine, /{}; if its rules call gcc by that name, try --plain-names",
                entry.path().strip_prefix(tree)?.display()
            );
        }
    }
    Ok(())
}

/// Tests leave folders that their owner may not enter.
fn remove_tree(dir: &Path) -> Result<()> {
    if dir.exists() {
        Command::new("chmod").args(["-R", "u+rwX", "--"]).arg(dir).read()?;
        fs::remove_dir_all(dir).with_context(|| format!("cannot remove {}", dir.display()))?;
    }
    Ok(())
}
