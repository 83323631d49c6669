//! A generator: one state, since it calls no pausable function, and how far it has come.

use std::cell::{Cell, UnsafeCell};
use std::mem::offset_of;
use std::ptr::null;

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::fiber::State;
use kl_runtime::value::object::offset::RECORD_FIELDS;
use kl_runtime::value::{Value, Word};

use crate::abi::context::{Context, Outcome};

/// The checker keeps it within one task.
#[repr(C)]
pub(crate) struct Generator {
    /// While it stands at a `yield` that `next` may resume: its resume entry, if the engine has one. Compiled code
    /// calls that directly, and takes it out meanwhile.
    shortcut: Cell<*const u8>,
    words: *mut Word,
    phase: Cell<Phase>,
    state: UnsafeCell<Option<State>>,
    /// Whether its `yield` needs a reply other than `()`.
    needs_reply: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Unstarted,
    Yielded,
    /// Unless it has a shortcut.
    Running,
    Ended,
}

impl Generator {
    /// Byte offsets from its handle.
    pub(crate) const SHORTCUT: i32 = RECORD_FIELDS + offset_of!(Generator, shortcut) as i32;
    pub(crate) const WORDS: i32 = RECORD_FIELDS + offset_of!(Generator, words) as i32;

    pub(crate) fn new(start: State, needs_reply: bool) -> Generator {
        let (words, state) = (start.words(), UnsafeCell::new(Some(start)));
        Generator { shortcut: Cell::new(null()), words, phase: Cell::new(Phase::Unstarted), state, needs_reply }
    }

    /// Runs it to its next `yield`, whose value is then in the transfer buffer. Tells whether there was one.
    pub(crate) fn advance(&self, context: &mut Context<'_>, reply: Option<Value>) -> Fallible<bool> {
        let misuse = |message| Err(Failure::new("state", message));
        match (if self.shortcut.get().is_null() { self.phase.get() } else { Phase::Yielded }, &reply) {
            (Phase::Yielded, None) if self.needs_reply => {
                return misuse("this generator waits for a `send`, not a `next`");
            }
            (Phase::Yielded, _) | (Phase::Unstarted, None) => {}
            (Phase::Ended, _) => return Ok(false),
            (Phase::Unstarted, Some(_)) => return misuse("a generator must be started with `next` before any `send`"),
            (Phase::Running, _) => return misuse("this generator is already running"),
        }
        context.check_stack()?;
        self.phase.set(Phase::Running);
        self.shortcut.set(null());
        // SAFETY: the buffer has room for any reply; and while it is running, nothing else touches the state.
        let state = unsafe {
            reply.into_iter().for_each(|reply| reply.put(context.transfer));
            &mut *self.state.get()
        };
        let runner = context.runner;
        context.generators_running += 1;
        let outcome = runner.run_generator(context, state);
        context.generators_running -= 1;
        match state.as_ref().map(|state| runner.resume_entry(context, state).filter(|_| !self.needs_reply)) {
            Some(Some(entry)) => self.shortcut.set(entry),
            Some(None) => self.phase.set(Phase::Yielded),
            None => self.phase.set(Phase::Ended),
        }
        if outcome == Outcome::Failed { Err(context.catch()) } else { Ok(outcome == Outcome::Paused) }
    }

    /// For compiled code, when a generator that it has resumed by the shortcut returns or fails.
    ///
    /// # Safety
    /// Its frame has just ended, so that its state is empty.
    pub(crate) unsafe extern "C" fn end(&self) {
        self.phase.set(Phase::Ended);
        // SAFETY: nothing else touches the state of a generator that was running.
        unsafe { &mut *self.state.get() }.take().map(State::discard);
    }
}
