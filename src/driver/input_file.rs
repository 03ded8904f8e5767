//! The objects in a file that is given to the linker: itself, or the members of an archive.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use object::read::archive::{ArchiveFile, ArchiveMember, ArchiveOffset};

use crate::system::files::{self, Contents};
use crate::wasm::is_bitcode;

pub struct InputFile {
    pub path: PathBuf,
    contents: Contents,
}

/// Tells the members of an archive apart. Names repeat, and those of a thin archive have no offset.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MemberId {
    offset: u64,
    pub name: PathBuf,
}

pub struct Member<'f> {
    pub id: MemberId,
    pub bytes: Cow<'f, [u8]>,
}

impl InputFile {
    pub fn open(path: &Path) -> Result<Self> {
        // Reading a pipe would leave nothing for the linker.
        ensure!(path.is_file(), "{} is not a file", path.display());
        Ok(Self { path: path.to_owned(), contents: files::read(path)? })
    }

    fn archive(&self) -> Option<ArchiveFile<'_>> {
        ArchiveFile::parse((*self.contents).as_ref()).ok()
    }

    pub fn is_archive(&self) -> bool {
        self.archive().is_some()
    }

    /// Leaves out what is no object: archives may hold other things too, as Rust's do.
    pub fn members(&self) -> Result<Vec<Member<'_>>> {
        let Some(archive) = self.archive() else {
            let id = MemberId { offset: 0, name: self.path.clone() };
            return Ok(vec![Member { id, bytes: (*self.contents).as_ref().into() }]);
        };
        let mut members = Vec::new();
        for member in archive.members() {
            let member = self.read(member)?;
            if is_bitcode(&member.bytes) || member.bytes.starts_with(b"\0asm") {
                members.push(member);
            }
        }
        Ok(members)
    }

    /// Each symbol of an archive's index, with where [`Self::member_at`] finds it. `None` without an index.
    pub fn index(&self) -> Option<impl Iterator<Item = (&[u8], ArchiveOffset)>> {
        let symbols = self.archive()?.symbols().ok()??;
        Some(symbols.map_while(Result::ok).map(|symbol| (symbol.name(), symbol.offset())))
    }

    pub fn member_at(&self, offset: ArchiveOffset) -> Result<Member<'_>> {
        self.read(self.archive().context("it is no archive")?.member(offset))
    }

    fn read<'f>(&'f self, member: object::Result<ArchiveMember<'f>>) -> Result<Member<'f>> {
        let damaged = || format!("{} is damaged", self.path.display());
        let member = member.with_context(damaged)?;
        let name = PathBuf::from(OsStr::from_bytes(member.name()));
        let bytes = if member.is_thin() {
            (*files::read(&self.path.with_file_name(&name))?).as_ref().to_vec().into()
        } else {
            member.data((*self.contents).as_ref()).with_context(damaged)?.into()
        };
        Ok(Member { id: MemberId { offset: member.file_range().0, name }, bytes })
    }
}

impl MemberId {
    /// A file name for a copy. The number keeps the order of the link, and the rest is for messages.
    pub fn name_of_copy(&self, number: usize) -> PathBuf {
        let name = self.name.file_name().unwrap_or_default().as_bytes();
        let parts = [format!("{number:08}-").as_bytes(), &name[..name.len().min(100)], b".copy"].concat();
        OsStr::from_bytes(&parts).into()
    }
}
