//! The wasm-ld command. We call it ourselves: clang would pick the wrong start files, and run any
//! `wasm-opt` that it finds.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use super::Kind;
use super::cxx::{CxxLinkage, TagLinkage};
use super::operands::{Treatment, add_operand};
use super::plan::Plan;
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

impl Plan<'_> {
    pub fn command(&self) -> Result<Command> {
        let (toolchain, request) = (self.toolchain, &self.link.request);
        let mut command = Command::new(toolchain.llvm.tool("wasm-ld")?);
        command.args(["-m", "wasm32"]).arg(joined("-L", &toolchain.sysroot.lib));
        if self.link.kind == Kind::Relocatable {
            command.arg("-r");
        } else {
            self.add_layout_flags(&mut command);
            self.add_export_flags(&mut command);
        }
        add_lto_flags(&mut command, toolchain, self.invocation);
        if request.allows_duplicates && toolchain.llvm.version()? >= ALLOWS_DUPLICATES_SINCE {
            command.arg("--allow-multiple-definition");
        }
        if request.strip >= crate::Strip::Debug {
            command.arg("--strip-debug");
        }
        // Probes call functions through wrong prototypes on purpose.
        if request.fatal_warnings && !self.kept_callees.may_mismatch {
            command.arg("--fatal-warnings");
        }
        if self.thread_locals.need_relocations() {
            command.arg("--emit-relocs");
        }
        command.args(&request.passed);

        let shims = Shims::get(toolchain)?;
        let start_files: Vec<PathBuf> = self.start_files().into_iter().map(|shim| shims.path(shim)).collect();
        command.args(&start_files);
        // libtool copies our start files from the output of -v, and passes them back.
        for (path, treatment) in self.operands.list.iter().filter(|(path, _)| !path.starts_with(&shims.dir)) {
            add_operand(&mut command, path, *treatment);
        }
        if self.link.kind != Kind::Relocatable {
            // Like an archive's members these are linked only if needed, and they come before libc's.
            let optional = self.optional_shims().into_iter().map(|shim| shims.path(shim));
            command.arg("--start-lib").args(optional).arg("--end-lib");
            for (path, treatment) in &self.cxx_archives {
                add_operand(&mut command, path, *treatment);
            }
            command.args(&self.libc_archives).arg(toolchain.builtins()?);
        }
        command.arg("-o").arg(self.link.linked());
        Ok(command)
    }

    fn add_layout_flags(&self, command: &mut Command) {
        let (profile, request) = (self.toolchain.profile(), &self.link.request);
        command.args(profile.link_flags);
        match self.link.kind {
            Kind::Dynamic => command.arg("-pie").args(profile.dynamic_link_flags),
            Kind::Shared => command.arg("-shared").args(profile.dynamic_link_flags),
            _ => {
                if request.check_undefined == Some(false) {
                    command.arg("--allow-undefined");
                }
                let stack_size =
                    joined("stack-size=", request.stack_size.as_deref().unwrap_or(STACK_SIZE.as_ref()));
                // Below the data, an overflowing stack cannot overwrite it.
                command.args(profile.static_link_flags).args(["--stack-first", "-z"]).arg(stack_size)
            }
        };
    }

    fn add_export_flags(&self, command: &mut Command) {
        let export = |symbol: &str| OsString::from(format!("--export-if-defined={symbol}"));
        // wasm-ld writes no names for tags, so the passes know them by these exports.
        command.arg(export(lind::LONGJMP_TAG));
        // The flag brings the C++ tag in. Where code needs that, it comes by itself, and exports itself.
        if self.link.kind == Kind::Static || self.cxx != CxxLinkage::None || self.tag == TagLinkage::Exported
        {
            command.arg(export(lind::CPP_TAG));
        }
        if self.link.kind != Kind::Shared && !self.invocation.no_start_files {
            for main in MAIN_SYMBOLS {
                command.arg(format!("--undefined={main}")).arg(export(main));
            }
            command.arg(export(lind::GRATE_ENTRY));
        }
        if self.link.kind == Kind::Dynamic && (self.exports_visible() || self.cxx == CxxLinkage::Exported) {
            command.arg("--export-dynamic");
        }
        command.args(self.wanted_by_libraries.union(&self.kept_callees.names).map(|name| export(name)));
        // wasm-ld crashes at a weak function that one of our own archives has, unless it takes the member.
        if self.link.kind.is_dynamic() {
            let weak: BTreeSet<_> = self.symbols.lacking().filter(|&(_, is_weak)| is_weak).collect();
            command.args(weak.into_iter().map(|(name, _)| format!("--undefined={name}")));
        }
        // A library's own needs take members out of archives too.
        if self.link.kind == Kind::Shared {
            let imports = self.libraries.direct.iter().flat_map(|library| &library.imports);
            let met = imports.filter(|import| self.symbols.definition(&import.name).is_some());
            command.args(met.map(|import| format!("--undefined={}", import.name)));
        }
    }

    fn start_files(&self) -> Vec<Shim> {
        let is_lind = self.toolchain.profile().is_lind;
        let mut shims = match self.link.kind {
            Kind::Relocatable => return Vec::new(),
            Kind::Shared => vec![Shim::Module],
            _ if self.invocation.no_start_files => Vec::new(),
            Kind::Static if is_lind => vec![Shim::StaticCrt1, Shim::Start, Shim::GrateStacks],
            Kind::Static => vec![Shim::StaticCrt1, Shim::Start],
            Kind::Dynamic => vec![Shim::DynamicCrt1, Shim::DynamicStart, Shim::Module],
        };
        let can_throw = self.cxx != CxxLinkage::None && self.toolchain.setjmp == SetjmpMode::Exceptions;
        if can_throw && self.link.kind != Kind::Shared && !self.invocation.no_start_files {
            shims.push(Shim::Uncaught);
        }
        if is_lind {
            shims.push(Shim::ThreadLocals);
        }
        shims
    }

    fn optional_shims(&self) -> Vec<Shim> {
        let kind = self.link.kind;
        let has_exceptions = self.toolchain.setjmp == SetjmpMode::Exceptions;
        let has_archive_tag =
            self.cxx_archives.iter().any(|(_, treatment)| *treatment == Treatment::WholeArchive);
        let choices = [
            (Shim::Setjmp, true),
            (Shim::SignalMask, true),
            (Shim::StackGuard, true),
            (Shim::ConstructorArguments, true),
            (if self.is_described() { Shim::DynamicDestructors } else { Shim::Destructors }, true),
            (Shim::NoMain, kind == Kind::Static),
            (Shim::LongjmpTag, kind == Kind::Static && has_exceptions),
            (Shim::LibcSetjmp, !has_exceptions),
            // The cleanups of C with -fexceptions need the tag, even if nothing can throw.
            (Shim::CppTag, has_exceptions && !has_archive_tag),
            (Shim::Dlfcn, self.is_described()),
            (Shim::LibraryAtexit, kind == Kind::Shared),
        ];
        choices.into_iter().filter(|&(_, is_offered)| is_offered).map(|(shim, _)| shim).collect()
    }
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
