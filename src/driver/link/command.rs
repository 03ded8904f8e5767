//! The wasm-ld command. We call it ourselves: clang would pick the wrong start files, and run any
//! `wasm-opt` that it finds.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use super::{CxxLinkage, Kind, Link, trace};
use crate::driver::invocation::Invocation;
use crate::lind;
use crate::passes::entry::MAIN_SYMBOLS;
use crate::system::process::{Command, joined};
use crate::toolchain::{SetjmpMode, Shim, Shims, Toolchain};

/// What Lind gives a dynamic executable, and Linux any program.
const STACK_SIZE: &str = "8388608";

/// The first wasm-ld that has `--allow-multiple-definition`.
const ALLOWS_DUPLICATES_SINCE: u32 = 20;

/// Bitcode is compiled at the link, so the code generator needs these again.
const LTO_EXCEPTION_FLAGS: [&str; 3] = ["-wasm-enable-eh", "-wasm-enable-sjlj", "-exception-model=wasm"];

impl Link {
    pub(super) fn build_command(&self, toolchain: &Toolchain, invocation: &Invocation) -> Result<Command> {
        let mut command = Command::new(toolchain.llvm.tool("wasm-ld")?);
        command.args(["-m", "wasm32"]).arg(joined("-L", &toolchain.sysroot.lib));
        if self.kind == Kind::Relocatable {
            command.arg("-r");
        } else {
            self.add_layout_flags(&mut command, toolchain);
            self.add_export_flags(&mut command, invocation);
        }
        add_lto_flags(&mut command, toolchain, invocation);
        if self.request.allows_duplicates && toolchain.llvm.version()? >= ALLOWS_DUPLICATES_SINCE {
            command.arg("--allow-multiple-definition");
        }
        if self.request.strip >= crate::Strip::Debug {
            command.arg("--strip-debug");
        }
        command.args(&self.request.passed);

        let shims = Shims::get(toolchain)?;
        let start_files = self.start_files(toolchain, invocation, &shims);
        command.args(&start_files);
        // libtool copies our start files from the output of -v, and passes them back.
        for (path, whole) in self.inputs.files.iter().filter(|input| !start_files.contains(&input.0)) {
            add_file(&mut command, path.clone(), *whole);
        }
        if self.kind != Kind::Relocatable {
            self.add_runtime(&mut command, toolchain, invocation, &shims)?;
        }
        command.arg("-o").arg(&self.linked);
        Ok(command)
    }

    fn add_layout_flags(&self, command: &mut Command, toolchain: &Toolchain) {
        command.args(toolchain.profile().link_flags).args(trace::flags());
        match self.kind {
            Kind::Dynamic => command.arg("-pie").args(toolchain.profile().dynamic_link_flags),
            Kind::Shared => command
                .arg("-shared")
                .args(toolchain.profile().dynamic_link_flags)
                .args(self.request.is_symbolic.then_some("-Bsymbolic")),
            _ => {
                let stack_size =
                    joined("stack-size=", self.request.stack_size.as_deref().unwrap_or(STACK_SIZE.as_ref()));
                // Below the data, an overflowing stack cannot overwrite it.
                command
                    .args(toolchain.profile().static_link_flags)
                    .args(["--stack-first", "-z"])
                    .arg(stack_size);
                command.args((self.request.check_undefined == Some(false)).then_some("--allow-undefined"))
            }
        };
    }

    fn add_export_flags(&self, command: &mut Command, invocation: &Invocation) {
        let export = |symbol: &str| OsString::from(format!("--export-if-defined={symbol}"));
        // wasm-ld writes no names for tags, so the passes know them by these exports.
        command.arg(export(lind::LONGJMP_TAG));
        // The flag would link the C++ tag into every C module. Where it is needed, it exports itself.
        if !(self.kind.is_dynamic() && self.cxx == CxxLinkage::None) {
            command.arg(export(lind::CPP_TAG));
        }
        if self.kind != Kind::Shared && !invocation.no_start_files {
            command.args(
                MAIN_SYMBOLS.iter().flat_map(|main| [format!("--undefined={main}").into(), export(main)]),
            );
            command.arg(export(lind::GRATE_ENTRY));
        }
        if self.kind == Kind::Dynamic {
            let exports_all = self.request.exports.all
                || self.filter.needs_all_exported()
                || self.cxx == CxxLinkage::Exported;
            command
                .args(exports_all.then_some("--export-dynamic"))
                .args(self.wanted_by_libraries().into_iter().map(export));
        }
    }

    fn start_files(&self, toolchain: &Toolchain, invocation: &Invocation, shims: &Shims) -> Vec<PathBuf> {
        let own: &[Shim] = match self.kind {
            Kind::Relocatable => return Vec::new(),
            Kind::Shared => &[Shim::LibraryStart],
            _ if invocation.no_start_files => &[],
            Kind::Static => &[Shim::StaticCrt1, Shim::Start],
            Kind::Dynamic => &[Shim::DynamicCrt1, Shim::Start, Shim::LibraryQueue],
        };
        let mut chosen = own.to_vec();
        let can_throw = !matches!(self.cxx, CxxLinkage::None | CxxLinkage::WithoutExceptions);
        if can_throw && own.contains(&Shim::Start) {
            chosen.push(Shim::Uncaught);
        }
        if toolchain.profile().is_lind {
            chosen.push(Shim::ThreadLocals);
            if own.contains(&Shim::StaticCrt1) {
                chosen.push(Shim::GrateStacks);
            }
        }
        chosen.into_iter().map(|shim| shims.path(shim)).collect()
    }

    fn add_runtime(
        &self,
        command: &mut Command,
        toolchain: &Toolchain,
        invocation: &Invocation,
        shims: &Shims,
    ) -> Result<()> {
        let mut optional = vec![Shim::Setjmp, Shim::SignalMask, Shim::StackGuard, Shim::ConstructorArguments];
        optional.extend((self.kind == Kind::Static).then_some(Shim::NoMain));
        match toolchain.setjmp {
            SetjmpMode::Exceptions => {
                optional.extend((self.kind == Kind::Static).then_some(Shim::LongjmpTag))
            }
            SetjmpMode::Asyncify => optional.push(Shim::LibcSetjmp),
        }
        if self.cxx == CxxLinkage::WithoutExceptions {
            optional.push(Shim::NoExceptions);
        }
        // The cleanups of C with -fexceptions need the tag, even if nothing can throw.
        let lacks_tag = matches!(self.cxx, CxxLinkage::None | CxxLinkage::WithoutExceptions);
        if lacks_tag && toolchain.setjmp == SetjmpMode::Exceptions {
            optional.push(Shim::CppTag);
        }
        // Like an archive's members these are linked only if needed, and they come before libc's.
        command.arg("--start-lib").args(optional.into_iter().map(|shim| shims.path(shim)));
        command.arg("--end-lib");

        match (self.cxx, &self.cxx_runtime) {
            (CxxLinkage::WithoutExceptions, _) => {
                _ = command.args(["libc++.a", "libc++abi.a"].map(|name| toolchain.sysroot.lib.join(name)))
            }
            (CxxLinkage::None, _) | (_, None) => {}
            (CxxLinkage::Shared, Some(runtime)) => _ = command.arg(runtime.unwinder(toolchain)?),
            (linkage, Some(runtime)) => {
                add_file(command, runtime.archive(toolchain)?, linkage == CxxLinkage::Exported);
                command.arg(runtime.unwinder(toolchain)?);
            }
        }
        if self.kind == Kind::Static && (!invocation.no_libraries || self.inputs.names_libc) {
            match &self.libc {
                Some(libc) => command.arg(libc.archive()),
                None => command.args(["libc.a", "libm.a"].map(|name| toolchain.sysroot.lib.join(name))),
            };
        }
        command.arg(toolchain.builtins()?);
        Ok(())
    }
}

fn add_file(command: &mut Command, path: PathBuf, whole_archive: bool) {
    command
        .args(whole_archive.then_some("--whole-archive"))
        .arg(path)
        .args(whole_archive.then_some("--no-whole-archive"));
}

fn add_lto_flags(command: &mut Command, toolchain: &Toolchain, invocation: &Invocation) {
    if toolchain.setjmp == SetjmpMode::Exceptions {
        command.args(LTO_EXCEPTION_FLAGS.iter().flat_map(|flag| ["-mllvm", flag]));
    }
    command.args(match invocation.optimization.as_ref().and_then(|level| level.to_str()) {
        Some("0") => Some("--lto-O0"),
        Some("" | "1" | "g") => Some("--lto-O1"),
        Some("3" | "4" | "fast") => Some("--lto-O3"),
        _ => None,
    });
}
