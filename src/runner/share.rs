//! A folder that the user shares with a program: `HOST[:GUEST][:ro]`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail, ensure};
use nix::unistd::{User, geteuid};

/// What is of no use to a module, or has to be the root's own. A shell shares all other folders of `/`.
const SYSTEM_FOLDERS: [&str; 15] = [
    "bin",
    "boot",
    "dev",
    "etc",
    "lib",
    "lib32",
    "lib64",
    "libx32",
    "lost+found",
    "proc",
    "run",
    "sbin",
    "sys",
    "usr",
    "var",
];

/// A folder of this machine that a program sees.
#[derive(Clone, Debug, PartialEq)]
pub struct Share {
    /// Its path here.
    pub host: PathBuf,
    /// `None` for the folder's own path.
    pub guest: Option<PathBuf>,
    /// Whether the program may only read it.
    pub is_read_only: bool,
}

impl Share {
    pub(crate) fn writable(host: PathBuf) -> Self {
        Self { host, guest: None, is_read_only: false }
    }

    /// WASI has no root, and finds relative paths in the folder that is shared as `.`.
    pub(crate) fn defaults_for_wasi(is_native: bool) -> Vec<Self> {
        let mut shares: Vec<Self> =
            if is_native { users_folders().map(Self::writable).collect() } else { Vec::new() };
        if let Some(dir) = std::env::current_dir().ok().filter(|dir| is_native || !is_home_or_above(dir)) {
            shares.extend([
                Self { guest: Some(".".into()), ..Self::writable(dir.clone()) },
                Self::writable(dir),
            ]);
        }
        shares
    }

    pub(crate) fn parse(text: OsString) -> Result<Self> {
        // A folder may have a colon in its name.
        if Path::new(&text).exists() {
            return Ok(Self::writable(text.into()));
        }
        let mut parts: Vec<&OsStr> =
            text.as_bytes().split(|&byte| byte == b':').map(OsStr::from_bytes).collect();
        let is_read_only = parts.len() > 1 && parts.pop_if(|last| *last == "ro").is_some();
        let (host, guest) = match parts[..] {
            [host] => (host, None),
            [host, guest] => (host, Some(Path::new(guest))),
            _ => bail!("expected HOST[:GUEST][:ro]"),
        };
        let is_plain =
            |path: &Path| path.is_absolute() && path.components().all(|part| part != Component::ParentDir);
        ensure!(guest.is_none_or(is_plain), "GUEST must be an absolute path without `..`");
        Ok(Self { host: host.into(), guest: guest.map(|path| path.components().collect()), is_read_only })
    }
}

/// What a module sees when it stands in for a native program.
pub fn users_folders() -> impl Iterator<Item = PathBuf> {
    let top_level = std::fs::read_dir("/").into_iter().flatten().flatten();
    let users = top_level.filter(|entry| !SYSTEM_FOLDERS.iter().any(|name| entry.file_name() == *name));
    let others =
        ["/var/tmp", "/dev/shm", "/usr/src"].map(PathBuf::from).into_iter().chain([std::env::temp_dir()]);
    users
        .map(|entry| entry.path())
        .chain(others)
        .filter(|dir| dir.is_absolute() && std::fs::read_dir(dir).is_ok())
}

/// Such a folder is never shared unasked. `dir` has no links.
pub fn is_home_or_above(dir: &Path) -> bool {
    let recorded = User::from_uid(geteuid()).ok().flatten().map(|user| user.dir);
    let mut homes = std::env::home_dir().into_iter().chain(recorded).flat_map(|home| home.canonicalize());
    dir == "/" || homes.any(|home| home.starts_with(dir))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_read() {
        let parse = |text: &str| {
            Share::parse(text.into()).ok().map(|share| (share.host, share.guest, share.is_read_only))
        };
        assert_eq!(parse("in"), Some(("in".into(), None, false)));
        assert_eq!(parse("ro"), Some(("ro".into(), None, false)));
        assert_eq!(parse("in:ro"), Some(("in".into(), None, true)));
        assert_eq!(parse("in:/data/"), Some(("in".into(), Some("/data".into()), false)));
        assert_eq!(parse("in:/data:ro"), Some(("in".into(), Some("/data".into()), true)));
        for wrong in ["in:data", "in:/a/../b", "in:/a:/b", "in:"] {
            assert_eq!(parse(wrong), None, "{wrong}");
        }
    }
}
