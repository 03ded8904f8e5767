//! A compile in two stages, with the [repair](crate::repair) between them.
//!
//! ```text
//! source → clang, which optimises → IR → repair → clang, which only generates code → object
//! ```

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::repair::{self, Hazard};
use crate::system::process::Command;
use crate::system::{files, interrupt};

/// Makes clang take IR as it is.
pub const KEEP_IR: [&str; 5] = ["-Xclang", "-disable-llvm-passes", "-Qunused-arguments", "-x", "ir"];

/// For IR that we changed. Clang leaves its verifier off otherwise.
pub const VERIFY_IR: &str = "-fverify-intermediate-code";

/// The first stage has given these already.
const WARNINGS_ABOUT_FLAGS: [&str; 2] = ["-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument"];

pub struct Staged {
    /// The whole compile as it would be in one stage, but without `-o`.
    pub optimizer: Command,
    /// Clang with the same flags for code generation, and no input or output.
    pub generator: Command,
    pub output: PathBuf,
    pub rewrites: Rewrites,
}

/// What happens to the IR between the stages.
#[derive(Debug, Default, PartialEq)]
pub struct Rewrites {
    /// The first stage has `-mtail-call` only for the sake of coroutines.
    pub confines_tail_calls: bool,
    /// The first stage may have the feature off, for the sake of landing pads.
    pub enables_exception_handling: bool,
    /// With `-flto` the link does this.
    pub repairs: bool,
    pub ignored_hazards: Vec<Hazard>,
}

impl Rewrites {
    pub fn are_needed(&self) -> bool {
        self.confines_tail_calls || self.enables_exception_handling || self.repairs
    }
}

impl Staged {
    /// The two commands, to show them.
    pub fn commands(&self) -> [Command; 2] {
        [self.first_stage(&self.output), self.second_stage(&self.output.with_extension("ll"))]
    }

    pub fn run(&self) -> Result<()> {
        let scratch = files::scratch()?;
        let ir_file = scratch.path().join("optimized.ll");
        let Some(ir) = self.optimize(&ir_file)? else { return Ok(()) };
        // Only the comment that names the source can be other than ASCII.
        let text = String::from_utf8_lossy((*ir).as_ref());
        // Clang cannot read the summary for LTO that it prints last. The second stage makes another.
        let mut ir = Cow::from(text.find("\n^0 = ").map_or(&*text, |summary| &text[..=summary]));
        let rewrites = &self.rewrites;
        if rewrites.confines_tail_calls {
            ir = repair::keep_only_required_tail_calls(&ir).into();
        }
        if rewrites.enables_exception_handling {
            ir = repair::enable_exception_handling(&ir).into();
        }
        let mut second_stage = self.second_stage(&ir_file);
        if rewrites.repairs
            && let Some(repaired) = repair::repair(&ir, &rewrites.ignored_hazards)?
        {
            ir = repaired.into();
            second_stage.arg(VERIFY_IR);
        }
        files::write_bytes(&ir_file, ir.as_bytes())?;
        second_stage.run()
    }

    /// Runs the first stage and returns the IR, unless a flag made clang do something else.
    ///
    /// Clang names dependency files, time traces and much else after its output, so the IR goes
    /// there for a moment. `fallback` takes the place of an output that cannot be read back.
    fn optimize(&self, fallback: &Path) -> Result<Option<files::Contents>> {
        let is_stream = self.output == Path::new("-") || self.output.exists() && !self.output.is_file();
        let path = if is_stream { fallback } else { &self.output };
        let _ = std::fs::remove_file(path);
        interrupt::pending().paths.push(path.to_owned());
        let ir =
            self.first_stage(path).run().and_then(|()| path.exists().then(|| files::read(path)).transpose());
        if path.exists() {
            std::fs::remove_file(path).with_context(|| format!("cannot replace {}", path.display()))?;
        }
        interrupt::pending().paths.retain(|pending| pending != path);
        ir
    }

    fn first_stage(&self, output: &Path) -> Command {
        let mut command = self.optimizer.clone();
        // Compiler caches and distcc know `-c` best. But with `-save-temps` clang runs several
        // jobs, and each would get what follows `-Xclang`.
        let is_save_temps =
            |arg: &OsStr| arg.to_string_lossy().trim_start_matches('-').starts_with("save-temps");
        if command.args.iter().any(|arg| is_save_temps(arg)) {
            command.args(["-S", "-emit-llvm", "-Qunused-arguments"]);
        } else {
            command.args(["-Xclang", "-emit-llvm"]);
        }
        command.arg("-o").arg(output);
        command
    }

    fn second_stage(&self, ir_file: &Path) -> Command {
        let mut command = self.generator.clone();
        if self.rewrites.repairs {
            command.args(repair::back_end_options(&self.rewrites.ignored_hazards));
        }
        command.args(WARNINGS_ABOUT_FLAGS).args(KEEP_IR).arg(ir_file).arg("-o").arg(&self.output);
        command
    }
}
