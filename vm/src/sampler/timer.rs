//! The timers that interrupt workers, and the handler of their signal, on Linux for x86-64.
//!
//! Each timer counts the processor time of one thread, and signals that thread alone. So it never wakes a worker that
//! waits, and other threads and child processes see nothing of it.
#![expect(unsafe_code, reason = "timers and signals are system calls")]

use std::ffi::{c_int, c_void};
use std::io;
use std::ptr::{from_ref, null_mut};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, compiler_fence};
use std::time::Duration;

use super::walk::Registers;

/// The system rounds this up to its own tick, which is 1 to 10 ms.
const INTERVAL: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 };

/// What a thread does in its signal handler, which must be async-signal-safe.
type TakeSample<'a> = &'a dyn Fn(&Registers);

thread_local! {
    /// The address of the thread's [`TakeSample`], or null. The handler reads it, so it must have no destructor.
    static TAKE_SAMPLE: AtomicPtr<c_void> = const { AtomicPtr::new(null_mut()) };
}

/// Sets the handler for the whole process. Fails if the system would give no worker a timer.
pub(super) fn install() -> io::Result<()> {
    // SAFETY: a `sigaction` is plain data, for which zeros are valid.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    action.sa_sigaction = handle as *const () as libc::sighandler_t;
    // The handler runs on the worker's own stack, where the reserve below the deepest call has room for it.
    action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
    // SAFETY: the call reads one `sigaction`, whose handler has the signature that `SA_SIGINFO` asks for.
    check(unsafe { libc::sigaction(libc::SIGPROF, &action, null_mut()) })?;
    Timer::start().map(drop)
}

extern "C" fn handle(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    let take_sample = TAKE_SAMPLE.with(|address| address.load(Relaxed)).cast::<TakeSample<'_>>();
    // SAFETY: `with_timer` leaves the address of its function there only while that is alive. The system passes the context
    // of the code that it has interrupted, and the registers do not outlast this call.
    unsafe {
        let Some(take_sample) = take_sample.as_ref() else { return };
        let register =
            |number: c_int| (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[number as usize] as usize;
        take_sample(&Registers::new(register(libc::REG_RIP), register(libc::REG_RSP), register(libc::REG_RBP)));
    }
}

/// Interrupts `work` again and again to take a sample. Returns whether the system had a timer for that.
pub(super) fn with_timer(take_sample: TakeSample<'_>, work: impl FnOnce()) -> bool {
    struct Withdraw;
    impl Drop for Withdraw {
        fn drop(&mut self) {
            TAKE_SAMPLE.with(|address| address.store(null_mut(), Relaxed));
            compiler_fence(SeqCst);
        }
    }
    let _withdraw = Withdraw;
    compiler_fence(SeqCst);
    TAKE_SAMPLE.with(|address| address.store(from_ref(&take_sample).cast_mut().cast(), Relaxed));
    unblock_signal();
    let timer = Timer::start();
    work();
    timer.is_ok()
}

/// The process may have been started with the signal blocked.
fn unblock_signal() {
    // SAFETY: a `sigset_t` of zeros is the empty set, and each call is given the address of that one set.
    unsafe {
        let mut signals: libc::sigset_t = std::mem::zeroed();
        libc::sigaddset(&mut signals, libc::SIGPROF);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, null_mut());
    }
}

/// A running timer of the thread that has started it.
struct Timer(libc::timer_t);

impl Timer {
    fn start() -> io::Result<Timer> {
        // SAFETY: a `sigevent` is plain data, for which zeros are valid.
        let mut event: libc::sigevent = unsafe { std::mem::zeroed() };
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_signo = libc::SIGPROF;
        // SAFETY: `gettid` takes no argument.
        event.sigev_notify_thread_id = unsafe { libc::syscall(libc::SYS_gettid) } as c_int;
        let mut id = null_mut();
        // SAFETY: the call reads one `sigevent` and writes one `timer_t`, and is given the address of each.
        check(unsafe { libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut id) })?;
        let timer = Timer(id);
        let schedule = libc::itimerspec { it_interval: INTERVAL, it_value: INTERVAL };
        // SAFETY: the timer exists, and the call reads one `itimerspec`.
        check(unsafe { libc::timer_settime(timer.0, 0, &schedule, null_mut()) })?;
        Ok(timer)
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the timer exists, and this value is its only owner.
        unsafe { libc::timer_delete(self.0) };
    }
}

fn check(result: c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Returns the processor time that the calling thread has used. A signal handler may call this.
pub(super) fn thread_time() -> Duration {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// Returns the processor time that all the threads of the process have used.
pub fn process_time() -> Duration {
    read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// Reading either clock cannot fail, and so leaves `errno` as it is.
fn read_clock(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes one `timespec`, and is given the address of one.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
