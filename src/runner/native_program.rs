//! Starts a program of this machine in the place of one of the module's processes, within the shell alone.
//!
//! `shims/libc/runner/native_program.c` asks. Words have 32 bits, and texts end with a null byte.
//!
//! ```text
//! ← an error number: zero if it may ask
//! → path, folder, count and arguments, count and variables, umask, blocked and ignored signals (64 bits each)
//! → for each descriptor its number, inode, kind of file and flags, each answered with zero; then -1
//! ← an error number: zero if the program has started
//! → signals for it, until the process ends
//! ← its wait status
//! ```

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use anyhow::{Context, Result};
use rustix::fs::{FileType, Mode, OFlags, Stat, fcntl_getfl, fcntl_setfl, fstat};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, Resource, getrlimit, pidfd_getfd, pidfd_open};

use crate::system::namespaces;

const LAST_SIGNAL: i32 = 64;
const EVERY_PROCESS: i32 = -1;

struct Request {
    path: OsString,
    folder: OsString,
    arguments: Vec<OsString>,
    variables: Vec<OsString>,
    umask: u32,
    blocked: u64,
    ignored: u64,
}

struct Descriptor {
    number: RawFd,
    inode: u32,
    kind: FileType,
    flags: OFlags,
}

struct Reader<'c>(BufReader<&'c UnixStream>);

impl Reader<'_> {
    fn bytes<const COUNT: usize>(&mut self) -> io::Result<[u8; COUNT]> {
        let mut bytes = [0; COUNT];
        self.0.read_exact(&mut bytes).map(|()| bytes)
    }

    fn word(&mut self) -> io::Result<u32> {
        self.bytes().map(u32::from_le_bytes)
    }

    fn text(&mut self) -> io::Result<OsString> {
        let mut bytes = Vec::new();
        self.0.read_until(0, &mut bytes)?;
        bytes.pop().ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(OsString::from_vec(bytes))
    }

    fn list(&mut self) -> io::Result<Vec<OsString>> {
        (0..self.word()?).map(|_| self.text()).collect()
    }

    fn request(&mut self) -> io::Result<Request> {
        Ok(Request {
            path: self.text()?,
            folder: self.text()?,
            arguments: self.list()?,
            variables: self.list()?,
            umask: self.word()?,
            blocked: u64::from_le_bytes(self.bytes()?),
            ignored: u64::from_le_bytes(self.bytes()?),
        })
    }

    fn descriptor(&mut self) -> io::Result<Option<Descriptor>> {
        let Ok(number) = RawFd::try_from(self.word()?) else { return Ok(None) };
        let (inode, kind, flags) = (self.word()?, self.word()?, self.word()?);
        let (kind, flags) = (FileType::from_raw_mode(kind), OFlags::from_bits_retain(flags));
        Ok(Some(Descriptor { number, inode, kind, flags }))
    }
}

fn send(mut connection: &UnixStream, word: i32) -> io::Result<()> {
    connection.write_all(&word.to_le_bytes())
}

pub fn refuse(connection: &UnixStream) -> Result<()> {
    Ok(send(connection, libc::ENOEXEC)?)
}

/// After an answer of zero come the two arguments of `kill`. The second answer is its error number.
pub fn signal(connection: &UnixStream) -> Result<()> {
    send(connection, 0)?;
    let mut reader = Reader(BufReader::new(connection));
    let (selector, signal) = (reader.word()?.cast_signed(), reader.word()?.cast_signed());
    let kill = |selector: i32| {
        // SAFETY: the call takes no memory of ours. rustix has no way to name every signal.
        let has_failed = unsafe { libc::kill(selector, signal) } != 0;
        if has_failed { io::Error::last_os_error().raw_os_error().unwrap_or(libc::EPERM) } else { 0 }
    };
    if selector != EVERY_PROCESS {
        return Ok(send(connection, kill(selector))?);
    }
    // Linux spares init and the caller, which here is we and `lind-boot`.
    let boot = rustix::net::sockopt::socket_peercred(connection)?.pid;
    let spared = [Pid::INIT, rustix::process::getpid(), boot].map(Pid::as_raw_pid);
    let all =
        std::fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let reached = all.filter(|pid| !spared.contains(pid) && kill(*pid) == 0).count();
    Ok(send(connection, if reached > 0 { 0 } else { libc::ESRCH })?)
}

/// `root` is the folder that the run's root covers. The program must see it as it was.
pub fn serve(connection: &UnixStream, root: &Path) -> Result<()> {
    send(connection, 0)?;
    let mut reader = Reader(BufReader::new(connection));
    let request = reader.request()?;
    let descriptors = take_descriptors(connection, &mut reader)?;
    let mut child = match start(&request, descriptors, root.to_owned()) {
        Ok(child) => child,
        Err(error) => return Ok(send(connection, error.raw_os_error().unwrap_or(libc::ENOEXEC))?),
    };
    // Unlike its id, this cannot come to mean another process.
    let handle = pidfd_open(Pid::from_child(&child), PidfdFlags::empty())?;
    send(connection, 0)?;
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let signal = |number: i32| {
                // SAFETY: the call takes no memory of ours. rustix has no way to name every signal.
                unsafe { libc::syscall(libc::SYS_pidfd_send_signal, handle.as_raw_fd(), number, 0usize, 0) };
            };
            while let Ok(number) = reader.word() {
                signal(number.cast_signed());
            }
            // Its proxy has been killed, unless it has ended itself.
            signal(libc::SIGKILL);
        });
        Ok(send(connection, child.wait()?.into_raw())?)
    })
}

/// Copies of the descriptors of `lind-boot` that are behind the process's, each with the process's number.
fn take_descriptors(connection: &UnixStream, reader: &mut Reader) -> Result<Vec<(RawFd, OwnedFd)>> {
    let open = copy_descriptors(rustix::net::sockopt::socket_peercred(connection)?.pid)?;
    let mut taken = Vec::new();
    while let Some(Descriptor { number, inode, kind, flags }) = reader.descriptor()? {
        let is_same_file =
            |status: &Stat| status.st_ino as u32 == inode && FileType::from_raw_mode(status.st_mode) == kind;
        let of_file = open.iter().filter(|(status, _)| is_same_file(status));
        let with_flags = of_file.filter_map(|(_, copy)| Some((fcntl_getfl(copy).ok()?, copy)));
        let alike =
            with_flags.filter(|(own, _)| !(*own ^ flags).intersects(OFlags::ACCMODE | OFlags::APPEND));
        // The request of a process that shares it may have removed the mark.
        let best = alike.min_by_key(|(own, _)| (*own ^ flags).contains(OFlags::NONBLOCK));
        let (own_flags, copy) = best.with_context(|| format!("cannot find descriptor {number}"))?;
        if kind.is_file() {
            fcntl_setfl(copy, own_flags - OFlags::NONBLOCK)?;
        }
        taken.push((number, copy.try_clone()?));
        send(connection, 0)?;
    }
    Ok(taken)
}

fn copy_descriptors(process: Pid) -> Result<Vec<(Stat, OwnedFd)>> {
    let handle = pidfd_open(process, PidfdFlags::empty())?;
    let mut copies = Vec::new();
    for entry in std::fs::read_dir(format!("/proc/{}/fd", process.as_raw_nonzero()))? {
        let number = entry?.file_name().to_string_lossy().parse()?;
        // It may have been closed since.
        if let Ok(copy) = pidfd_getfd(&handle, number, PidfdGetfdFlags::empty()) {
            copies.push((fstat(&copy)?, copy));
        }
    }
    Ok(copies)
}

fn start(request: &Request, mut descriptors: Vec<(RawFd, OwnedFd)>, root: PathBuf) -> io::Result<Child> {
    // One that was opened before the limit fell below it cannot be given its number again.
    let room = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    descriptors.retain(|&(number, _)| (number as u64) < room);
    // Neither the copies nor the library's own pipe to the child may have a number that the program gets.
    let limit = descriptors.iter().map(|(number, _)| number + 1).fold(3, RawFd::max);
    let above = |(number, fd): &(RawFd, OwnedFd)| Ok((*number, rustix::io::fcntl_dupfd_cloexec(fd, limit)?));
    let copies: Vec<(RawFd, OwnedFd)> = descriptors.iter().map(above).collect::<io::Result<_>>()?;
    let _fillers: Vec<File> =
        std::iter::from_fn(|| File::open("/dev/null").ok().filter(|file| file.as_raw_fd() < limit)).collect();

    let mut command = Command::new(&request.path);
    if let Some((name, arguments)) = request.arguments.split_first() {
        command.arg0(name).args(arguments);
    }
    command.env_clear().current_dir(&request.folder);
    for variable in request.variables.iter().map(|variable| variable.as_bytes()) {
        if let Some(equals) = variable.iter().position(|&byte| byte == b'=') {
            command.env(OsStr::from_bytes(&variable[..equals]), OsStr::from_bytes(&variable[equals + 1..]));
        }
    }
    let Request { umask, blocked, ignored, .. } = *request;
    // SAFETY: these are plain system calls, on descriptors that the closure owns or that the exec replaces.
    unsafe {
        command.pre_exec(move || {
            namespaces::uncover_privately(&root)?;
            rustix::process::umask(Mode::from_raw_mode(umask));
            for standard in 0..3 {
                libc::close(standard);
            }
            for (number, copy) in &copies {
                libc::dup2(copy.as_raw_fd(), *number);
            }
            for signal in 1..=LAST_SIGNAL {
                let is_ignored = ignored >> (signal - 1) & 1 != 0;
                libc::signal(signal, if is_ignored { libc::SIG_IGN } else { libc::SIG_DFL });
            }
            libc::syscall(
                libc::SYS_rt_sigprocmask,
                libc::SIG_SETMASK,
                &raw const blocked,
                0usize,
                size_of::<u64>(),
            );
            Ok(())
        })
    };
    command.spawn()
}
