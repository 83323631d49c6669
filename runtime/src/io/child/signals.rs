//! The signals that a script can send to a child, by name.

use crate::sys::children::Signal;

/// A server takes `HUP`, `USR1` and `USR2` as messages, which would kill its workers. So those go to the child alone.
const SIGNALS: [(&str, Signal); 12] = [
    ("ABRT", Signal::to_group(libc::SIGABRT)),
    ("ALRM", Signal::to_child(libc::SIGALRM)),
    ("CONT", Signal::to_group(libc::SIGCONT)),
    ("HUP", Signal::to_child(libc::SIGHUP)),
    ("INT", Signal::to_group(libc::SIGINT)),
    ("KILL", Signal::KILL),
    ("QUIT", Signal::to_group(libc::SIGQUIT)),
    ("STOP", Signal::to_group(libc::SIGSTOP)),
    ("TERM", Signal::to_group(libc::SIGTERM)),
    ("USR1", Signal::to_child(libc::SIGUSR1)),
    ("USR2", Signal::to_child(libc::SIGUSR2)),
    ("WINCH", Signal::to_child(libc::SIGWINCH)),
];

pub(super) fn named(name: &str) -> Result<Signal, String> {
    let short = name.strip_prefix("SIG").unwrap_or(name);
    let found = SIGNALS.iter().find(|(known, _)| *known == short).map(|&(_, signal)| signal);
    found.ok_or_else(|| format!("{name:?} is not a signal; those are {}", SIGNALS.map(|(name, _)| name).join(", ")))
}
