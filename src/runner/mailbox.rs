//! The file through which programs learn of signals and traps. `shims/libc/runner/mailbox.c` has its layout.
//!
//! A program can write and truncate it, so it is never mapped here, and nothing in it is trusted.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::Result;

use super::root::Root;
use super::service_path;

const SIZE: u64 = 4096;

/// Each is the offset of one byte, or of an array of them.
#[derive(Clone, Copy)]
pub enum Field {
    /// By signal: how many were sent, and how many of those the program has seen.
    Sent = 0,
    Taken = 96,
    IsForGroup = 32,
    IsIgnoredAtStart = 64,
    IsWanted = 128,
    FirstProcessDiedOf = 160,
    /// By process.
    TrappedWith = 164,
}

pub struct Mailbox(File);

impl Mailbox {
    pub fn create(root: &Root) -> Result<Self> {
        Ok(Self(root.add_writable_file(&service_path("mailbox"), SIZE)?))
    }

    pub fn get(&self, field: Field, index: i32) -> u8 {
        let mut byte = [0];
        _ = self.0.read_at(&mut byte, field as u64 + index as u64);
        byte[0]
    }

    pub fn set(&self, field: Field, index: i32, value: u8) {
        _ = self.0.write_at(&[value], field as u64 + index as u64);
    }
}
