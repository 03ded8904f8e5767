//! Ends child processes and removes temporary files when we are told to stop.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use duct::unix::HandleExt;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

/// How long a child may take to clean up after itself.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Pending {
    pub children: Vec<Arc<duct::Handle>>,
    pub paths: Vec<PathBuf>,
}

static PENDING: Mutex<Pending> = Mutex::new(Pending { children: Vec::new(), paths: Vec::new() });

static IS_TAKEN_OVER: AtomicBool = AtomicBool::new(false);

/// What an interrupt would clean up. Create a child or file while holding this, and list it:
/// the clean-up then either sees it or comes first.
pub fn pending() -> MutexGuard<'static, Pending> {
    static WATCH: Once = Once::new();
    WATCH.call_once(watch);
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

fn watch() {
    let wanted = [SIGINT, SIGTERM, SIGHUP, SIGQUIT].into_iter().filter(|&signal| !is_ignored(signal));
    let Ok(mut signals) = signal_hook::iterator::Signals::new(wanted) else { return };
    std::thread::spawn(move || {
        let Some(signal) = signals.forever().find(|_| !IS_TAKEN_OVER.load(Ordering::SeqCst)) else { return };
        clean_up();
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    });
}

/// From now on the caller acts on these signals, and calls [`clean_up`] before the process ends.
pub fn take_over() {
    IS_TAKEN_OVER.store(true, Ordering::SeqCst);
}

/// Nothing new can be started afterwards.
pub fn clean_up() {
    let pending = PENDING.lock().unwrap_or_else(PoisonError::into_inner);
    for child in &pending.children {
        stop(child);
    }
    pending.paths.iter().for_each(|path| remove(path));
    std::mem::forget(pending);
}

/// Clang removes its half-written output on SIGTERM, and cannot on SIGKILL.
fn stop(child: &duct::Handle) {
    let ended = child.send_signal(SIGTERM).and_then(|()| child.wait_timeout(PATIENCE));
    if !matches!(ended, Ok(Some(_))) {
        let _ = child.kill().and_then(|()| child.wait().map(drop));
    }
}

/// A bit for each signal, by its number.
static IGNORED_AT_START: AtomicU32 = AtomicU32::new(0);
const STANDARD_SIGNALS: Range<i32> = 1..32;

/// Before `main`, by when Rust has begun to ignore SIGPIPE.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = note_ignored_signals;

extern "C" fn note_ignored_signals() {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only reads.
    let is_ignored = |&signal: &i32| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    };
    let ignored = STANDARD_SIGNALS.filter(is_ignored).map(|signal| 1 << signal).sum();
    IGNORED_AT_START.store(ignored, Ordering::Relaxed);
    // SAFETY: no handler is involved. We could not wait for our children otherwise.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

/// What `nohup` or a shell has us ignore must stay ignored, by our children too.
pub fn is_ignored(signal: i32) -> bool {
    IGNORED_AT_START.load(Ordering::Relaxed) & 1 << signal != 0
}

pub fn ignored_signals() -> impl Iterator<Item = i32> {
    STANDARD_SIGNALS.filter(|&signal| is_ignored(signal))
}

fn remove(path: &Path) {
    let _ = std::fs::remove_file(path).or_else(|_| std::fs::remove_dir_all(path));
}
