//! The actions of signals, and the ways to end the process at once.

use std::ffi::c_int;
use std::ptr::null;

/// Returns whether the process ignores this signal.
pub fn is_ignored(signal: c_int) -> bool {
    action(signal) == libc::SIG_IGN
}

/// Returns the address of the signal's handler, `SIG_IGN`, or `SIG_DFL`, which also stands for an unused number.
pub(super) fn action(signal: c_int) -> libc::sighandler_t {
    // SAFETY: a `sigaction` is plain data, for which zeros are valid and mean the default action.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    // SAFETY: with a null new action, the call only writes one `sigaction`, and it is given the address of one.
    unsafe { libc::sigaction(signal, null(), &mut action) };
    action.sa_sigaction
}

pub(super) fn restore_default_action(signal: c_int) {
    // SAFETY: the call takes no pointer, and the default action of a signal runs none of the process's code.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

/// Undoes an inherited `SIG_IGN` for `SIGCHLD` in the whole process. Under that action the system reaps children by
/// itself, and their statuses are lost.
pub fn keep_child_statuses() {
    restore_default_action(libc::SIGCHLD);
}

/// Makes a write past `ulimit -f` fail, in the whole process, instead of ending it. This installs a handler, because
/// children would inherit `SIG_IGN`.
pub fn survive_file_size_limit() {
    extern "C" fn do_nothing(_: c_int) {}
    // SAFETY: the handler has the signature that `signal` expects, and an empty function may interrupt any code.
    let former = unsafe { libc::signal(libc::SIGXFSZ, do_nothing as *const () as libc::sighandler_t) };
    if former == libc::SIG_IGN {
        // SAFETY: the call takes no pointer, and an ignored signal runs no code.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    }
}

/// Ends the process by the signal's default action, which makes a calling shell stop too. The first process of a
/// container survives that action, so it exits with the status that a shell would report.
pub fn die_of(signal: c_int) -> ! {
    restore_default_action(signal);
    // SAFETY: `raise` takes no pointer, and the signal's handler has just been removed.
    unsafe { libc::raise(signal) };
    exit_immediately(128u8.wrapping_add(signal as u8))
}

/// Ends the process without running exit handlers or flushing any stream.
pub fn exit_immediately(status: u8) -> ! {
    // SAFETY: `_exit` takes no pointer, and runs none of the process's code.
    unsafe { libc::_exit(status.into()) }
}
