//! Passes this machine's signals on to the program. `lind-boot` would only die of them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::{SigSet, Signal};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::code_service::CodeService;
use super::mailbox::{Field, Mailbox};
use super::supervisor::Ending;
use crate::system::interrupt;

const FORWARDED: [Signal; 7] = {
    use Signal::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};
    [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH]
};

/// A program looks for signals every 50 ms. One that has not after this many ticks never will: it
/// has another C library, or is stuck in the runtime.
const TICK: Duration = Duration::from_millis(20);
const PATIENCE_IN_TICKS: u32 = 250;

/// What `lind-boot` must block, since a terminal signals it too. It uses SIGUSR2 to wake its threads.
pub fn blocked_in_boot() -> SigSet {
    FORWARDED.into_iter().filter(|&signal| signal != Signal::SIGUSR2).collect()
}

pub fn forward(mailbox: Arc<Mailbox>, code: Arc<CodeService>) -> Result<()> {
    for signal in interrupt::ignored_signals() {
        mailbox.set(Field::IsIgnoredAtStart, signal, 1);
    }
    // A program may have a handler even for a signal that it was started to ignore.
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(FORWARDED.map(|signal| signal as i32))?;
    interrupt::take_over();
    std::thread::spawn(move || {
        for info in &mut signals {
            let signal = info.si_signo;
            let is_fatal = signal != libc::SIGWINCH && !interrupt::is_ignored(signal);
            if mailbox.get(Field::IsWanted, signal) == 0 {
                if is_fatal {
                    Ending::Killed(signal).end_now();
                }
                continue;
            }
            let count = mailbox.get(Field::Taken, signal).wrapping_add(1);
            mailbox.set(Field::IsForGroup, signal, u8::from(info.si_code == libc::SI_KERNEL));
            mailbox.set(Field::Sent, signal, count);
            if is_fatal {
                let (mailbox, code) = (Arc::clone(&mailbox), Arc::clone(&code));
                std::thread::spawn(move || end_unless_handled(&mailbox, &code, signal, count));
            }
        }
    });
    Ok(())
}

fn end_unless_handled(mailbox: &Mailbox, code: &CodeService, signal: i32, count: u8) {
    let (mut ticks, mut was_taken) = (0, false);
    // The run ends with a first process that dies of the signal, even if others go on.
    while ticks < PATIENCE_IN_TICKS && i32::from(mailbox.get(Field::FirstProcessDiedOf, 0)) != signal {
        std::thread::sleep(TICK);
        was_taken |= mailbox.get(Field::Taken, signal) == count;
        ticks += u32::from(!code.is_busy());
    }
    if !was_taken || ticks < PATIENCE_IN_TICKS {
        Ending::Killed(signal).end_now();
    }
}
