//! Makes host folders visible to a Lind program.
//!
//! `lind-boot` confines the program to `lindfs`. Each shared folder is mounted there under its own
//! path, in a mount namespace that only this process sees.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rustix::mount::{
    MountFlags, MountPropagationFlags, mount_bind, mount_bind_recursive, mount_change, mount_remount,
};
use rustix::process::{getegid, geteuid};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use crate::system::files;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    Read,
    Write,
}

pub struct Sandbox {
    lindfs: PathBuf,
    /// In order, so that a folder comes before those in it.
    shared: BTreeMap<PathBuf, Access>,
    /// Files of lindfs, each with the file that the program sees in its place.
    covers: Vec<(PathBuf, PathBuf)>,
}

fn real(path: &Path) -> Result<PathBuf> {
    path.canonicalize().with_context(|| format!("cannot find {}", path.display()))
}

impl Sandbox {
    pub fn new(lindfs: &Path) -> Result<Self> {
        Ok(Self { lindfs: real(lindfs)?, shared: BTreeMap::new(), covers: Vec::new() })
    }

    /// Shows `file`, read-only, in place of one in lindfs.
    pub fn cover(&mut self, place: &Path, file: PathBuf) {
        self.covers.push((place.to_owned(), file));
    }

    /// Returns the folder's path as the program sees it. Lind takes only UTF-8.
    pub fn share_dir(&mut self, dir: &Path) -> Result<String> {
        self.add_dir(dir, Access::Write)
    }

    /// The same, but read-only unless it is shared too.
    pub fn show_dir(&mut self, dir: &Path) -> Result<String> {
        self.add_dir(dir, Access::Read)
    }

    fn add_dir(&mut self, dir: &Path, access: Access) -> Result<String> {
        let dir = real(dir)?;
        if let Ok(inside) = dir.strip_prefix(&self.lindfs) {
            return Ok(Path::new("/").join(inside).to_string_lossy().into_owned());
        }
        if Path::new("/lib").starts_with(&dir) {
            bail!("cannot share {}, which would hide Lind's own libraries", dir.display());
        }
        let seen = dir.to_string_lossy().into_owned();
        let granted = self.shared.entry(dir).or_insert(access);
        *granted = access.max(*granted);
        Ok(seen)
    }

    /// `None` where the working directory cannot be shared.
    pub fn share_working_dir(&mut self) -> Result<Option<String>> {
        let cwd = std::env::current_dir().ok().filter(|cwd| !Path::new("/lib").starts_with(cwd));
        cwd.map(|cwd| self.share_dir(&cwd)).transpose()
    }

    /// Shares a file's folder. A link keeps its name, which a program may go by.
    pub fn share_file(&mut self, file: &Path) -> Result<String> {
        self.add_file(file, Access::Write)
    }

    pub fn show_file(&mut self, file: &Path) -> Result<String> {
        self.add_file(file, Access::Read)
    }

    fn add_file(&mut self, file: &Path, access: Access) -> Result<String> {
        let (named, target) = (std::path::absolute(file)?, real(file)?);
        let mut share = |path: &Path| {
            let dir = self.add_dir(path.parent().unwrap_or(path), access)?;
            anyhow::Ok(
                Path::new(&dir).join(path.file_name().unwrap_or_default()).to_string_lossy().into_owned(),
            )
        };
        share(&target)?;
        share(&named)
    }

    /// Moves this process into a namespace with the folders mounted. One who is not root gets a
    /// user namespace as well, in which `lind-boot` may call chroot.
    pub fn enter(self) -> Result<()> {
        let (user, group) = (geteuid(), getegid());
        let flags =
            if user.is_root() { UnshareFlags::NEWNS } else { UnshareFlags::NEWNS | UnshareFlags::NEWUSER };
        // SAFETY: the descriptor table stays shared; that flag is the only unsafe one.
        let unshared = unsafe { unshare_unsafe(flags) };
        // Root in a container may still run what lies in lindfs, on the C library that is there.
        if unshared.is_err() && self.shared.values().all(|&access| access == Access::Read) && user.is_root() {
            return Ok(());
        }
        unshared.with_context(|| {
            format!(
                "cannot create a mount namespace; as root, run the program from within {}",
                self.lindfs.display()
            )
        })?;
        if !user.is_root() {
            std::fs::write("/proc/self/setgroups", "deny")?;
            std::fs::write("/proc/self/uid_map", format!("0 {} 1", user.as_raw()))?;
            std::fs::write("/proc/self/gid_map", format!("0 {} 1", group.as_raw()))?;
        }
        mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)?;

        let dev = self.lindfs.join("dev");
        if dev.is_dir() {
            super::devices::mount_in(&dev)
                .with_context(|| format!("cannot put devices in {}", dev.display()))?;
        }
        for (place, file) in &self.covers {
            mount_read_only(file, place).with_context(|| format!("cannot share {}", file.display()))?;
        }
        for (dir, &access) in &self.shared {
            let is_covered = |outer| self.shared.get(outer).is_some_and(|&granted| granted >= access);
            if dir.to_str().is_some() && dir.ancestors().skip(1).any(is_covered) {
                continue;
            }
            let mount_point = self.lindfs.join(dir.to_string_lossy().trim_start_matches('/'));
            files::create_dir(&mount_point)?;
            let mounted = match access {
                Access::Read => mount_read_only(dir, &mount_point),
                Access::Write => mount_bind_recursive(dir, &mount_point).map_err(Into::into),
            };
            mounted.with_context(|| format!("cannot share {}", dir.display()))?;
        }
        Ok(())
    }
}

fn mount_read_only(file: &Path, place: &Path) -> Result<()> {
    mount_bind(file, place)?;
    // In a user namespace, a mount must keep the restrictions that it came with. They have the same bits.
    let restrictions = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    let kept =
        MountFlags::from_bits_truncate(rustix::fs::statvfs(place)?.f_flag.bits() as u32) & restrictions;
    Ok(mount_remount(place, MountFlags::BIND | MountFlags::RDONLY | kept, "")?)
}
