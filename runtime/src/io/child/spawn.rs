//! Makes a process that runs a program in a session of its own, with the limit on descriptors that we started with.
//!
//! `posix_spawn` cannot set a limit, and `fork` copies the page tables, which is slow for a large heap and fails where
//! memory is short. So on Linux the new process borrows our memory until its `execve`, as that of `posix_spawn` does.
//! In that time it only makes system calls: it must not allocate, take a lock, panic or run a signal handler of ours.

use std::ffi::c_int;
use std::io::{self, Read};
use std::mem::{MaybeUninit, zeroed};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::ptr::{null, null_mut};

use libc::pid_t;

use super::command::Invocation;
use crate::sys::DescriptorLimit;

/// No system numbers a signal higher than this, and `sigaction` refuses the numbers that are not in use.
const LAST_SIGNAL: c_int = 128;

/// What becomes the child's standard input, output and error. Where there is `None`, it keeps ours.
pub(super) type StandardDescriptors = [Option<OwnedFd>; 3];

/// All that the new process needs before its `execve`.
struct Setup<'a> {
    invocation: &'a Invocation,
    descriptors: &'a StandardDescriptors,
    descriptor_limit: Option<libc::rlimit>,
    signal_mask: libc::sigset_t,
    /// A pipe that `execve` closes, or that is sent the number of the error.
    report: RawFd,
}

/// Returns once the program runs, or is known not to.
pub(super) fn spawn(
    invocation: &Invocation,
    descriptors: &StandardDescriptors,
    limit: Option<DescriptorLimit>,
) -> io::Result<pid_t> {
    let (mut outcome, report) = io::pipe()?;
    let descriptor_limit = limit.map(|limit| limit.0);
    let id = with_signals_blocked(|signal_mask| {
        new_process(&Setup { invocation, descriptors, descriptor_limit, signal_mask, report: report.as_raw_fd() })
    })?;
    drop(report);
    let mut error = [0; size_of::<c_int>()];
    if outcome.read_exact(&mut error).is_err() {
        return Ok(id);
    }
    _ = reap(id);
    Err(io::Error::from_raw_os_error(c_int::from_ne_bytes(error)))
}

/// Takes the status of a child. It blocks until the child has ended.
pub(super) fn reap(id: pid_t) -> io::Result<ExitStatus> {
    let mut status = 0;
    // SAFETY: the call gets room for one status.
    while unsafe { libc::waitpid(id, &mut status, 0) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(ExitStatus::from_raw(status))
}

/// `body` is given the mask that the thread had before.
fn with_signals_blocked<T>(body: impl FnOnce(libc::sigset_t) -> T) -> T {
    // SAFETY: a set is plain data, for which zeros are valid, and each call gets pointers to whole sets.
    let before = unsafe {
        let (mut all, mut before) = (zeroed(), zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        before
    };
    let result = body(before);
    // SAFETY: the call only reads the set.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut()) };
    result
}

#[cfg(target_os = "linux")]
fn new_process(setup: &Setup) -> io::Result<pid_t> {
    /// The new process makes a few shallow calls, which need a small part of this.
    const STACK_BYTES: usize = 64 << 10;

    #[repr(align(16))]
    struct Stack(MaybeUninit<[u8; STACK_BYTES]>);

    extern "C" fn enter(setup: *mut libc::c_void) -> c_int {
        // SAFETY: the pointer is to the `Setup` below, whose thread is suspended for as long as this process uses it.
        unsafe { &*setup.cast::<Setup>() }.run()
    }

    let mut stack = Stack(MaybeUninit::uninit());
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: `CLONE_VFORK` suspends this thread until the process has left our memory, so the stack and the setup
    // outlast its use of them. It writes only to that stack and to this thread's `errno`, and signals are blocked.
    check(unsafe {
        libc::clone(enter, stack.0.as_mut_ptr().add(1).cast(), flags, std::ptr::from_ref(setup).cast_mut().cast())
    })
}

#[cfg(not(target_os = "linux"))]
fn new_process(setup: &Setup) -> io::Result<pid_t> {
    // SAFETY: the new process makes only system calls, so it needs no lock that another thread held.
    match check(unsafe { libc::fork() })? {
        0 => setup.run(),
        id => Ok(id),
    }
}

/// These methods run in the new process.
impl Setup<'_> {
    fn run(&self) -> ! {
        let error = match self.prepare() {
            Ok(()) => self.execute(),
            Err(error) => error.raw_os_error().unwrap_or(libc::EINVAL),
        };
        // SAFETY: `write` is given the address and size of one number, and `_exit` runs none of our code.
        unsafe {
            libc::write(self.report, (&raw const error).cast(), size_of::<c_int>());
            libc::_exit(127)
        }
    }

    fn prepare(&self) -> io::Result<()> {
        // SAFETY: each call changes only the new process, and each pointer is to a value that the setup holds.
        unsafe {
            check(libc::setsid())?;
            // Rust opens any standard stream that is closed at the start, so no source has the number of a target.
            for (target, source) in (0..).zip(self.descriptors) {
                if let Some(source) = source {
                    check(libc::dup2(source.as_raw_fd(), target))?;
                }
            }
            if let Some(folder) = &self.invocation.folder {
                check(libc::chdir(folder.as_ptr()))?;
            }
            if let Some(limit) = &self.descriptor_limit {
                // It fails only if the hard limit has been lowered from outside, and then that limit stands.
                libc::setrlimit(libc::RLIMIT_NOFILE, limit);
            }
            reset_signal_handlers();
            check(libc::sigprocmask(libc::SIG_SETMASK, &self.signal_mask, null_mut()))?;
        }
        Ok(())
    }

    /// Tries each candidate as `execvp` does. It returns only if none can be run, with the number of the error.
    fn execute(&self) -> c_int {
        let Invocation { candidates, arguments, environment, .. } = self.invocation;
        let mut was_denied = false;
        for candidate in candidates {
            // SAFETY: the path ends with a zero, and both arrays hold such strings and end with a null pointer.
            unsafe { libc::execve(candidate.path.as_ptr(), arguments.as_ptr(), environment.as_ptr()) };
            if let (libc::ENOEXEC, Some(arguments)) = (errno(), &candidate.shell_arguments) {
                // SAFETY: the same holds for these arrays, and the first argument is the path of the shell.
                unsafe { libc::execve(*arguments.as_ptr(), arguments.as_ptr(), environment.as_ptr()) };
            }
            match errno() {
                libc::EACCES => was_denied = true,
                libc::ENOENT | libc::ENOTDIR | libc::ESTALE | libc::ENODEV | libc::ETIMEDOUT => {}
                error => return error,
            }
        }
        if was_denied { libc::EACCES } else { errno() }
    }
}

/// A signal that we were started ignoring stays ignored. SIGPIPE does not, since Rust ignores it in every program.
fn reset_signal_handlers() {
    for signal in 1..=LAST_SIGNAL {
        // SAFETY: an action is plain data, for which zeros are valid; and the new process has its own table of them.
        unsafe {
            let mut action: libc::sigaction = zeroed();
            libc::sigaction(signal, null(), &mut action);
            if signal == libc::SIGPIPE || !matches!(action.sa_sigaction, libc::SIG_DFL | libc::SIG_IGN) {
                libc::signal(signal, libc::SIG_DFL);
            }
        }
    }
}

fn errno() -> c_int {
    io::Error::last_os_error().raw_os_error().unwrap_or(libc::EINVAL)
}

fn check(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
