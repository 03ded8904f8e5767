//! Takes the requests of the program's C library. Each starts with a path and a null byte: that of a module
//! whose machine code is wanted, none for the start of a native program, or `kill` for a signal to one.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::code_service::CodeService;
use super::native_program;

#[derive(Clone)]
pub struct Server {
    pub code: Arc<CodeService>,
    /// Where the run's root lies, if the program may start native ones.
    pub native_root: Option<PathBuf>,
}

impl Server {
    pub fn listen(self, listener: UnixListener) {
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let server = self.clone();
                std::thread::spawn(move || server.serve(&connection));
            }
        });
    }

    fn serve(&self, connection: &UnixStream) -> Result<()> {
        let mut path = Vec::new();
        BufReader::new(connection.take(libc::PATH_MAX as u64)).read_until(0, &mut path)?;
        ensure!(path.pop() == Some(0), "the path is cut short");
        match (&path[..], &self.native_root) {
            ([b'/', ..], _) => self.code.serve(connection, Path::new(OsStr::from_bytes(&path))),
            (b"", Some(root)) => native_program::serve(connection, root),
            (b"kill", Some(_)) => native_program::signal(connection),
            _ => native_program::refuse(connection),
        }
    }
}
