//! Decides what a program sees of this machine, and what it may write.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::{Group, User, getegid, geteuid};

use super::root::{Entry, Layout, Root};
use super::share::{Share, is_home_or_above, users_folders};
use crate::system::namespaces::Access;
use crate::toolchain::{LindTree, Settings, TRIPLE, cache};

const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const PUBLIC_DATA: [&str; 4] = ["/usr/lib/locale", "/etc/localtime", "/etc/protocols", "/etc/services"];
/// For the shell. The rest of `/proc` would tell of `lind-boot`, and not of the program.
const FACTS_OF_MACHINE: [&str; 9] = [
    "/proc/cpuinfo",
    "/proc/filesystems",
    "/proc/loadavg",
    "/proc/meminfo",
    "/proc/stat",
    "/proc/sys",
    "/proc/uptime",
    "/proc/version",
    "/sys",
];
const SHELLS: [&str; 2] = ["/bin/sh", "/usr/bin/sh"];
const NATIVE_PROGRAMS: [&str; 3] = ["/bin", "/usr/bin", "/usr/local/bin"];
const SCRATCH_FOLDERS: [&str; 5] = ["/tmp", "/dev/shm", "/var/tmp", "/var/log", "/var/run"];

pub struct Sandbox {
    lindfs: PathBuf,
    package_root: Option<PathBuf>,
    layout: Layout,
    /// What stays read-only even inside a shared folder, unless the user names it.
    toolchain: Vec<PathBuf>,
    cache: PathBuf,
}

fn real(path: &Path) -> Result<PathBuf> {
    path.canonicalize().with_context(|| format!("cannot find {}", path.display()))
}

/// The path without links, but for its last name.
fn in_real_folder(file: &Path) -> Result<PathBuf> {
    let file = std::path::absolute(file)?;
    Ok(real(file.parent().unwrap_or(&file))?.join(file.file_name().unwrap_or_default()))
}

impl Sandbox {
    pub fn new(settings: &Settings, tree: &LindTree) -> Result<Self> {
        let lindfs = real(&tree.lindfs())?;
        // Not the whole of either, since users may keep their work there too.
        let in_tree = ["build", "lindfs", "src"].map(|part| tree.root.join(part));
        let in_prefix = settings
            .prefix
            .iter()
            .flat_map(|prefix| ["etc", "lib", "share", TRIPLE].map(|part| prefix.join(part)));
        let parts = in_tree.into_iter().chain(in_prefix).chain([std::env::current_exe()?.with_file_name("")]);
        let package_root = settings.package_root.as_deref().map(real).transpose()?;
        let toolchain = parts.flat_map(|part| part.canonicalize()).chain(package_root.clone()).collect();
        let cache = real(&cache::user_cache()?)?;
        let mut sandbox = Self { layout: Layout::default(), toolchain, cache, lindfs, package_root };

        let entries = &mut sandbox.layout.entries;
        entries.extend(SCRATCH_FOLDERS.map(|dir| (dir.into(), Entry::Scratch)));
        // It stands in for a deleted working folder, and keeps a `/run` in lindfs from covering ours.
        entries.insert(super::service_path("nowhere"), Entry::Sealed);
        for device in DEVICES.map(PathBuf::from).into_iter().filter(|device| device.exists()) {
            entries.insert(device.clone(), Entry::Host(device, Access::Device));
        }
        if let Some(root) = &sandbox.package_root {
            sandbox.layout.layers.push(("/".into(), root.clone()));
        } else if let Some(prefix) = settings.search_prefix().and_then(|prefix| prefix.canonicalize().ok()) {
            sandbox.add_search_prefix(&prefix);
        }
        sandbox.layout.layers.push(("/".into(), sandbox.lindfs.clone()));
        // The variables for the locale and the time zone are passed, so their data should be there.
        sandbox
            .layout
            .last_layers
            .extend(PUBLIC_DATA.iter().filter_map(|path| Some((path.into(), real(path.as_ref()).ok()?))));
        sandbox.add_own_names();
        Ok(sandbox)
    }

    fn add_search_prefix(&mut self, prefix: &Path) {
        let bin = prefix.join("bin");
        let shell = ["sh", "dash", "bash"].into_iter().find(|name| bin.join(name).exists());
        if let Some(shell) = shell.filter(|&name| name != "sh") {
            let link = Entry::Link(bin.join(shell));
            self.layout.entries.extend(SHELLS.map(|path| (path.into(), link.clone())));
        }
        self.layout.layers.extend([("/bin".into(), bin), ("/usr".into(), prefix.to_owned())]);
        self.layout.entries.insert(self.seen_as(prefix), Entry::Host(prefix.to_owned(), Access::Read));
    }

    /// The program has the user's ids, so their names must be known.
    fn add_own_names(&mut self) {
        let (user, group) = (geteuid(), getegid());
        self.add_line("etc/passwd", user.as_raw(), || {
            let User { name, dir, .. } = User::from_uid(user).ok()??;
            Some(format!("{name}:x:{user}:{group}:{name}:{}:/bin/sh", dir.display()))
        });
        self.add_line("etc/group", group.as_raw(), || {
            Some(format!("{}:x:{group}:", Group::from_gid(group).ok()??.name))
        });
    }

    fn add_line(&mut self, file: &str, id: u32, line: impl FnOnce() -> Option<String>) {
        let mut text = std::fs::read_to_string(self.lindfs.join(file)).unwrap_or_default();
        if !text.lines().any(|line| line.split(':').nth(2) == Some(&id.to_string()))
            && let Some(line) = line()
        {
            _ = writeln!(text, "{line}");
            self.layout.entries.insert(Path::new("/").join(file), Entry::Text(text));
        }
    }

    /// The program's path for one of this machine that has no links. Lind takes only UTF-8.
    fn seen_as(&self, path: &Path) -> PathBuf {
        Path::new("/").join(&*self.within_root(path).unwrap_or(path).to_string_lossy())
    }

    /// For a path in one of the folders that the program sees as `/`.
    fn within_root<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        self.package_root.iter().chain([&self.lindfs]).find_map(|root| path.strip_prefix(root).ok())
    }

    /// What the program finds at `path` by way of an entry at or above it.
    fn reached_at(&self, path: &Path) -> Option<(PathBuf, Access)> {
        let (above, entry) =
            path.ancestors().find_map(|above| Some((above, self.layout.entries.get(above)?)))?;
        let Entry::Host(source, access) = entry else { return None };
        Some((source.components().chain(path.strip_prefix(above).ok()?.components()).collect(), *access))
    }

    pub fn share(&mut self, share: &Share) -> Result<()> {
        let host = real(&share.host)?;
        let guest = share.guest.clone().unwrap_or_else(|| self.seen_as(&host));
        let hides_runtime = |needed: &&str| Path::new(needed).starts_with(&guest);
        ensure!(
            !["/lib", super::SERVICE_FOLDER].iter().any(hides_runtime),
            "cannot share {}, which the runtime needs for itself",
            guest.display()
        );
        let access = if share.is_read_only { Access::Read } else { Access::Write };
        self.layout.entries.insert(guest, Entry::Host(host, access));
        Ok(())
    }

    /// For a module that stands in for a native program.
    pub fn share_users_folders(&mut self) -> Result<()> {
        for dir in users_folders() {
            let (host, path) = (real(&dir)?, self.seen_as(&dir));
            if self.reached_at(&path).is_none() {
                self.layout.entries.insert(path, Entry::Host(host, Access::Write));
            }
        }
        for path in FACTS_OF_MACHINE.map(PathBuf::from).into_iter().filter(|path| path.exists()) {
            self.layout.entries.insert(path.clone(), Entry::Host(path, Access::Read));
        }
        self.layout.entries.retain(|path, _| !SHELLS.iter().any(|shell| path == Path::new(shell)));
        // It can start those programs, and must find them. A root's `/bin` is a link to `usr/bin`.
        let layers = NATIVE_PROGRAMS.iter().filter(|&&dir| dir != "/bin" || self.package_root.is_none());
        self.layout.last_layers.extend(layers.filter_map(|dir| Some((dir.into(), real(dir.as_ref()).ok()?))));
        Ok(())
    }

    /// Returns where the program starts. In the home folder or above it, that is an empty folder.
    /// `None` if ours is deleted, or too deep for a path.
    pub fn share_working_dir(&mut self) -> Option<PathBuf> {
        let dir = std::env::current_dir().ok().filter(|dir| dir.exists())?;
        let path = self.seen_as(&dir);
        if self.reached_at(&path).is_some_and(|(host, _)| host == dir) || Path::new("/lib").starts_with(&path)
        {
            return Some(path);
        }
        let is_toolchain =
            !dir.starts_with(&self.lindfs) && self.toolchain.iter().any(|own| dir.starts_with(own));
        let entry = if is_home_or_above(&dir) || dir.starts_with(&self.cache) {
            Entry::Scratch
        } else {
            Entry::Host(dir, if is_toolchain { Access::Read } else { Access::Write })
        };
        // A folder that the user has put there stays.
        if !matches!(self.layout.entries.get(&path), Some(Entry::Host(..))) {
            self.layout.entries.insert(path.clone(), entry);
        }
        Some(path)
    }

    /// Shows a folder, read-only unless it is shared. Returns its path in the root.
    pub fn show_dir(&mut self, dir: &Path) -> Result<PathBuf> {
        let dir = real(dir)?;
        let path = self.seen_as(&dir);
        if self.reached_at(&path).is_none()
            && self.within_root(&dir).is_none()
            && !Path::new("/lib").starts_with(&path)
        {
            self.layout.entries.insert(path.clone(), Entry::Host(dir, Access::Read));
        }
        Ok(path)
    }

    /// The program's path for a file that it sees already, along with whatever that links to.
    pub fn shared_path(&self, file: &Path) -> Option<PathBuf> {
        let (named, target) = (in_real_folder(file).ok()?, real(file).ok()?);
        let is_shared = |path: &PathBuf| self.reached_at(path).is_some_and(|(host, _)| host == *path);
        (is_shared(&named) && is_shared(&target)).then_some(named)
    }

    /// Shows `contents`, read-only, at the place of `file`, and returns the path to call it by.
    /// A link keeps its name, which a program may go by.
    pub fn show_file(&mut self, file: &Path, contents: &Path) -> Result<PathBuf> {
        let (named, target) = (self.seen_as(&in_real_folder(file)?), self.seen_as(&real(file)?));
        let entry = Entry::Host(contents.to_owned(), Access::Read);
        if named != target {
            // A link that is there already may lead through folders that the program cannot see.
            let is_visible = self.reached_at(&named).is_some();
            self.layout
                .entries
                .insert(named.clone(), if is_visible { entry.clone() } else { Entry::Link(target.clone()) });
        }
        self.layout.entries.insert(target, entry);
        Ok(named)
    }

    /// Shows `contents` at a path of the root.
    pub fn put_file(&mut self, path: &Path, contents: &Path) {
        self.layout.entries.insert(path.to_owned(), Entry::Host(contents.to_owned(), Access::Read));
    }

    /// What a program wrote beside a file that is shown in `/tmp` would be lost without a word.
    fn seal_folders_in_scratch(&mut self) {
        let entries = &self.layout.entries;
        let lies_in_scratch = |dir: &&Path| {
            !entries.contains_key(*dir)
                && dir.ancestors().find_map(|above| entries.get(above)) == Some(&Entry::Scratch)
        };
        let files =
            entries.iter().filter(|(_, entry)| matches!(entry, Entry::Host(host, _) if host.is_file()));
        let folders: Vec<PathBuf> =
            files.filter_map(|(path, _)| path.parent()).filter(lies_in_scratch).map(Path::to_owned).collect();
        self.layout.entries.extend(folders.into_iter().map(|dir| (dir, Entry::Sealed)));
    }

    pub fn build(mut self) -> Result<Root> {
        self.seal_folders_in_scratch();
        let shared: Vec<(PathBuf, PathBuf, Access)> = (self.layout.entries.iter())
            .filter_map(|(path, entry)| match entry {
                Entry::Host(host, access) => Some((path.clone(), host.clone(), *access)),
                _ => None,
            })
            .collect();
        for (path, host, access) in shared {
            self.guard(&path, &host, access, self.cache.clone(), Entry::Sealed);
            for own in self.toolchain.clone().into_iter().filter(|_| access == Access::Write) {
                self.guard(&path, &host, access, own.clone(), Entry::Host(own, Access::Read));
            }
        }
        self.layout.build(&self.lindfs)
    }

    /// Puts `cover` over `guarded`, if that lies within the folder `host`, which is shared at `path`.
    fn guard(&mut self, path: &Path, host: &Path, access: Access, guarded: PathBuf, cover: Entry) {
        let Some(below) = guarded.strip_prefix(host).ok().filter(|below| *below != "") else { return };
        if self.reached_at(&path.join(below)) != Some((guarded.clone(), access)) {
            return;
        }
        self.layout.entries.entry(path.join(below)).or_insert(cover);
    }
}
