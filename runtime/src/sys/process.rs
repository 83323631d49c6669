//! The calling process's own descriptors and signals, and the ways to end it at once.

use std::ffi::c_int;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::null;

/// A soft and a hard limit on the number of open descriptors.
#[derive(Clone, Copy)]
pub struct DescriptorLimit(pub(super) libc::rlimit);

/// Raises the whole process's soft limit on descriptors to its hard limit. Returns the former limit, or `None` if the
/// system refused the change.
///
/// Children should get the former limit, because the usual soft limit of 1,024 protects programs that use `select`.
pub fn raise_descriptor_limit() -> Option<DescriptorLimit> {
    let mut former = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `getrlimit` writes one `rlimit`, and is given the address of one.
    if unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut former) } != 0 {
        return None;
    }
    let raised = libc::rlimit { rlim_cur: former.rlim_max, ..former };
    // SAFETY: `setrlimit` reads one `rlimit`, and is given the address of one.
    let is_raised = unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raised) } == 0;
    is_raised.then_some(DescriptorLimit(former))
}

/// The kinds of file that differ in whether a write can block.
pub(crate) enum FileKind {
    Regular,
    CharacterDevice,
    Other,
}

/// Unlike `File::metadata`, this needs no descriptor of its own. A failure counts as [`FileKind::Other`].
pub(crate) fn file_kind(descriptor: BorrowedFd) -> FileKind {
    // SAFETY: a `stat` is plain numbers, for which zeros are valid.
    let mut status: libc::stat = unsafe { std::mem::zeroed() };
    // SAFETY: `fstat` writes one `stat`, and is given the address of one.
    unsafe { libc::fstat(descriptor.as_raw_fd(), &mut status) };
    match status.st_mode & libc::S_IFMT {
        libc::S_IFREG => FileKind::Regular,
        libc::S_IFCHR => FileKind::CharacterDevice,
        _ => FileKind::Other,
    }
}

/// Returns whether a write of up to `PIPE_BUF` bytes would succeed or fail without blocking.
pub(crate) fn is_writable(descriptor: BorrowedFd) -> bool {
    let mut request = libc::pollfd { fd: descriptor.as_raw_fd(), events: libc::POLLOUT, revents: 0 };
    // SAFETY: `poll` is given the address of one request, and a count of one.
    unsafe { libc::poll(&mut request, 1, 0) == 1 }
}

/// Reads up to `size` bytes from an offset in a file, into memory that has not been cleared first.
pub(crate) fn read_at(file: BorrowedFd, offset: u64, size: usize) -> std::io::Result<Vec<u8>> {
    // The system refuses a read that would end past the greatest offset.
    let size = size.min((libc::off_t::MAX as u64).saturating_sub(offset) as usize);
    let mut bytes = Vec::<u8>::with_capacity(size);
    // SAFETY: `pread` writes at most `size` bytes, and the vector has room for that many.
    let count = unsafe { libc::pread(file.as_raw_fd(), bytes.as_mut_ptr().cast(), size, offset as libc::off_t) };
    let count = usize::try_from(count).map_err(|_| std::io::Error::last_os_error())?;
    // SAFETY: the call has written the first `count` bytes.
    unsafe { bytes.set_len(count) };
    Ok(bytes)
}

/// Returns how many of the bytes written to a TCP socket its peer has yet to acknowledge.
#[cfg(target_os = "linux")]
pub(crate) fn unacknowledged_bytes(socket: &mio::net::TcpStream) -> std::io::Result<c_int> {
    let mut count: c_int = 0;
    // SAFETY: on a socket, `TIOCOUTQ` stores one `c_int`, and the call is given the address of one.
    super::check(unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &mut count) })?;
    Ok(count)
}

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
