//! lind-cc's C library: Lind's built archives, with the functions of `shims/libc` in place of theirs.
//!
//! libm and libresolv are part of it. A thread-local variable cannot be imported, so a library of
//! their own would have its own `errno`.

pub mod census;
mod forwarders;
mod host_interface;
mod long_double;
mod repair;
mod shared;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::libraries::Interface;
use super::object::Object;
use super::{SetjmpMode, Shim, Shims, Toolchain, cache, embedded};
use crate::LibcNames;
use crate::lind::listed;
use crate::system::files;
use crate::system::process::{Command, joined};
use crate::system::threads::Threads;

/// The sysroot's archives that go into it.
const ARCHIVES: [&str; 3] = ["libc.a", "libm.a", "libresolv.a"];
/// The sysroot's shared libraries, whose every export it keeps.
const SHARED_LIBRARIES: [&str; 2] = ["libc.so", "libm.so"];

const CORE_LIBRARY: &str = "libc-core.so";
/// `shims/libc/loader/instantiate.c` knows this name.
pub const FORWARDERS: &str = "libc-forwarders.so";

/// A sysroot with this folder brings the finished library itself, as that of the tests' mock host does.
const READY_MADE: &str = "lind-cc";

/// The functions that fail with ENOSYS.
/// Each name, with its number of parameters if Lind's libc has no such function.
fn unsupported_entries() -> impl Iterator<Item = (&'static str, Option<usize>)> {
    listed(include_str!("../../../shims/libc/unsupported.txt")).map(|entry| match entry.split_once('/') {
        Some((name, count)) => (name, Some(count.parse().expect("a count follows the slash"))),
        None => (entry, None),
    })
}

fn unsupported() -> impl Iterator<Item = &'static str> {
    unsupported_entries().map(|(name, _)| name)
}

/// `<gnu/stubs.h>`, by which configure scripts know the functions that always fail.
pub fn stubs_header() -> String {
    unsupported().map(|name| format!("#define __stub_{name}\n")).collect()
}

fn withheld() -> impl Iterator<Item = &'static str> {
    listed(include_str!("../../../shims/libc/withheld.txt"))
}

/// The symbols that the library's own code takes from a program that defines them.
fn overridable() -> impl Iterator<Item = &'static str> {
    listed(include_str!("../../../shims/libc/overridable.txt"))
}

pub struct Libc {
    pub dir: PathBuf,
    /// The cache entry that remembers which library belongs to the sysroot's files as they are.
    pub name_entry: Option<PathBuf>,
}

impl Libc {
    /// Finds the library for a Lind toolchain, and builds it on first use.
    pub fn get(toolchain: &Toolchain) -> Result<Self> {
        let sysroot = &toolchain.sysroot;
        let ready = sysroot.lib.join(READY_MADE);
        if ready.is_dir() {
            return Ok(Self { dir: ready, name_entry: None });
        }
        let inputs: Vec<PathBuf> =
            ARCHIVES.iter().chain(&SHARED_LIBRARIES).map(|name| sysroot.lib.join(name)).collect();
        let inputs = [inputs, vec![toolchain.builtins()?]].concat();
        let deployed = sysroot.deployed_libc();
        let recipe = (embedded::LIBC_HASH, toolchain.target_flags(), cache::stamp(&toolchain.llvm.clang));
        let has_uniform_abi = || anyhow::Ok(Interface::read(&deployed)?.has_uniform_abi);

        // Hashing the contents would take longer than a small link, so it is done once for each state of the files.
        let stamps: Vec<_> =
            inputs.iter().chain([&deployed, &sysroot.include]).map(|path| cache::stamp(path)).collect();
        let entry = format!("libc-name-{}", cache::key(&(&recipe, stamps)));
        let name = cache::remember(&toolchain.settings, &entry, || {
            let contents = inputs.iter().chain([&sysroot.include]).map(|path| cache::content_key(path));
            Ok(format!(
                "libc-{}",
                cache::key(&(&recipe, contents.collect::<Result<Vec<_>>>()?, has_uniform_abi()?))
            ))
        })?;
        let dir = cache::get_or_build(&toolchain.settings, &name, |dir| {
            Self { dir: dir.to_owned(), name_entry: None }.build(toolchain, has_uniform_abi()?)
        });
        Ok(Self {
            dir: dir.context("cannot build lind-cc's C library")?,
            name_entry: cache::find(&toolchain.settings, &entry),
        })
    }

    pub fn archive(&self) -> PathBuf {
        self.dir.join("libc.a")
    }

    pub fn shared_library(&self) -> PathBuf {
        self.dir.join("libc.so")
    }

    /// The same, but the host sees only its core functions. `None` under Lind's uniform ABI.
    pub fn core_library(&self) -> Option<PathBuf> {
        Some(self.dir.join(CORE_LIBRARY)).filter(|file| file.exists())
    }

    /// Gives the host the names that it lacks with [`Self::core_library`], for other toolchains' libraries.
    pub fn forwarders(&self) -> PathBuf {
        self.dir.join(FORWARDERS)
    }

    /// Defines nothing, but Lind's `lind_run` loads one.
    pub fn empty_libm(&self) -> PathBuf {
        self.dir.join("libm.so")
    }

    /// Defines only the tag of C++ exceptions, for the libraries that the host loads before a program.
    pub fn tag_library(&self) -> PathBuf {
        self.dir.join("libtag.so")
    }

    fn census_file(&self) -> PathBuf {
        self.dir.join("census.txt")
    }

    fn build(&self, toolchain: &Toolchain, has_uniform_abi: bool) -> Result<()> {
        let scratch = files::scratch()?;
        let scratch = scratch.path();
        let shims = Shims::get(toolchain)?;
        let mut glibc = repair::Glibc::read(&ARCHIVES.map(|name| toolchain.sysroot.lib.join(name)))?;

        embedded::unpack("runtime", &scratch.join("runtime"))?;
        embedded::unpack("libc", &scratch.join("libc"))?;
        files::write_bytes(&scratch.join("libc/unsupported.c"), glibc.unsupported_source()?.as_bytes())?;
        let modules = scratch.join("libc/modules");
        let mut common = compile(toolchain, &scratch.join("libc"), &host_interface::flags(&glibc)?)?;
        common.retain(|object| !object.starts_with(&modules));
        let loader =
            common.extract_if(.., |object| object.starts_with(scratch.join("libc/loader"))).collect();

        // libc.so keeps the setjmp functions of Lind's for other toolchains' programs, and has ours to itself.
        let in_shared =
            [common.clone(), loader, vec![modules.join("libc_so.o")], shims.setjmp_objects()].concat();
        let in_static = [common, vec![modules.join("libc_a.o")]].concat();
        let mut repairs =
            [combine(toolchain, &in_static, scratch)?, combine(toolchain, &in_shared, scratch)?];
        glibc.replace_with(&mut repairs)?;
        let [static_repairs, shared_repairs] = repairs;

        let exports = shared::exports(toolchain, &glibc, &shared_repairs)?;
        files::write_bytes(&self.census_file(), census::take(&exports, &static_repairs).as_bytes())?;
        let members = glibc.write_members(&scratch.join("members"))?;
        write_archive(toolchain, &self.archive(), &static_repairs, &members, scratch)?;
        let shared_archive = scratch.join("shared.a");
        write_archive(toolchain, &shared_archive, &shared_repairs, &members, scratch)?;
        let linker = shared::Linker { toolchain, shims: &shims, has_uniform_abi };
        let (empty, no_exports) = (modules.join("libm_so.o"), shared::Exports::new());
        let linked = linker.run_linker(
            &[shared_archive, shims.path(Shim::Module)],
            &exports,
            &self.shared_library(),
        )?;
        linker.finish(&linked, &exports, LibcNames::All, &self.shared_library())?;
        if !has_uniform_abi {
            let core = self.dir.join(CORE_LIBRARY);
            linker.finish(&linked, &exports, LibcNames::Core, &core)?;
            let (object, names) = forwarders::compile(toolchain, &self.shared_library(), &core, scratch)?;
            linker.link(&[empty.clone(), object], &names, &self.forwarders())?;
        }
        if toolchain.setjmp == SetjmpMode::Exceptions {
            linker.link(&[empty.clone(), shims.path(Shim::CppTag)], &no_exports, &self.tag_library())?;
        }
        linker.link(&[empty], &no_exports, &self.empty_libm())
    }
}

/// Compiles every source below `dir`, and returns the objects.
fn compile(toolchain: &Toolchain, dir: &Path, host_flags: &[String]) -> Result<Vec<PathBuf>> {
    const WIDE: &[&str] = &["-D_FILE_OFFSET_BITS=64", "-D_TIME_BITS=64"];
    let mut jobs: Vec<(PathBuf, PathBuf, &[&str])> = Vec::new();
    for entry in walkdir::WalkDir::new(dir).sort_by_file_name() {
        let source = entry?.into_path();
        if source.extension().is_none_or(|extension| extension != "c") {
            continue;
        }
        if std::fs::read_to_string(&source)?.contains("#include \"each_width.h\"") {
            jobs.push((source.clone(), source.with_extension("wide.o"), WIDE));
        }
        jobs.push((source.clone(), source.with_extension("o"), &[]));
    }
    Threads::claim().for_each(&jobs, |(source, object, flags)| {
        let mut clang = toolchain.runtime_compiler(None);
        clang
            .args(["-std=gnu17", "-D_GNU_SOURCE", "-fno-strict-aliasing", "-fno-delete-null-pointer-checks"])
            .args(host_flags)
            .args(*flags);
        // The compiler knows these functions, and would write some of them as calls of themselves.
        if ["string", "malloc"].iter().any(|folder| source.starts_with(dir.join(folder))) {
            clang.arg("-fno-builtin");
        }
        // fma works in integers of this width.
        clang.args(["-Xclang", "-fexperimental-max-bitint-width=384"]);
        clang.arg(joined("-iquote", dir.join("internal")));
        clang.arg(source).arg("-o").arg(object).read().map(drop)
    })?;
    Ok(jobs.into_iter().map(|(_, object, _)| object).collect())
}

/// Links objects into one, in which what they keep among themselves can become local.
fn combine(toolchain: &Toolchain, objects: &[PathBuf], scratch: &Path) -> Result<Object<'static>> {
    let combined = scratch.join("combined.o");
    Command::new(toolchain.llvm.tool("wasm-ld")?).arg("-r").args(objects).arg("-o").arg(&combined).read()?;
    Object::parse(std::fs::read(&combined)?)
}

fn write_archive(
    toolchain: &Toolchain,
    archive: &Path,
    repairs: &Object,
    members: &[PathBuf],
    scratch: &Path,
) -> Result<()> {
    let first = scratch.join("lind-cc.o");
    files::write_bytes(&first, &repairs.to_bytes())?;
    Command::new(toolchain.llvm.tool("llvm-ar")?)
        .arg("qcsD")
        .arg(archive)
        .arg(first)
        .args(members)
        .read()
        .map(drop)
}
