//! The commands. Each `main` in `src/bin` calls one function here.

mod binutils;
pub mod cc;
mod lind_compile;
pub mod opt;
pub mod run;
mod strip;
pub mod toolchain;

use std::process::ExitCode;

use crate::system::process::ToolFailed;
use crate::system::threads;

/// Runs a command, and turns its outcome into a message and a status.
fn exit_with(tool: &str, command: impl FnOnce() -> anyhow::Result<()>) -> ExitCode {
    threads::connect();
    let Err(error) = command() else { return ExitCode::SUCCESS };
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        let _ = usage.print();
        return ExitCode::from(usage.exit_code() as u8);
    }
    if let Some(&ToolFailed(status)) = error.downcast_ref() {
        return ExitCode::from(status);
    }
    // A reader such as `head` has left early.
    if error
        .downcast_ref()
        .is_some_and(|error: &std::io::Error| error.kind() == std::io::ErrorKind::BrokenPipe)
    {
        return ExitCode::FAILURE;
    }
    eprintln!("{tool}: error: {error:#}");
    ExitCode::FAILURE
}
