//! Commands as plain values, and running them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ExitStatus, Output};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use super::{files, interrupt};

/// Above this size the arguments go through a response file, well within what Linux allows.
const MAX_COMMAND_LINE: usize = 100_000;

/// A child has failed, and has said why. We only pass its status on.
#[derive(Debug, thiserror::Error)]
#[error("a tool failed with status {0}")]
pub struct ToolFailed(pub u8);

/// A program and its arguments.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Command {
    /// The program, after whatever launches it.
    pub program: Vec<OsString>,
    pub args: Vec<OsString>,
}

impl Command {
    pub fn new(program: impl Into<OsString>) -> Self {
        Self { program: vec![program.into()], args: Vec::new() }
    }

    pub fn arg(&mut self, arg: impl AsRef<OsStr>) -> &mut Self {
        self.args([arg])
    }

    pub fn args(&mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// The command as `clang -###` prints one, which a shell can run and build systems can parse.
    pub fn line(&self) -> Vec<u8> {
        let words = self.program.iter().chain(&self.args);
        words
            .flat_map(|word| [b" ".to_vec(), quote(word.as_bytes())])
            .chain([b"\n".to_vec()])
            .flatten()
            .collect()
    }

    /// Runs the command on our own standard streams.
    pub fn run(&self) -> Result<()> {
        self.check(self.execute(|command| command)?.status)
    }

    /// Runs the command without input, and with both its outputs in a file.
    pub fn run_into(&self, log: &std::fs::File) -> Result<()> {
        let log = log.try_clone()?;
        self.check(self.execute(|command| command.stdin_null().stderr_to_stdout().stdout_file(log))?.status)
    }

    /// Runs the command and returns what it printed. Its status is for [`Self::check`].
    pub fn capture(&self) -> Result<Output> {
        self.execute(|command| command.stdout_capture().stderr_capture())
    }

    /// Runs the command and returns its standard output. If it fails, the error has what it said.
    pub fn read(&self) -> Result<String> {
        let output = self.capture()?;
        let complaint =
            || anyhow!("{} failed:\n{}", self.name(), String::from_utf8_lossy(&output.stderr).trim_end());
        self.check(output.status)
            .map_err(|error| if error.is::<ToolFailed>() { complaint() } else { error })?;
        Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
    }

    /// Becomes the command, which saves a process, and so returns only an error or after a long one.
    pub fn exec(&self) -> Result<()> {
        if self.is_too_long() {
            return self.run();
        }
        let error = self.to_std().exec();
        Err(error).with_context(|| format!("cannot run {}", self.name()))
    }

    pub fn to_std(&self) -> std::process::Command {
        let mut command = std::process::Command::new(&self.program[0]);
        command.args(&self.program[1..]).args(&self.args);
        command
    }

    pub fn check(&self, status: ExitStatus) -> Result<()> {
        match (status.code(), status.signal()) {
            (Some(0), _) => Ok(()),
            (Some(code), _) => Err(ToolFailed(code as u8).into()),
            (None, signal) => Err(anyhow!("{} was killed by signal {}", self.name(), signal.unwrap_or(0))),
        }
    }

    fn name(&self) -> std::ffi::os_str::Display<'_> {
        self.program[0].display()
    }

    fn is_too_long(&self) -> bool {
        self.args.iter().map(|arg| arg.len() + 1).sum::<usize>() > MAX_COMMAND_LINE
    }

    fn execute(&self, configure: impl FnOnce(duct::Expression) -> duct::Expression) -> Result<Output> {
        let scratch = self.is_too_long().then(files::scratch).transpose()?;
        let mut args = self.args.clone();
        if let Some(scratch) = &scratch {
            let file = scratch.path().join("arguments");
            files::write_bytes(&file, &Self { program: Vec::new(), args }.line())?;
            args = vec![joined("@", file)];
        }
        let command =
            configure(duct::cmd(&self.program[0], self.program[1..].iter().chain(&args)).unchecked());
        let mut pending = interrupt::pending();
        let child = Arc::new(command.start().with_context(|| format!("cannot run {}", self.name()))?);
        pending.children.push(Arc::clone(&child));
        drop(pending);
        let output = child.wait().cloned();
        // If an interrupt killed the child, this waits for the process to end instead of reporting it.
        interrupt::pending().children.retain(|other| !Arc::ptr_eq(other, &child));
        Ok(output?)
    }
}

/// Quotes in the way that both a shell and a response file read.
fn quote(word: &[u8]) -> Vec<u8> {
    if !word.is_empty() && word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_+=/.,:@".contains(byte))
    {
        return word.to_vec();
    }
    let escaped =
        word.iter().flat_map(|&byte| b"\"\\$`".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
    [b'"'].into_iter().chain(escaped).chain([b'"']).collect()
}

/// A flag with its value attached.
pub fn joined(flag: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut word = OsString::from(flag);
    word.push(value);
    word
}
