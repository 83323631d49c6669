//! Starting, killing and reaping child processes.
//!
//! `posix_spawn` cannot set a resource limit, and `fork` copies the page tables, which is slow for a large heap and
//! fails where memory is short. So on Linux the child borrows the parent's memory until its `execve`, as that of
//! `posix_spawn` does. Until then the child only makes system calls: it must not allocate, take a lock, panic or run a
//! signal handler.

use std::ffi::{CStr, CString, c_char, c_int};
use std::io::{self, Read};
use std::mem::zeroed;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::ptr::{null, null_mut};

use libc::pid_t;

use super::process::{self, DescriptorLimit};
pub(crate) use super::process_tree::LiveGroups;
use super::{check, process_tree};

pub(crate) const SHELL: &CStr = c"/bin/sh";

/// No system numbers a signal higher than this, and `sigaction` refuses the numbers that are not in use.
const LAST_SIGNAL: c_int = 128;

/// The child's standard input, output and error. Where there is `None`, the child keeps the parent's.
pub(crate) type StandardDescriptors = [Option<OwnedFd>; 3];

/// A command as C strings, since a child may not allocate before its `execve`.
pub(crate) struct Invocation {
    /// The paths to try, in order.
    pub(crate) candidates: Vec<Candidate>,
    pub(crate) arguments: StringArray,
    pub(crate) environment: StringArray,
    pub(crate) folder: Option<CString>,
}

pub(crate) struct Candidate {
    pub(crate) path: CString,
    /// The arguments with which [`SHELL`] runs the file, if the system does not know its format.
    pub(crate) shell_arguments: Option<StringArray>,
}

/// An array of C strings that ends with a null pointer.
pub(crate) struct StringArray {
    _strings: Vec<CString>,
    pointers: Vec<*const c_char>,
}

impl StringArray {
    /// Fails if an item holds a zero byte.
    pub(crate) fn new(items: impl Iterator<Item = impl Into<Vec<u8>>>) -> io::Result<StringArray> {
        let strings = items.map(CString::new).collect::<Result<Vec<_>, _>>()?;
        let pointers = strings.iter().map(|string| string.as_ptr()).chain([null()]).collect();
        Ok(StringArray { _strings: strings, pointers })
    }
}

/// The id of a process that [`spawn`] has started. Once the child has been reaped, another process may get its id.
#[derive(Clone, Copy)]
pub(crate) struct Pid(pid_t, Session);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Session {
    /// The child leads a session and a process group.
    Own,
    /// The child stays in the parent's process group, and so has its terminal.
    Shared,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Signal {
    number: c_int,
    reaches_group: bool,
}

impl Signal {
    pub(crate) const KILL: Signal = Signal::to_group(libc::SIGKILL);

    pub(crate) const fn to_group(number: c_int) -> Signal {
        Signal { number, reaches_group: true }
    }

    pub(crate) const fn to_child(number: c_int) -> Signal {
        Signal { number, reaches_group: false }
    }
}

impl Pid {
    pub(crate) fn number(self) -> pid_t {
        self.0
    }

    /// Returns whether the child has exited, and leaves it unreaped. Fails with `ECHILD` if it has been reaped.
    pub(crate) fn has_exited(self) -> io::Result<bool> {
        // SAFETY: a `siginfo_t` is plain data, for which zeros are valid.
        let mut details: libc::siginfo_t = unsafe { zeroed() };
        let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        // SAFETY: `waitid` writes one `siginfo_t`, and is given the address of one.
        check(unsafe { libc::waitid(libc::P_PID, self.0 as libc::id_t, &mut details, options) })?;
        // SAFETY: every byte of the union is initialised, and the field is zero unless `waitid` has stored a child's
        // id.
        Ok(unsafe { details.si_pid() } != 0)
    }

    /// Reaps the child if it has exited. Fails with `ECHILD` if it has been reaped already.
    pub(crate) fn try_reap(self) -> io::Result<Option<ExitStatus>> {
        self.wait(libc::WNOHANG)
    }

    fn wait(self, options: c_int) -> io::Result<Option<ExitStatus>> {
        let mut status = 0;
        loop {
            // SAFETY: `waitpid` writes one `c_int`, and is given the address of one.
            match check(unsafe { libc::waitpid(self.0, &mut status, options) }) {
                Ok(0) => return Ok(None),
                Ok(_) => return Ok(Some(ExitStatus::from_raw(status))),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Sends a signal to the child, or to its process group, which the leader of a session cannot leave.
    ///
    /// This does nothing if the process has no such child, because the id may then belong to a stranger. That happens
    /// where `SIGCHLD` is ignored, or where other code reaps all children.
    pub(crate) fn send(self, signal: Signal) {
        if self.has_exited().is_err() {
            return;
        }
        if self.1 == Session::Shared && signal == Signal::KILL {
            return process_tree::kill(self.0);
        }
        process::send_signal(if signal.reaches_group { -self.0 } else { self.0 }, signal.number);
    }

    /// Returns whether any process of the child's group has yet to exit.
    pub(crate) fn has_live_group(self, groups: &LiveGroups) -> bool {
        groups.contains(self.0)
    }

    /// Kills the child's group if it has a member. A member keeps the id from being reused, even once the child is reaped.
    pub(crate) fn kill_live_group(self, groups: &LiveGroups) {
        if self.has_live_group(groups) {
            process::send_signal(-self.0, libc::SIGKILL);
        }
    }

    /// Opens a descriptor that becomes readable when the child exits. Old kernels and some sandboxes refuse this.
    #[cfg(target_os = "linux")]
    pub(crate) fn open_pidfd(self) -> io::Result<OwnedFd> {
        use std::os::fd::FromRawFd;
        // SAFETY: `pidfd_open` takes no pointer.
        let descriptor = check(unsafe { libc::syscall(libc::SYS_pidfd_open, self.0, 0) } as c_int)?;
        // SAFETY: the call has just opened the descriptor, so nothing else owns it.
        Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn open_pidfd(self) -> io::Result<OwnedFd> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// All that the child needs before its `execve`.
struct Setup<'a> {
    invocation: &'a Invocation,
    descriptors: &'a StandardDescriptors,
    descriptor_limit: Option<DescriptorLimit>,
    session: Session,
    signal_mask: libc::sigset_t,
    /// A pipe that a successful `execve` closes, and to which the child otherwise writes the number of the error.
    error_pipe: RawFd,
}

/// Starts a child, and returns once its program runs or is known not to.
pub(crate) fn spawn(
    invocation: &Invocation,
    descriptors: &StandardDescriptors,
    descriptor_limit: Option<DescriptorLimit>,
    session: Session,
) -> io::Result<Pid> {
    let (mut error_reader, error_writer) = io::pipe()?;
    let error_pipe = error_writer.as_raw_fd();
    let child = with_signals_blocked(|signal_mask| {
        new_process(&Setup { invocation, descriptors, descriptor_limit, session, signal_mask, error_pipe })
            .map(|id| Pid(id, session))
    })?;
    drop(error_writer);
    let mut error = [0; size_of::<c_int>()];
    if error_reader.read_exact(&mut error).is_err() {
        return Ok(child);
    }
    _ = child.wait(0);
    Err(io::Error::from_raw_os_error(c_int::from_ne_bytes(error)))
}

/// Blocks all signals on this thread while `body` runs, and passes `body` the mask that the thread had before.
fn with_signals_blocked<T>(body: impl FnOnce(libc::sigset_t) -> T) -> T {
    // SAFETY: a `sigset_t` is plain data, for which zeros are valid, and each call gets the addresses of whole sets.
    let before = unsafe {
        let mut all = zeroed();
        let mut before = zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        before
    };
    let result = body(before);
    // SAFETY: the call reads one whole set, and accepts null in place of the set that it would write.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut()) };
    result
}

#[cfg(target_os = "linux")]
fn new_process(setup: &Setup) -> io::Result<pid_t> {
    use std::mem::MaybeUninit;

    /// The child makes a few shallow calls, which need a small part of this.
    const STACK_BYTES: usize = 64 << 10;

    #[repr(align(16))]
    struct Stack(MaybeUninit<[u8; STACK_BYTES]>);

    extern "C" fn enter(setup: *mut libc::c_void) -> c_int {
        // SAFETY: `new_process` passes the address of a `Setup`, and its thread is suspended while the child uses that.
        unsafe { &*setup.cast::<Setup>() }.run()
    }

    let mut stack = Stack(MaybeUninit::uninit());
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: `CLONE_VFORK` suspends this thread until the child has left the shared memory, so the stack and the setup
    // outlast its use of them. The child writes only to that stack and to this thread's `errno`. It runs no handler,
    // because `spawn` has blocked all signals and the child resets the handlers before it unblocks any.
    check(unsafe {
        libc::clone(enter, stack.0.as_mut_ptr().add(1).cast(), flags, std::ptr::from_ref(setup).cast_mut().cast())
    })
}

#[cfg(not(target_os = "linux"))]
fn new_process(setup: &Setup) -> io::Result<pid_t> {
    // SAFETY: the child makes only system calls, so it needs no lock that another thread held at the fork.
    match check(unsafe { libc::fork() })? {
        0 => setup.run(),
        id => Ok(id),
    }
}

/// These methods run in the child.
impl Setup<'_> {
    fn run(&self) -> ! {
        let error = match self.prepare() {
            Ok(()) => self.execute(),
            Err(error) => error.raw_os_error().unwrap_or(libc::EINVAL),
        };
        // SAFETY: `write` is given the address and the size of one `c_int`.
        unsafe { libc::write(self.error_pipe, (&raw const error).cast(), size_of::<c_int>()) };
        process::exit_immediately(127)
    }

    fn prepare(&self) -> io::Result<()> {
        if self.session == Session::Own {
            // SAFETY: `setsid` takes no argument.
            check(unsafe { libc::setsid() })?;
        }
        // Rust opens any standard stream that is closed at the start, so no source has the number of a target.
        for (target, source) in (0..).zip(self.descriptors) {
            if let Some(source) = source {
                // SAFETY: the child has its own table of descriptors, so this closes none that the parent owns.
                check(unsafe { libc::dup2(source.as_raw_fd(), target) })?;
            }
        }
        if let Some(folder) = &self.invocation.folder {
            // SAFETY: the path is a `CString`, so it ends with a zero.
            check(unsafe { libc::chdir(folder.as_ptr()) })?;
        }
        if let Some(DescriptorLimit(limit)) = &self.descriptor_limit {
            // The call fails only if the hard limit has been lowered from outside, and then that limit stands.
            // SAFETY: `setrlimit` reads one `rlimit`, and is given the address of one.
            unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, limit) };
        }
        reset_signal_handlers();
        // SAFETY: the call reads one whole set, and accepts null in place of the set that it would write.
        check(unsafe { libc::sigprocmask(libc::SIG_SETMASK, &self.signal_mask, null_mut()) })?;
        Ok(())
    }

    /// Tries each candidate as `execvp` does. Returns only if none can be run, with the number of the error.
    fn execute(&self) -> c_int {
        let Invocation { candidates, arguments, environment, .. } = self.invocation;
        let mut was_denied = false;
        for candidate in candidates {
            execve(&candidate.path, arguments, environment);
            if let Some(shell_arguments) = &candidate.shell_arguments
                && errno() == libc::ENOEXEC
            {
                execve(SHELL, shell_arguments, environment);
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

/// Returns only on failure, with the cause in `errno`.
fn execve(path: &CStr, arguments: &StringArray, environment: &StringArray) {
    // SAFETY: the path ends with a zero. Each array ends with a null pointer, and owns the C strings that it points to.
    unsafe { libc::execve(path.as_ptr(), arguments.pointers.as_ptr(), environment.pointers.as_ptr()) };
}

/// A signal that the parent ignores stays ignored. SIGPIPE does not, since Rust ignores it in every program, nor does one
/// that is ignored only while a child has the terminal.
fn reset_signal_handlers() {
    for signal in 1..=LAST_SIGNAL {
        let has_handler = !matches!(process::action(signal), libc::SIG_DFL | libc::SIG_IGN);
        if has_handler || signal == libc::SIGPIPE || process::is_ignored_for_child(signal) {
            process::restore_default_action(signal);
        }
    }
}

fn errno() -> c_int {
    io::Error::last_os_error().raw_os_error().unwrap_or(libc::EINVAL)
}

/// Kills a child of an earlier process, with its descendants and its group.
pub(crate) fn kill_left_over(id: pid_t) {
    if id > 1 {
        process_tree::kill(id);
        process::send_signal(-id, libc::SIGKILL);
    }
}
