//! Tests the commands as users call them: from a shell, out of an installed prefix.
//!
//! Each `test_NAME() {` in `checks/*.sh` is a test, which runs on both profiles with the helpers of
//! `prelude.sh`. A comment on that line may name one profile, and programs that the test needs.

mod options;
#[path = "../support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::Result;
use libtest_mimic::Trial;
use support::Tools;

const PROFILES: [&str; 2] = ["wasi", "lind"];

#[derive(Clone)]
struct Installation {
    profile: &'static str,
    tools: Tools,
    prefix: PathBuf,
}

impl Installation {
    fn new(profile: &'static str, tools: Tools, parent: &Path) -> Result<Self> {
        let prefix = parent.join(profile);
        support::succeed(tools.command("lind-toolchain", parent).arg("install").arg(&prefix))?;
        Ok(Self { profile, tools, prefix })
    }

    fn run(&self, file: &Path, function: &str, dir: &Path) -> Result<()> {
        let mut bash = self.tools.configure(Command::new("env"), dir);
        // bash cannot undo a signal that `nohup` or a background job ignores.
        bash.args(["--default-signal", "bash"]);
        bash.arg(support::repository().join("tests/tools/prelude.sh")).arg(file).arg(function);
        bash.env("PREFIX", &self.prefix)
            .env("PROFILE", self.profile)
            .env("REPOSITORY", support::repository());
        support::succeed(bash.env("BUILT", Path::new(env!("CARGO_BIN_EXE_lind-cc")).with_file_name("")))
            .map(drop)
    }
}

/// A program, or `binfmt_misc` for a kernel that lets a user namespace have its own.
fn is_at_hand(name: &str) -> bool {
    if name != "binfmt_misc" {
        return support::program(name).is_some();
    }
    let mut unshare = Command::new("unshare");
    support::succeed(unshare.args(["-rm", "mount", "-t", name, name, "/proc/sys/fs/binfmt_misc"])).is_ok()
}

fn trials_of(file: &Path, installations: &[Option<Installation>]) -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for line in std::fs::read_to_string(file)?.lines().filter(|line| line.starts_with("test_")) {
        let (function, comment) = line.split_once("() {").unwrap_or((line, ""));
        let (profiles, programs): (Vec<_>, Vec<_>) = comment
            .split([' ', '#'])
            .filter(|word| !word.is_empty())
            .partition(|word| PROFILES.contains(word));
        let has_programs = programs.iter().all(|name| is_at_hand(name));
        for (profile, installation) in PROFILES.iter().zip(installations) {
            if profiles.is_empty() || profiles.contains(profile) {
                let topic = file.file_stem().unwrap_or_default().display();
                let name = format!("{profile}::{topic}::{}", function.trim_start_matches("test_"));
                let (file, function) = (file.to_owned(), function.to_owned());
                let needs = installation.clone().filter(|_| has_programs);
                trials.push(support::trial(name, needs, move |installed, dir| {
                    installed.run(&file, &function, dir)
                }));
            }
        }
    }
    Ok(trials)
}

fn main() -> Result<ExitCode> {
    let parent = tempfile::tempdir()?;
    let mut installations = Vec::new();
    for (profile, tools) in PROFILES.into_iter().zip([Tools::wasi(19), Tools::lind(18)]) {
        installations.push(tools.map(|tools| Installation::new(profile, tools, parent.path())).transpose()?);
    }
    let mut trials: Vec<_> = options::trials().collect();
    for entry in walkdir::WalkDir::new(support::repository().join("tests/tools/checks"))
        .min_depth(1)
        .sort_by_file_name()
    {
        trials.extend(trials_of(entry?.path(), &installations)?);
    }
    Ok(support::run_trials(trials))
}
