//! What the test programs share: finding tools, running them, and declaring tests that may skip.

#![allow(dead_code, reason = "each test program uses its own part")]

pub mod cases;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};
use libtest_mimic::{Arguments, Trial};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn existing(path: PathBuf) -> Option<PathBuf> {
    path.exists().then_some(path)
}

/// Outside test material, which lies beside the repository.
pub fn shared(name: &str) -> Option<PathBuf> {
    existing(repository().join("../shared").join(name))
}

/// Something that `scripts/test` installs, such as `sources/lua5.4` or `binaryen/bin/wasm-opt`.
pub fn dependency(name: &str) -> Option<PathBuf> {
    let default = || Some(std::env::home_dir()?.join(".cache/lind-cc-dev"));
    existing(std::env::var_os("LIND_CC_DEPS").map(PathBuf::from).or_else(default)?.join(name))
}

pub fn program(name: &str) -> Option<PathBuf> {
    which::which(name).ok()
}

pub fn clang(version: u32) -> Option<PathBuf> {
    program(&format!("clang-{version}")).or_else(|| dependency(&format!("llvm{version}/bin/clang")))
}

/// `PATH` with `dir` in front.
pub fn path_with(dir: &Path) -> Result<std::ffi::OsString> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    Ok(std::env::join_paths([dir.to_owned()].into_iter().chain(std::env::split_paths(&path)))?)
}

pub fn lind_root() -> Option<PathBuf> {
    std::env::var_os("LIND_WASM_ROOT").filter(|root| !root.is_empty()).map(PathBuf::from)
}

/// The seeds of a generator: `LIND_CC_FUZZ_RUNS` of them, from `LIND_CC_FUZZ_SEED`.
pub fn seeds(default_runs: u64) -> Result<std::ops::Range<u64>> {
    let setting =
        |name, default| std::env::var(name).map_or(Ok(default), |value| value.parse().context(name));
    let first = setting("LIND_CC_FUZZ_SEED", 0)?;
    Ok(first..first + setting("LIND_CC_FUZZ_RUNS", default_runs)?)
}

/// Our tools, set up for one profile and one clang whatever the environment says.
#[derive(Clone, Debug)]
pub struct Tools {
    pub clang: PathBuf,
    pub lind: Option<PathBuf>,
}

impl Tools {
    pub fn wasi(clang_version: u32) -> Option<Self> {
        Some(Self { clang: clang(clang_version)?, lind: None })
    }

    pub fn lind(clang_version: u32) -> Option<Self> {
        Some(Self { clang: clang(clang_version)?, lind: Some(lind_root()?) })
    }

    /// One of our programs, such as `lind-cc`, to run in `dir`.
    pub fn command(&self, tool: &str, dir: &Path) -> Command {
        self.configure(Command::new(Path::new(env!("CARGO_BIN_EXE_lind-cc")).with_file_name(tool)), dir)
    }

    /// Gives any command our settings.
    pub fn configure(&self, mut command: Command, dir: &Path) -> Command {
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("LIND_")) {
            command.env_remove(name);
        }
        command.env("LIND_CLANG", &self.clang).envs(self.lind.iter().map(|root| ("LIND_WASM_ROOT", root)));
        command.current_dir(dir).stdin(std::process::Stdio::null());
        command
    }

    /// Runs `lind-cc` in `dir`. It must succeed in silence.
    pub fn cc(&self, dir: &Path, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<()> {
        let output = succeed(self.command("lind-cc", dir).arg("--lind-verify").args(args))?;
        ensure!(output.stderr.is_empty(), "lind-cc said:\n{}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }

    /// Runs a module with `lind-run` in `dir`, and returns what it prints. A hang is a failure.
    pub fn run(&self, dir: &Path, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        stdout(self.runner(dir).args(args))
    }

    /// `lind-run`, with a time limit.
    pub fn runner(&self, dir: &Path) -> Command {
        self.configure(time_limited(env!("CARGO_BIN_EXE_lind-run")), dir)
    }

    /// A program that comes with our clang.
    pub fn llvm_tool(&self, name: &str) -> PathBuf {
        self.clang.canonicalize().unwrap_or_else(|_| self.clang.clone()).with_file_name(name)
    }
}

/// A command that cannot hang the tests. It inherits no ignored signal, as from `nohup` or a background job.
pub fn time_limited(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--signal=KILL", "120", "env", "--default-signal"]).arg(program);
    command
}

pub fn succeed(command: &mut Command) -> Result<Output> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "{command:?} ended with {}:\n{}{err}", output.status, last_lines(&out));
    Ok(output)
}

/// A build prints much, and its end is what tells.
fn last_lines(text: &str) -> &str {
    text.rmatch_indices('\n').nth(30).map_or(text, |(position, _)| &text[position + 1..])
}

pub fn stdout(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8_lossy(&succeed(command)?.stdout).into_owned())
}

/// Runs a command that must fail with a message and no crash, and returns the message.
pub fn fail(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let message = String::from_utf8_lossy(&output.stderr).into_owned();
    let failed_cleanly = output.status.code().is_some_and(|code| code != 0) && !message.contains("panicked");
    ensure!(failed_cleanly && !message.is_empty(), "{command:?} ended with {}:\n{message}", output.status);
    Ok(message)
}

/// A test that gets what it `needs` and a scratch folder. Without what it needs it is ignored,
/// unless a Lind tree is named: that asks for every test, so it fails.
pub fn trial<T: Send + 'static>(
    name: impl Into<String>,
    needs: Option<T>,
    test: impl FnOnce(T, &Path) -> Result<()> + Send + 'static,
) -> Trial {
    let is_missing = needs.is_none();
    let run = move || {
        let dir = tempfile::tempdir()?;
        test(needs.context("something that this test needs is not installed")?, dir.path())
    };
    Trial::test(name, move || run().map_err(|error| format!("{error:#}").into()))
        .with_ignored_flag(is_missing && lind_root().is_none())
}

pub fn run_trials(trials: Vec<Trial>) -> std::process::ExitCode {
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
