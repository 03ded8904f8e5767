//! Compiles the modules that a program executes or opens, and shows it their machine code.
//!
//! The runtime trusts machine code, so no program may write the cache. It asks instead, through a
//! socket, as `shims/libc/runner/machine_code.c` does. It sees only the files that it asked for.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, ensure};
use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};

use super::root::Root;
use super::service_path;
use crate::description::{Description, module_flag};
use crate::system::namespaces::{Access, Mount};
use crate::toolchain::libraries::{ALWAYS_PRELOADED, MODULE_MAGIC, PRECOMPILED_MAGIC};
use crate::toolchain::machine_code::CodeCache;

const LARGEST_MODULE: u64 = 1 << 30;

/// A module, and the machine code that stands for it.
pub struct Compiled {
    pub module: File,
    pub code: PathBuf,
    /// What the program calls the module.
    pub name: PathBuf,
}

pub struct CodeService {
    root: Root,
    cache: CodeCache,
    /// By a file's path and state: the path of its machine code in the root.
    answers: Mutex<HashMap<(PathBuf, [i64; 5]), PathBuf>>,
    /// By the inode of the machine code.
    compiled: Mutex<HashMap<u64, Arc<Compiled>>>,
    /// The library that has yet to take the place of the core of libc.so, should a program need it.
    whole_libc: Mutex<Option<PathBuf>>,
    requests: AtomicUsize,
    open_requests: AtomicUsize,
}

impl CodeService {
    /// `compiled` is what the program starts with.
    pub fn new(
        root: Root,
        cache: CodeCache,
        compiled: Vec<Compiled>,
        whole_libc: Option<PathBuf>,
    ) -> Result<Self> {
        let service = Self {
            root,
            cache,
            answers: Mutex::default(),
            compiled: Mutex::default(),
            whole_libc: Mutex::new(whole_libc),
            requests: AtomicUsize::new(0),
            open_requests: AtomicUsize::new(0),
        };
        compiled.into_iter().try_for_each(|module| service.remember(module))?;
        Ok(service)
    }

    /// Whether a program is waiting for us.
    pub fn is_busy(&self) -> bool {
        self.open_requests.load(Ordering::SeqCst) > 0
    }

    pub fn find_by_inode(&self, inode: u64) -> Option<Arc<Compiled>> {
        self.compiled.lock().unwrap_or_else(PoisonError::into_inner).get(&inode).cloned()
    }

    fn remember(&self, module: Compiled) -> Result<()> {
        let inode = std::fs::metadata(&module.code)?.ino();
        self.compiled.lock().unwrap_or_else(PoisonError::into_inner).insert(inode, Arc::new(module));
        Ok(())
    }

    /// Without an answer, the program gives the runtime the file itself, which reports what is wrong with it.
    pub fn serve(&self, mut connection: &UnixStream, module: &Path) -> Result<()> {
        self.open_requests.fetch_add(1, Ordering::SeqCst);
        let answer = self.answer(module);
        self.open_requests.fetch_sub(1, Ordering::SeqCst);
        Ok(connection.write_all(&[answer?.as_os_str().as_bytes(), b"\0"].concat())?)
    }

    fn answer(&self, path: &Path) -> Result<PathBuf> {
        // Links and `..` must lead where they do for the program.
        let root = File::open(self.root.visible(Path::new("/")))?;
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let module = File::from(openat2(root, path, flags, Mode::empty(), ResolveFlags::IN_ROOT)?);
        let status = module.metadata()?;
        ensure!(status.is_file() && status.len() <= LARGEST_MODULE, "it is no module");
        let state = [status.dev(), status.ino(), status.len()].map(u64::cast_signed);
        let key = (path.to_owned(), [state[0], state[1], state[2], status.ctime(), status.ctime_nsec()]);
        if let Some(answer) = self.answers.lock().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return Ok(answer.clone());
        }

        // A copy, since the program could change the file between the hash and the compiler.
        let mut bytes = Vec::new();
        (&module).take(MODULE_MAGIC.len() as u64).read_to_end(&mut bytes)?;
        ensure!([MODULE_MAGIC, PRECOMPILED_MAGIC].contains(&&*bytes), "it is no module");
        (&module).take(LARGEST_MODULE).read_to_end(&mut bytes)?;
        let can_do_with_core = |found: Description| {
            !found.has(module_flag::IS_PROGRAM) || found.has(module_flag::NEEDS_ONLY_CORE)
        };
        if !Description::find(&bytes).is_some_and(can_do_with_core) {
            self.show_whole_libc()?;
        }
        if bytes.starts_with(PRECOMPILED_MAGIC) {
            self.answers.lock().unwrap_or_else(PoisonError::into_inner).insert(key, path.to_owned());
            return Ok(path.to_owned());
        }
        let code = self.cache.of_bytes(&bytes, path)?;

        let number = self.requests.fetch_add(1, Ordering::SeqCst);
        let answer = code_path(&number.to_string(), path);
        self.root.add_file(&answer, &code)?;
        self.remember(Compiled { module, code, name: path.to_owned() })?;
        self.answers.lock().unwrap_or_else(PoisonError::into_inner).insert(key, answer.clone());
        Ok(answer)
    }

    /// The runtime loads libc.so by its path at each exec, and any program can do with the whole library.
    fn show_whole_libc(&self) -> Result<()> {
        let mut waiting = self.whole_libc.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(library) = &*waiting else { return Ok(()) };
        let (code, name) = (self.cache.of_file(library)?, Path::new("/lib").join(ALWAYS_PRELOADED[0]));
        Mount::of(&code, Access::Read)?.attach(&self.root.visible(&name))?;
        self.remember(Compiled { module: File::open(library)?, code, name })?;
        *waiting = None;
        Ok(())
    }
}

/// Where the root has a module's machine code. The C library finds the module's own path in it.
pub fn code_path(folder: &str, module: &Path) -> PathBuf {
    let mut path = service_path("code").join(folder);
    path.extend(without_dots(module));
    path
}

/// The names in a path, with each `..` taking away the one before it.
fn without_dots(path: &Path) -> Vec<&OsStr> {
    let mut names = Vec::new();
    for part in path.components() {
        match part {
            std::path::Component::Normal(name) => names.push(name),
            std::path::Component::ParentDir => _ = names.pop(),
            _ => {}
        }
    }
    names
}
