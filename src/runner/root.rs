//! Builds the private root of one run.
//!
//! `lind-boot` confines a program to `lindfs`. In this process's mount namespace, that folder is
//! covered with one in memory, in which everything that the program sees is mounted.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::ops::Bound;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::system::files;
use crate::system::namespaces::{self, Access, Mount, mount_memory};

/// What the program finds at a path.
#[derive(Clone, PartialEq)]
pub enum Entry {
    /// A file or folder of this machine.
    Host(PathBuf, Access),
    /// A writable folder that is empty at the start, and gone at the end.
    Scratch,
    /// A read-only folder that has nothing but the entries below it.
    Sealed,
    Link(PathBuf),
    Text(String),
}

/// The paths are the program's.
#[derive(Default)]
pub struct Layout {
    /// Folders of this machine that show, read-only, wherever no entry is. The first to have a file wins.
    pub layers: Vec<(PathBuf, PathBuf)>,
    /// The same, for what shows only where no other layer has a file, whichever folder that begins at.
    pub last_layers: Vec<(PathBuf, PathBuf)>,
    /// In order, so that a folder comes before what is in it.
    pub entries: BTreeMap<PathBuf, Entry>,
}

/// A root that has been built.
pub struct Root {
    path: PathBuf,
    /// The program sees the root read-only. This is the same folder, for us to write.
    writable: Mount,
}

/// One thing to put into the root.
enum Step {
    Folder,
    /// Made only when its turn comes, since each takes a descriptor, and the user may allow few.
    Share {
        source: PathBuf,
        access: Access,
    },
    Mount {
        mount: Mount,
        is_dir: bool,
    },
    Scratch,
    Link(PathBuf),
    Text(String),
}

impl Step {
    /// Makes it independent of `lindfs`, which is about to be covered. `uncovered` goes on leading there.
    fn before_covering(self, lindfs: &Path, uncovered: &Path) -> Result<Self> {
        Ok(match self {
            Self::Share { source, access } if lindfs.starts_with(&source) => {
                Self::Mount { mount: Mount::of(&source, access)?, is_dir: true }
            }
            Self::Share { ref source, access } if let Ok(within) = source.strip_prefix(lindfs) => {
                Self::Share { source: uncovered.join(within), access }
            }
            step => step,
        })
    }
}

impl Layout {
    /// This process must have a mount namespace of its own.
    pub fn build(&self, lindfs: &Path) -> Result<Root> {
        let mut steps = Vec::new();
        self.merge_layers(Path::new("/"), &[], &mut steps)?;
        for (path, entry) in &self.entries {
            let step = match entry {
                Entry::Host(source, access) => Step::Share { source: source.clone(), access: *access },
                Entry::Scratch | Entry::Sealed => Step::Scratch,
                Entry::Link(target) => Step::Link(target.clone()),
                Entry::Text(text) => Step::Text(text.clone()),
            };
            steps.push((path.clone(), step));
        }

        let handle = File::open(lindfs)?;
        let prepare =
            |(path, step): (PathBuf, Step)| Ok((path, step.before_covering(lindfs, &path_of(&handle))?));
        let steps = steps.into_iter().map(prepare).collect::<Result<Vec<_>>>()?;
        mount_memory(lindfs, c"mode=755")?;
        let root = Root { path: lindfs.to_owned(), writable: Mount::of(lindfs, Access::Write)? };
        for (path, step) in steps {
            take_step(&root.visible(&path), step)
                .with_context(|| format!("cannot give the program {}", path.display()))?;
        }
        for (path, _) in self.entries.iter().filter(|(_, entry)| **entry == Entry::Sealed) {
            namespaces::make_read_only(&root.visible(path))?;
        }
        namespaces::make_read_only(lindfs)?;
        Ok(root)
    }

    /// Fills `dir` with what is in `sources`, and in the layers that begin there.
    fn merge_layers(&self, dir: &Path, sources: &[PathBuf], steps: &mut Vec<(PathBuf, Step)>) -> Result<()> {
        let layers_at = |path: &Path| -> Vec<PathBuf> {
            self.layers.iter().filter(|layer| layer.0 == path).map(|layer| layer.1.clone()).collect()
        };
        let sources = if dir == "/" { &layers_at(dir) } else { sources };
        let below = self.all_layers().filter_map(|layer| layer.0.strip_prefix(dir).ok()?.iter().next());
        let mut names: BTreeSet<OsString> = below.map(Into::into).collect();
        for source in sources {
            names.extend(fs::read_dir(source).into_iter().flatten().flatten().map(|entry| entry.file_name()));
        }

        for name in names {
            let path = dir.join(&name);
            if self.entries.contains_key(&path) {
                continue;
            }
            let mut found = layers_at(&path);
            found.extend(sources.iter().map(|source| source.join(&name)));
            found
                .extend(self.last_layers.iter().filter(|layer| layer.0 == path).map(|layer| layer.1.clone()));
            found.retain(|source| source.symlink_metadata().is_ok());
            let is_empty =
                |source: &PathBuf| fs::read_dir(source).is_ok_and(|mut entries| entries.next().is_none());
            let filled: Vec<PathBuf> = found.into_iter().filter(|source| !is_empty(source)).collect();
            match &filled[..] {
                [link, ..] if link.is_symlink() && !self.has_entries_below(&path) => {
                    steps.push((path, Step::Link(fs::read_link(link)?)));
                }
                [file, ..] if file.is_file() => {
                    steps.push((path, Step::Share { source: file.clone(), access: Access::Read }))
                }
                [only] if self.can_mount_whole(&path, &filled) => {
                    steps.push((path, Step::Share { source: only.clone(), access: Access::Read }))
                }
                _ if let Some(mount) = self.merge_at_once(&path, &filled) => {
                    steps.push((path, Step::Mount { mount, is_dir: true }))
                }
                _ => {
                    steps.push((path.clone(), Step::Folder));
                    self.merge_layers(&path, &filled, steps)?;
                }
            }
        }
        Ok(())
    }

    fn entries_below<'l>(&'l self, dir: &'l Path) -> impl Iterator<Item = (&'l Path, &'l Entry)> {
        let later = self.entries.range::<Path, _>((Bound::Excluded(dir), Bound::Unbounded));
        later.map_while(move |(path, entry)| Some((path.strip_prefix(dir).ok()?, entry)))
    }

    fn has_entries_below(&self, dir: &Path) -> bool {
        self.entries_below(dir).next().is_some()
    }

    fn all_layers(&self) -> impl Iterator<Item = &(PathBuf, PathBuf)> {
        self.layers.iter().chain(&self.last_layers)
    }

    fn has_layers_below(&self, dir: &Path) -> bool {
        self.all_layers().any(|layer| layer.0 != dir && layer.0.starts_with(dir))
    }

    /// A machine may have hundreds of locales, and a mount for each would triple the time of a start.
    /// The kernel refuses some folders, such as those with mounts in them.
    fn merge_at_once(&self, dir: &Path, sources: &[PathBuf]) -> Option<Mount> {
        const MANY: usize = 20;
        let has_many =
            |source: &PathBuf| fs::read_dir(source).is_ok_and(|mut names| names.nth(MANY).is_some());
        if !self.can_mount_whole(dir, sources) || !sources.iter().any(has_many) {
            return None;
        }
        Mount::merging(sources).ok()
    }

    /// A read-only folder has no room for anything new, but what it has can be covered.
    fn can_mount_whole(&self, dir: &Path, sources: &[PathBuf]) -> bool {
        let covers = |(below, entry): (&Path, &Entry)| {
            let place = sources
                .iter()
                .map(|source| source.join(below))
                .find(|place| place.symlink_metadata().is_ok());
            matches!(entry, Entry::Host(..) | Entry::Scratch | Entry::Sealed)
                && place.is_some_and(|place| place.canonicalize().is_ok_and(|real| real == place))
        };
        !self.has_layers_below(dir) && self.entries_below(dir).all(covers)
    }
}

fn take_step(place: &Path, step: Step) -> Result<()> {
    files::create_dir(place.parent().unwrap_or(place))?;
    match step {
        Step::Folder => files::create_dir(place),
        Step::Link(target) => Ok(symlink(target, place)?),
        Step::Text(text) => Ok(fs::write(place, text)?),
        Step::Scratch => files::create_dir(place).and_then(|()| mount_memory(place, c"mode=1777")),
        Step::Share { source, access } => {
            take_step(place, Step::Mount { mount: Mount::of(&source, access)?, is_dir: source.is_dir() })
        }
        Step::Mount { mount, is_dir } => {
            if is_dir {
                files::create_dir(place)?;
            } else if place.symlink_metadata().is_err() {
                File::create(place)?;
            }
            mount.attach(place)
        }
    }
}

fn path_of(open: &impl AsRawFd) -> PathBuf {
    Path::new("/proc/self/fd").join(open.as_raw_fd().to_string())
}

fn join(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

impl Root {
    /// Where we find what the program finds at `path`.
    pub fn visible(&self, path: &Path) -> PathBuf {
        join(&self.path, path)
    }

    /// Where we can make something that the program then finds at `path`, if no entry covers that.
    pub fn writable(&self, path: &Path) -> PathBuf {
        join(&path_of(&self.writable), path)
    }

    /// Shows one more file, read-only, while the program runs.
    pub fn add_file(&self, path: &Path, source: &Path) -> Result<()> {
        self.create(path)?;
        Mount::of(source, Access::Read)?.attach(&self.visible(path))
    }

    /// Makes a file of zeros that the program can write too.
    pub fn add_writable_file(&self, path: &Path, size: u64) -> Result<File> {
        let file = self.create(path)?;
        file.set_len(size)?;
        Mount::of(&self.visible(path), Access::Write)?.make_writable()?.attach(&self.visible(path))?;
        Ok(file)
    }

    fn create(&self, path: &Path) -> Result<File> {
        let place = self.writable(path);
        files::create_dir(place.parent().unwrap_or(&place))?;
        Ok(File::create_new(place)?)
    }
}
