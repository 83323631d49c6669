//! The calling process's own descriptors, terminal and signals, and the ways to end it at once.

use std::ffi::{CStr, CString, c_int, c_short};
use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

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
    poll(descriptor, libc::POLLOUT, 0)
}

/// Returns whether there is input, or an end or an error that a read would report.
pub(crate) fn is_readable(descriptor: BorrowedFd) -> bool {
    poll(descriptor, libc::POLLIN, 0)
}

/// Waits at most this long for input, or for an end or an error that a read would report.
pub fn is_readable_within(descriptor: BorrowedFd, time: std::time::Duration) -> bool {
    poll(descriptor, libc::POLLIN, time.as_millis().try_into().unwrap_or(c_int::MAX))
}

/// Blocks until [`is_readable`] holds, or a signal is handled.
pub(crate) fn wait_until_readable(descriptor: BorrowedFd) {
    poll(descriptor, libc::POLLIN, -1);
}

fn poll(descriptor: BorrowedFd, events: c_short, timeout_ms: c_int) -> bool {
    let mut request = libc::pollfd { fd: descriptor.as_raw_fd(), events, revents: 0 };
    // SAFETY: `poll` is given the address of one request, and a count of one.
    unsafe { libc::poll(&mut request, 1, timeout_ms) == 1 }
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

/// Makes one read into the spare capacity of a vector, and returns how many bytes it has added.
pub(crate) fn read_into(file: BorrowedFd, bytes: &mut Vec<u8>) -> std::io::Result<usize> {
    let spare = bytes.spare_capacity_mut();
    // SAFETY: `read` is given the address and the length of the spare capacity, and writes nowhere else.
    let count = unsafe { libc::read(file.as_raw_fd(), spare.as_mut_ptr().cast(), spare.len()) };
    let count = usize::try_from(count).map_err(|_| std::io::Error::last_os_error())?;
    // SAFETY: the call has written the `count` bytes that follow the old ones.
    unsafe { bytes.set_len(bytes.len() + count) };
    Ok(count)
}

/// Sets when a file was last changed. Unlike `File::set_modified`, this need not open the file.
pub(crate) fn set_modified(path: &Path, unix_ms: i64) -> std::io::Result<()> {
    let path = CString::new(path.as_os_str().as_encoded_bytes())?;
    let accessed = libc::timespec { tv_sec: 0, tv_nsec: libc::UTIME_OMIT };
    let modified = libc::timespec { tv_sec: unix_ms.div_euclid(1000), tv_nsec: unix_ms.rem_euclid(1000) * 1_000_000 };
    // SAFETY: the path ends with a zero, and the call reads two `timespec`s from an array of two.
    super::check(unsafe { libc::utimensat(libc::AT_FDCWD, path.as_ptr(), [accessed, modified].as_ptr(), 0) }).map(drop)
}

pub fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the call writes no more than the length that it is given, which is within the array.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}

/// Returns how many of the bytes written to a TCP socket its peer has yet to acknowledge.
#[cfg(target_os = "linux")]
pub(crate) fn unacknowledged_bytes(socket: &mio::net::TcpStream) -> std::io::Result<c_int> {
    let mut count: c_int = 0;
    // SAFETY: on a socket, `TIOCOUTQ` stores one `c_int`, and the call is given the address of one.
    super::check(unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &mut count) })?;
    Ok(count)
}

/// Sends a signal to a process, or for a negative id to a group. One that has ended is no error.
pub(super) fn send_signal(id: libc::pid_t, signal: c_int) {
    // SAFETY: `kill` takes no pointer.
    unsafe { libc::kill(id, signal) };
}

/// The signals of Ctrl-C and Ctrl-\, each with whether it has ever been ignored for the sake of a child alone.
static KEYBOARD_SIGNALS: [(c_int, AtomicBool); 2] =
    [(libc::SIGINT, AtomicBool::new(false)), (libc::SIGQUIT, AtomicBool::new(false))];

static HANDED_OVER: Mutex<HandedOver> = Mutex::new(HandedOver { children: 0, actions: Vec::new(), modes: Vec::new() });

struct HandedOver {
    /// The number of children that have the terminal.
    children: usize,
    /// The actions of signals from before the first of them.
    actions: Vec<(c_int, libc::sigaction)>,
    /// The modes from before each of them, which one that is killed cannot put back, by the descriptor of its [`Terminal`].
    modes: Vec<(RawFd, libc::termios)>,
}

/// The controlling terminal while a child has it. Meanwhile the whole process ignores the keyboard's signals, as it would
/// in C's `system`, so that they reach the child alone.
pub(crate) struct Terminal {
    device: File,
}

impl Terminal {
    /// Returns `None` if the process has no terminal.
    pub(crate) fn hand_over() -> Option<Terminal> {
        let device = File::open("/dev/tty").ok()?;
        let HandedOver { children, actions, modes: saved } = &mut *HANDED_OVER.lock();
        *children += 1;
        saved.extend(modes_of(device.as_raw_fd()).map(|modes| (device.as_raw_fd(), modes)));
        for (signal, is_for_child) in KEYBOARD_SIGNALS.iter().filter(|(signal, _)| !is_ignored(*signal)) {
            is_for_child.store(true, Relaxed);
            // SAFETY: a `sigaction` is plain data, for which zeros are valid.
            let [mut ignore, mut former]: [libc::sigaction; 2] = unsafe { std::mem::zeroed() };
            ignore.sa_sigaction = libc::SIG_IGN;
            // SAFETY: the call reads one `sigaction` and writes one, and is given the address of each.
            unsafe { libc::sigaction(*signal, &ignore, &mut former) };
            actions.push((*signal, former));
        }
        Some(Terminal { device })
    }

    /// Leaves the modes as the child has set them, since a program such as `stty` means them to last.
    pub(crate) fn keep_modes(&self) {
        HANDED_OVER.lock().modes.retain(|(device, _)| *device != self.device.as_raw_fd());
    }

    /// Puts back the modes from before the first child, for a process that ends without dropping its terminals. This
    /// neither allocates nor waits.
    pub(crate) fn restore_modes() {
        if let Some(handed_over) = HANDED_OVER.try_lock()
            && let Some((device, modes)) = handed_over.modes.first()
        {
            set_modes(*device, modes);
        }
    }
}

/// The modes of the terminal that is the process's standard input.
pub struct InputModes(libc::termios);

impl InputModes {
    /// Returns `None` if standard input is no terminal.
    pub fn save() -> Option<InputModes> {
        modes_of(libc::STDIN_FILENO).map(InputModes)
    }

    /// This changes the terminal for the whole process, and neither allocates nor waits.
    pub fn restore(&self) {
        set_modes(libc::STDIN_FILENO, &self.0);
    }
}

fn modes_of(device: RawFd) -> Option<libc::termios> {
    // SAFETY: a `termios` is plain numbers, for which zeros are valid.
    let mut modes: libc::termios = unsafe { std::mem::zeroed() };
    // SAFETY: `tcgetattr` writes one `termios`, and is given the address of one.
    (unsafe { libc::tcgetattr(device, &mut modes) } == 0).then_some(modes)
}

/// Does nothing in the background, where the process would be stopped for it.
fn set_modes(device: RawFd, modes: &libc::termios) {
    // SAFETY: neither call takes a pointer.
    if unsafe { libc::tcgetpgrp(device) == libc::getpgrp() } {
        // SAFETY: `tcsetattr` reads one `termios`, and is given the address of one.
        unsafe { libc::tcsetattr(device, libc::TCSANOW, modes) };
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let HandedOver { children, actions, modes } = &mut *HANDED_OVER.lock();
        for (device, former) in modes.extract_if(.., |(device, _)| *device == self.device.as_raw_fd()) {
            set_modes(device, &former);
        }
        *children -= 1;
        if *children == 0 {
            for (signal, action) in actions.drain(..) {
                // SAFETY: the action is the one that the system gave for this signal, so its handler is sound to run.
                unsafe { libc::sigaction(signal, &action, null_mut()) };
            }
        }
    }
}

/// Returns whether a [`Terminal`] is the reason if this signal is ignored. This takes no lock.
pub(super) fn is_ignored_for_child(signal: c_int) -> bool {
    KEYBOARD_SIGNALS.iter().any(|(other, is_for_child)| *other == signal && is_for_child.load(Relaxed))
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
