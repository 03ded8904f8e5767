//! A compile in two stages, with the [repair](crate::repair) between them.
//!
//! ```text
//! source → clang, which optimises → IR → repair → clang, which only generates code → object
//! ```

use std::borrow::Cow;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::repair::{self, Hazard};
use crate::system::process::Command;
use crate::system::{files, interrupt};
use crate::toolchain::CLANG_TARGET;
use crate::wasm::is_bitcode;

/// Makes clang take IR as it is.
const KEEP_IR: [&str; 5] = ["-Xclang", "-disable-llvm-passes", "-Qunused-arguments", "-x", "ir"];

/// Clang otherwise verifies all IR that has debug information, in case that is of an older version.
const TRUST_DEBUG_INFO: [&str; 2] = ["-mllvm", "-disable-auto-upgrade-debug-info"];

/// For IR that we changed. Clang leaves its verifier off otherwise.
pub const VERIFY_IR: &str = "-fverify-intermediate-code";

const LAST_PHASE_FLAGS: [&str; 4] = ["-c", "-S", "--compile", "--assemble"];

/// The first stage has given these already.
const WARNINGS_ABOUT_FLAGS: [&str; 2] = ["-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument"];

#[derive(Clone)]
pub struct Staged {
    /// The whole compile as it would be in one stage, but without `-o`.
    pub optimizer: Command,
    /// Clang with the same flags for code generation, and no input or output.
    pub generator: Command,
    pub output: PathBuf,
    /// What clang takes `output` to be relative to. It is empty for our own.
    pub working_directory: PathBuf,
    pub rewrites: Rewrites,
}

#[derive(Debug, thiserror::Error)]
#[error("clang crashed")]
struct OptimizerCrashed;

/// What happens to the IR between the stages.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rewrites {
    /// The first stage has `-mtail-call` only for the sake of coroutines.
    pub confines_tail_calls: bool,
    /// The first stage may have the feature off, for the sake of landing pads.
    pub enables_exception_handling: bool,
    /// With `-flto` the link does this.
    pub repairs: bool,
    /// So it is with unoptimised C++. The IR then stays bitcode unless it has to be changed.
    pub seldom_repairs: bool,
    /// The optimiser crashes at some loops among WebAssembly's handlers. It then gets landing pads instead.
    pub survives_crash: bool,
    pub ignored_hazards: Vec<Hazard>,
}

impl Rewrites {
    pub fn are_needed(&self) -> bool {
        self.changes_features() || self.repairs
    }

    fn changes_features(&self) -> bool {
        self.confines_tail_calls || self.enables_exception_handling
    }
}

impl Staged {
    /// The commands of the two stages, to show them.
    pub fn commands(&self) -> [Command; 2] {
        [self.first_stage(&self.output), self.second_stage(&self.output.with_extension("ll"))]
    }

    pub fn run(&self) -> Result<()> {
        match self.run_stages() {
            Err(error) if error.is::<OptimizerCrashed>() => {
                let mut again = self.clone();
                super::compile::ask_for_landing_pads(&mut again.optimizer);
                again.rewrites =
                    Rewrites { enables_exception_handling: true, survives_crash: false, ..again.rewrites };
                again.run_stages()
            }
            outcome => outcome,
        }
    }

    fn run_stages(&self) -> Result<()> {
        let scratch = files::scratch()?;
        let ir_file = scratch.path().join("optimized.ll");
        let Some(mut ir) = self.optimize(&ir_file)? else { return Ok(()) };
        if is_bitcode((*ir).as_ref()) {
            let bitcode_file = ir_file.with_extension("bc");
            files::write_bytes(&bitcode_file, (*ir).as_ref())?;
            if !self.rewrites.changes_features() && repair::needs_no_repair((*ir).as_ref()) {
                return self.second_stage(&bitcode_file).run();
            }
            ir = print_bitcode(self.generator.program[0].as_ref(), &bitcode_file)?;
        }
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
        if rewrites.repairs {
            let repaired = repair::repair(&ir, &rewrites.ignored_hazards)?;
            if repaired.needs_names && !self.optimizer.args.iter().any(|arg| arg == repair::KEEP_NAMES) {
                let mut again = self.clone();
                again.optimizer.args([repair::KEEP_NAMES, "-w"]);
                return again.run();
            }
            if let Some(module) = repaired.module {
                ir = module.into();
                second_stage.arg(VERIFY_IR);
            }
        }
        files::write_bytes(&ir_file, ir.as_bytes())?;
        second_stage.run()
    }

    /// Runs the first stage and returns the IR, unless a flag made clang do something else.
    ///
    /// Clang names dependency files, time traces and much else after its output, so the IR goes
    /// there for a moment. `fallback` takes the place of an output that cannot be read back.
    fn optimize(&self, fallback: &Path) -> Result<Option<files::Contents>> {
        let file = self.working_directory.join(&self.output);
        let is_stream = self.output == Path::new("-") || file.exists() && !file.is_file();
        let (output, path) = if is_stream { (fallback, fallback) } else { (&*self.output, &*file) };
        let _ = std::fs::remove_file(path);
        interrupt::pending().paths.push(path.to_owned());
        let ir =
            self.run_first_stage(output).and_then(|()| path.exists().then(|| files::read(path)).transpose());
        if path.exists() {
            std::fs::remove_file(path).with_context(|| format!("cannot replace {}", path.display()))?;
        }
        interrupt::pending().paths.retain(|pending| pending != path);
        ir
    }

    fn run_first_stage(&self, output: &Path) -> Result<()> {
        let mut command = self.first_stage(output);
        // Standard input cannot be read twice.
        if !self.rewrites.survives_crash || command.args.iter().any(|arg| arg == "-") {
            return command.run();
        }
        let has_colours = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let flags =
            ["-fno-crash-diagnostics"].into_iter().chain(has_colours.then_some("-fcolor-diagnostics"));
        command.args.splice(..0, flags.map(Into::into));
        let said = command.capture()?;
        if !said.status.success() && memchr::memmem::find(&said.stderr, b"\nStack dump:\n").is_some() {
            return Err(OptimizerCrashed.into());
        }
        std::io::stdout().write_all(&said.stdout)?;
        std::io::stderr().write_all(&said.stderr)?;
        command.check(said.status)
    }

    fn first_stage(&self, output: &Path) -> Command {
        let mut command = self.optimizer.clone();
        command.args.retain(|arg| !LAST_PHASE_FLAGS.iter().any(|flag| arg == flag));
        // Bitcode takes a further step to repair, but a compiler cache may know no phase but `-c`.
        let has_launcher = command.program.len() > 1;
        let makes_bitcode = has_launcher || self.rewrites.seldom_repairs && !self.rewrites.changes_features();
        command.args([if makes_bitcode { "-c" } else { "-S" }, "-emit-llvm"]);
        command.arg("-o").arg(output);
        command
    }

    fn second_stage(&self, ir_file: &Path) -> Command {
        let mut command = self.generator.clone();
        if self.rewrites.repairs {
            command.args(repair::back_end_options(&self.rewrites.ignored_hazards));
        }
        command
            .args(TRUST_DEBUG_INFO)
            .args(WARNINGS_ABOUT_FLAGS)
            .args(KEEP_IR)
            .arg(ir_file)
            .arg("-o")
            .arg(&self.output);
        command
    }
}

/// Returns a bitcode file as text, which it writes beside it.
pub fn print_bitcode(clang: &Path, bitcode_file: &Path) -> Result<files::Contents> {
    let text_file = bitcode_file.with_extension("txt");
    convert_ir(clang, &["-S"], bitcode_file, &text_file)?;
    files::read(&text_file)
}

/// Writes IR in the form that `flags` ask for, and changes nothing in it.
pub fn convert_ir(clang: &Path, flags: &[&str], input: &Path, output: &Path) -> Result<()> {
    let mut command = Command::new(clang);
    command.args([CLANG_TARGET, "-w", "-emit-llvm", repair::KEEP_NAMES]).args(flags).args(KEEP_IR);
    command.arg(input).arg("-o").arg(output).read().map(drop)
}
