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
    resume_entry: Cell<*const u8>,
    words: *mut Word,
    phase: Cell<GeneratorPhase>,
    state: UnsafeCell<Option<State>>,
    /// Whether its `yield` needs a reply other than `()`.
    needs_reply: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum GeneratorPhase {
    Unstarted,
    Yielded,
    /// Unless it has a shortcut.
    Running,
    Ended,
}

impl Generator {
    /// Byte offsets from its handle.
    pub(crate) const RESUME_ENTRY: i32 = RECORD_FIELDS + offset_of!(Generator, resume_entry) as i32;
    pub(crate) const WORDS: i32 = RECORD_FIELDS + offset_of!(Generator, words) as i32;

    pub(crate) fn new(start: State, needs_reply: bool) -> Generator {
        let (words, state) = (start.words(), UnsafeCell::new(Some(start)));
        Generator {
            resume_entry: Cell::new(null()),
            words,
            phase: Cell::new(GeneratorPhase::Unstarted),
            state,
            needs_reply,
        }
    }

    /// Runs it to its next `yield`, whose value is then in the transfer buffer. Tells whether there was one.
    pub(crate) fn advance(&self, context: &mut Context<'_>, reply: Option<Value>) -> Fallible<bool> {
        let misuse = |message| Err(Failure::new("state", message));
        match (if self.resume_entry.get().is_null() { self.phase.get() } else { GeneratorPhase::Yielded }, &reply) {
            (GeneratorPhase::Yielded, None) if self.needs_reply => {
                return misuse("this generator waits for a `send`, not a `next`");
            }
            (GeneratorPhase::Yielded, _) | (GeneratorPhase::Unstarted, None) => {}
            (GeneratorPhase::Ended, _) => return Ok(false),
            (GeneratorPhase::Unstarted, Some(_)) => {
                return misuse("a generator must be started with `next` before any `send`");
            }
            (GeneratorPhase::Running, _) => return misuse("this generator is already running"),
        }
        context.check_stack()?;
        self.phase.set(GeneratorPhase::Running);
        self.resume_entry.set(null());
        // SAFETY: the buffer has room for any reply; and while it is running, nothing else touches the state.
        let state = unsafe {
            reply.into_iter().for_each(|reply| reply.put(context.transfer));
            &mut *self.state.get()
        };
        let engine = context.engine;
        context.generators_running += 1;
        let outcome = engine.run_generator(context, state);
        context.generators_running -= 1;
        match state.as_ref().map(|state| engine.resume_entry(context, state).filter(|_| !self.needs_reply)) {
            Some(Some(entry)) => self.resume_entry.set(entry),
            Some(None) => self.phase.set(GeneratorPhase::Yielded),
            None => self.phase.set(GeneratorPhase::Ended),
        }
        if outcome == Outcome::Failed { Err(context.catch()) } else { Ok(outcome == Outcome::Paused) }
    }

    /// For compiled code, when a generator that it has resumed by the shortcut returns or fails.
    ///
    /// # Safety
    /// Its frame has just ended, so that its state is empty.
    pub(crate) unsafe extern "C" fn end(&self) {
        self.phase.set(GeneratorPhase::Ended);
        // SAFETY: nothing else touches the state of a generator that was running.
        unsafe { &mut *self.state.get() }.take().map(State::discard);
    }
}
