//! Passes on what wasm-ld says, and adds what it cannot know.

use std::io::Write;
use std::process::Output;

use anyhow::{Result, bail};

use super::{CxxLinkage, Link, inputs, modes, trace};
use crate::analysis::Summary;
use crate::toolchain::Toolchain;
use crate::wasm::{self, FunctionSource, Module};

const NO_CXX_RUNTIME: &str = "this program throws or catches C++ exceptions, and the runtime for them is not built.\n\
    Build it once with `lind-toolchain build-cxx LLVM_SOURCE`, and compile again.";

const NO_DYNAMIC_CXX: &str = "the sysroot's libc++ only serves static executables, and the C++ runtime is not built.\n\
    Build it once with `lind-toolchain build-cxx LLVM_SOURCE`, and compile again.";

/// What only a typed `catch` needs, and a libc++ without exceptions lacks.
const PERSONALITY: &str = "_Unwind_CallPersonality";

impl Link {
    pub(super) fn review(&self, toolchain: &Toolchain, output: &Output) -> Result<()> {
        let (said, complaints) =
            (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        let references =
            trace::references(&said, self.libc.as_ref().map_or(&toolchain.sysroot.lib, |libc| &libc.dir));
        modes::check_inputs(toolchain, &references)?;
        if self.is_static_by_need && references.iter().any(|&(_, symbol)| symbol == "dlopen") {
            bail!(NO_DYNAMIC_CXX);
        }
        if !output.status.success() {
            for (path, _) in &self.inputs.files {
                if let Some(damage) = inputs::find_damage(path) {
                    bail!("{}: {damage}", path.display());
                }
            }
            if self.cxx == CxxLinkage::WithoutExceptions
                && [PERSONALITY, "__wasm_lpad_context"].iter().any(|name| complaints.contains(name))
            {
                bail!(NO_CXX_RUNTIME);
            }
            let blames_libcxx =
                |line: &str| line.contains("libc++") && line.ends_with("recompile with -fPIC");
            if self.cxx == CxxLinkage::WithoutExceptions && complaints.lines().any(blames_libcxx) {
                bail!(NO_DYNAMIC_CXX);
            }
        }

        let is_ours = |line: &&[u8]| trace::parse(String::from_utf8_lossy(line).trim_end()).is_some();
        let lines = output.stdout.split_inclusive(|&byte| byte == b'\n');
        std::io::stdout().write_all(&lines.filter(|line| !is_ours(line)).collect::<Vec<_>>().concat())?;
        std::io::stderr().write_all(&output.stderr)?;
        self.command.check(output.status)?;

        // Probes call functions through wrong prototypes on purpose.
        let is_fatal =
            |line: &str| line.contains("warning: ") && !line.contains("function signature mismatch");
        if self.request.fatal_warnings && complaints.lines().any(is_fatal) {
            bail!("the linker's warnings are errors because of --fatal-warnings");
        }
        Ok(())
    }

    /// Refuses a program whose own code throws, if the runtime cannot. libc++'s headers throw too,
    /// but only where the program would otherwise have to abort.
    pub(super) fn check_throws(&self, module: &Module) -> Result<()> {
        if self.cxx != CxxLinkage::WithoutExceptions {
            return Ok(());
        }
        if module.find_function(PERSONALITY).is_some() {
            bail!(NO_CXX_RUNTIME);
        }
        let Some(throw) = module.find_function("__cxa_throw") else { return Ok(()) };
        for function in module.function_indices() {
            let is_libcxx = module
                .symbol(function)
                .is_some_and(|name| name.contains("std::") && name.contains("::__throw_"));
            if !is_libcxx
                && matches!(module.functions[function].source, FunctionSource::Input(..))
                && Summary::of(&wasm::decode(module, function)?).callees.contains(&throw)
            {
                bail!(NO_CXX_RUNTIME);
            }
        }
        Ok(())
    }
}
