//! Works out what the post-link passes must do to wasm-ld's output.

use std::path::Path;

use anyhow::{Result, bail};

use super::{CxxLinkage, Kind, Link};
use crate::driver::invocation::Invocation;
use crate::toolchain::libraries::{Interface, ORIGIN, SONAME_END};
use crate::toolchain::{SetjmpMode, Toolchain, cxx};
use crate::wasm::Module;
use crate::{Casts, Exceptions, Options, Report, lind};

impl Link {
    pub(super) fn pass_options(
        &self,
        toolchain: &Toolchain,
        invocation: &Invocation,
        linked: &[u8],
        report: &mut Report,
    ) -> Result<Options> {
        let mut link = crate::Link { name: self.module_name(linked), ..crate::Link::default() };
        let mut shadowed = Default::default();
        if self.kind.is_dynamic() || self.cxx == CxxLinkage::WithoutExceptions {
            let module = Module::parse(linked)?;
            self.check_throws(&module)?;
            let interface = Interface::of(&module, &self.linked)?;
            if self.kind.is_dynamic() {
                self.check_undefined(&interface)?;
                shadowed = self.shadowed_exports(&interface);
                self.describe_dynamic(&interface, &mut link, report);
            }
        }

        // The tag is exported only from a module that provides the C++ runtime to others.
        if self.kind != Kind::Shared && self.cxx != CxxLinkage::Exported
            || self.cxx == CxxLinkage::WithoutExceptions
        {
            link.hidden.insert(lind::CPP_TAG.into());
        }
        link.hidden.insert(lind::LONGJMP_TAG.into());

        let (own, for_lind) = (&invocation.own, toolchain.profile().is_lind);
        let common = Options {
            for_lind,
            shadowed,
            link: Some(link),
            strip: self.request.strip,
            verify: own.verify,
            dump: own.dump.clone(),
            ..Options::default()
        };
        if own.raw {
            return Ok(common);
        }
        Ok(Options {
            exceptions: Exceptions::Translate,
            native_setjmp: true,
            signal_checks: for_lind || own.signal_checks,
            asyncify: for_lind || own.asyncify || toolchain.setjmp == SetjmpMode::Asyncify,
            faster_operators: for_lind,
            casts: self.choose_casts(if own.fpcast_emu { Some(Casts::Uniform) } else { own.casts })?,
            exclude: own.exclude.clone(),
            ..common
        })
    }

    /// Lind keeps per-module state by name, and two libraries may well share a file name.
    fn module_name(&self, linked: &[u8]) -> String {
        let name =
            self.request.soname.as_deref().or(self.output.file_name()).unwrap_or_default().to_string_lossy();
        match self.kind {
            Kind::Shared => format!("{name}{SONAME_END}{:016x}", crate::wasm::hash_without_customs(linked)),
            _ => name.into_owned(),
        }
    }

    fn describe_dynamic(&self, module: &Interface, link: &mut crate::Link, report: &mut Report) {
        link.import_types = self.mismatched_imports(module, &mut report.warnings);
        link.imports_cpp_tag = self.libraries.libraries.iter().any(|library| library.soname == cxx::SONAME);
        let wanted = self.wanted_by_libraries();
        let is_for_loader = |name: &str| {
            [lind::START, lind::GRATE_ENTRY, lind::CPP_TAG].contains(&name)
                || wanted.binary_search(&name).is_ok()
        };
        link.hidden = module
            .exports
            .keys()
            .filter(|name| !is_for_loader(name) && self.filter.hides(name))
            .cloned()
            .collect();

        link.run_paths =
            self.request.run_paths.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        let is_used = |library: &Interface| {
            module.imports.iter().any(|import| library.exports.contains_key(&import.name))
        };
        for (library, _) in
            self.inputs.shared.iter().filter(|(library, as_needed)| !as_needed || is_used(library))
        {
            // Lind has no library search of its own, so lind-run goes by where we found each.
            let run_path = (library.soname != cxx::SONAME).then(|| self.run_path_to(&library.path)).flatten();
            link.run_paths.extend(run_path.filter(|path| !link.run_paths.contains(path)));
            link.needed.extend(Some(library.soname.clone()).filter(|soname| !link.needed.contains(soname)));
        }
    }

    /// A library's folder, relative to the output so that the build folder does not show.
    fn run_path_to(&self, library: &Path) -> Option<String> {
        let folder = |file: &Path| std::path::absolute(file).ok()?.parent()?.canonicalize().ok();
        let relative = pathdiff::diff_paths(folder(library)?, folder(&self.output)?)?;
        Some(format!("{ORIGIN}/{}", relative.to_str()?))
    }

    /// All modules of a process must have the same function-pointer ABI, and libc.so sets it.
    fn choose_casts(&self, wanted: Option<Casts>) -> Result<Casts> {
        let libc_is_uniform = self.shared_libc.as_ref().is_some_and(|libc| libc.has_uniform_abi);
        let casts = wanted.unwrap_or(if libc_is_uniform { Casts::Uniform } else { Casts::Adapt });
        let name = |uniform| {
            if uniform {
                "Lind's uniform function-pointer ABI (--fpcast-emu)"
            } else {
                "the plain function-pointer ABI"
            }
        };
        // A library that is not finished yet has neither.
        match self
            .providers()
            .find(|library| library.has_asyncify && library.has_uniform_abi != (casts == Casts::Uniform))
        {
            Some(other) => bail!(
                "{} was built for {}, but this link is for {}",
                other.path.display(),
                name(other.has_uniform_abi),
                name(!other.has_uniform_abi)
            ),
            None => Ok(casts),
        }
    }
}
