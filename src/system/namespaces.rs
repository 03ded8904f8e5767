//! Private users and mounts, which need no privilege and which no other process sees.

use std::ffi::CStr;
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use rustix::fs::CWD;
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MountFlags, MountPropagationFlags, MoveMountFlags,
    OpenTreeFlags, UnmountFlags, fsconfig_create, fsconfig_set_string, fsmount, fsopen, mount, mount_change,
    move_mount, open_tree, unmount,
};
use rustix::process::{Gid, Uid, getegid, geteuid, getpid};
use rustix::thread::{UnshareFlags, unshare_unsafe};

const ADVICE: &str = "this needs user namespaces, which a container or a security policy may forbid";

fn unshare(flags: UnshareFlags) -> rustix::io::Result<()> {
    // SAFETY: the descriptor table stays shared; that flag is the only unsafe one.
    unsafe { unshare_unsafe(flags) }
}

/// Lets this process mount, for itself and its children. It keeps its ids, and must have one thread.
pub fn enter_mounts() -> Result<()> {
    if unshare(UnshareFlags::NEWNS).is_err() {
        enter_users(geteuid(), getegid())?;
    }
    Ok(mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)?)
}

/// Enters new user and mount namespaces, in which this process has these ids and every capability.
pub fn enter_users(user: Uid, group: Gid) -> Result<()> {
    let (outer_user, outer_group) = (geteuid(), getegid());
    unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS).context(ADVICE)?;
    let map = || {
        std::fs::write("/proc/self/setgroups", "deny")?;
        std::fs::write("/proc/self/uid_map", format!("{} {} 1", user.as_raw(), outer_user.as_raw()))?;
        std::fs::write("/proc/self/gid_map", format!("{} {} 1", group.as_raw(), outer_group.as_raw()))
    };
    map().context(ADVICE)
}

/// The same for root, who must keep the right to other users' files. Only a process outside can grant that.
pub fn enter_users_as_root() -> Result<()> {
    const WRITE_MAPS: &str =
        r#"read -r _ && printf %s "$2" >"/proc/$1/uid_map" && printf %s "$3" >"/proc/$1/gid_map""#;
    let each_id_as_itself = |file: &str| {
        let own_map = std::fs::read_to_string(file)?;
        let ranges = own_map.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        anyhow::Ok(ranges.map(|range| format!("{0} {0} {1}\n", range[0], range[2])).collect::<String>())
    };
    let mut helper = Command::new("/bin/sh")
        .args(["-c", WRITE_MAPS, "sh", &getpid().to_string()])
        .args([each_id_as_itself("/proc/self/uid_map")?, each_id_as_itself("/proc/self/gid_map")?])
        .stdin(Stdio::piped())
        .spawn()?;
    unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS).context(ADVICE)?;
    writeln!(helper.stdin.as_ref().expect("it is piped"))?;
    ensure!(helper.wait()?.success(), ADVICE);
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    Write,
    /// Devices can be opened only with this.
    Device,
}

/// A copy of what is mounted at and below a path, which is not attached anywhere yet.
pub struct Mount(OwnedFd);

impl AsRawFd for Mount {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

impl Mount {
    pub fn of(source: &Path, access: Access) -> Result<Self> {
        let flags =
            OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
        let tree =
            open_tree(CWD, source, flags).with_context(|| format!("cannot share {}", source.display()))?;
        restrict(&tree, access, libc::AT_RECURSIVE)?;
        Ok(Self(tree))
    }

    /// A read-only folder with the contents of several. The first to have a file wins.
    pub fn merging(folders: &[PathBuf]) -> Result<Self> {
        // The option has no way to quote every path.
        let open: Vec<File> = folders.iter().map(File::open).collect::<Result<_, _>>()?;
        let paths: Vec<String> =
            open.iter().map(|dir| format!("/proc/self/fd/{}", dir.as_raw_fd())).collect();
        let overlay = fsopen("overlay", FsOpenFlags::FSOPEN_CLOEXEC)?;
        fsconfig_set_string(&overlay, "lowerdir", paths.join(":"))?;
        fsconfig_create(&overlay)?;
        let tree = fsmount(&overlay, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?;
        restrict(&tree, Access::Read, 0)?;
        Ok(Self(tree))
    }

    /// Undoes [`make_read_only`], for this copy.
    pub fn make_writable(self) -> Result<Self> {
        change_attributes(&self.0, 0, libc::MOUNT_ATTR_RDONLY, 0)?;
        Ok(self)
    }

    pub fn attach(&self, place: &Path) -> Result<()> {
        move_mount(&self.0, "", CWD, place, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
            .with_context(|| format!("cannot mount on {}", place.display()))
    }
}

/// Makes the mount at `place` read-only, but none below it.
pub fn make_read_only(place: &Path) -> Result<()> {
    restrict(&open_tree(CWD, place, OpenTreeFlags::OPEN_TREE_CLOEXEC)?, Access::Read, 0)
}

/// Takes away the mount at `place`, for this process alone.
pub fn uncover_privately(place: &Path) -> std::io::Result<()> {
    unshare(UnshareFlags::NEWNS)?;
    Ok(unmount(place, UnmountFlags::DETACH)?)
}

/// Makes every mount read-only. Devices keep working.
pub fn make_all_read_only() -> Result<()> {
    let root = open_tree(CWD, "/", OpenTreeFlags::OPEN_TREE_CLOEXEC)?;
    change_attributes(&root, libc::MOUNT_ATTR_RDONLY, 0, libc::AT_RECURSIVE)
}

/// Covers a folder with an empty one in memory.
pub fn mount_memory(place: &Path, options: &CStr) -> Result<()> {
    mount("tmpfs", place, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, options)
        .with_context(|| format!("cannot mount on {}", place.display()))
}

fn restrict(mount: &impl AsFd, access: Access, flags: libc::c_int) -> Result<()> {
    let attr_set = libc::MOUNT_ATTR_NOSUID
        | match access {
            Access::Read => libc::MOUNT_ATTR_NODEV | libc::MOUNT_ATTR_RDONLY,
            Access::Write => libc::MOUNT_ATTR_NODEV,
            Access::Device => libc::MOUNT_ATTR_RDONLY,
        };
    change_attributes(mount, attr_set, 0, flags)
}

fn change_attributes(mount: &impl AsFd, attr_set: u64, attr_clr: u64, flags: libc::c_int) -> Result<()> {
    let change = libc::mount_attr { attr_set, attr_clr, propagation: 0, userns_fd: 0 };
    let (fd, flags) = (mount.as_fd().as_raw_fd(), flags | libc::AT_EMPTY_PATH);
    // SAFETY: the call only reads the path and the structure, whose size it is given.
    let outcome = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            fd,
            c"".as_ptr(),
            flags,
            &raw const change,
            size_of_val(&change),
        )
    };
    ensure!(
        outcome == 0,
        "cannot restrict a mount, which needs Linux 5.12: {}",
        std::io::Error::last_os_error()
    );
    Ok(())
}
