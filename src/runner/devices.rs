//! Gives a program the harmless devices of the host. In lindfs, `/dev/null` is a plain file that
//! keeps what is written to it, and there are no others.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::Path;

use anyhow::Result;
use rustix::mount::{MountFlags, mount, mount_bind_recursive};

const DEVICES: [&str; 5] = ["null", "zero", "full", "random", "urandom"];

/// Covers `dev` with a folder that has the devices, and whatever else `dev` had. This needs a
/// mount namespace.
pub fn mount_in(dev: &Path) -> Result<()> {
    // Named semaphores and shared memory are for all runs. If this fails, they are for this one.
    let _ = fs::create_dir(dev.join("shm"));
    // Once it is covered, only a descriptor leads there.
    let handle = File::open(dev)?;
    let covered = Path::new("/proc/self/fd").join(handle.as_raw_fd().to_string());
    mount("tmpfs", dev, "tmpfs", MountFlags::NOSUID, c"mode=755")?;

    for device in DEVICES.map(|name| Path::new("/dev").join(name)).iter().filter(|device| device.exists()) {
        show(device, dev)?;
    }
    for entry in fs::read_dir(covered)? {
        show(&entry?.path(), dev)?;
    }
    Ok(())
}

/// Makes `source` appear in `dir`, unless its name is taken.
fn show(source: &Path, dir: &Path) -> Result<()> {
    let place = dir.join(source.file_name().unwrap_or_default());
    if place.exists() {
        return Ok(());
    }
    if source.is_symlink() {
        return Ok(std::os::unix::fs::symlink(fs::read_link(source)?, place)?);
    }
    if source.is_dir() {
        fs::create_dir(&place)?;
    } else {
        File::create(&place)?;
    }
    Ok(mount_bind_recursive(source, place)?)
}
