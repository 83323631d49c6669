//! A generator: the one state of a paused `gen fn`, and how far it has run. It calls no pausable function, so it never
//! has a second state.
#![expect(unsafe_code, reason = "compiled code shares a generator's state")]

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::mem::offset_of;
use std::ptr::{null, null_mut};

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::fiber::State;
use kl_runtime::scheduler::BreakCycles;
use kl_runtime::value::object::offset::RECORD_FIELDS;
use kl_runtime::value::{Value, Word, copy_words};

use super::context::{Context, Outcome};
use super::results::IntoWords;
use super::signature::{ExpectedType, HandleType};

/// The object behind a script's `Generator`. The checker keeps a generator within one task.
#[repr(C)]
pub(crate) struct Generator {
    /// The compiled code that `next` may call directly to resume the generator, or null. Compiled code sets this to
    /// null for the length of that call.
    resume_entry: Cell<*const u8>,
    /// The words of the state, which compiled code passes to the resume entry.
    words: *mut Word,
    phase: Cell<GeneratorPhase>,
    state: UnsafeCell<Option<State>>,
    /// Whether a `yield` needs a reply other than `()`.
    needs_reply: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum GeneratorPhase {
    Unstarted,
    Yielded,
    /// A generator in this phase that has a resume entry stands at a `yield`. That spares compiled code one store.
    Running,
    Ended,
}

impl HandleType for Generator {
    const NAME: &str = "Generator";
    const CONNECTS_TASKS: bool = false;
}

impl BreakCycles for Generator {
    fn take_values(&self) -> impl Sized + use<> {
        if self.phase() == GeneratorPhase::Running {
            return None;
        }
        self.phase.set(GeneratorPhase::Ended);
        self.resume_entry.set(null());
        // SAFETY: a generator is not `Sync`, and its state is borrowed only while it is running, which it is not.
        unsafe { &mut *self.state.get() }.take()
    }
}

impl Generator {
    /// The byte offset of the resume entry from the generator's handle.
    pub(crate) const RESUME_ENTRY: i32 = RECORD_FIELDS + offset_of!(Generator, resume_entry) as i32;
    /// The byte offset of the address of the state's words from the generator's handle.
    pub(crate) const WORDS: i32 = RECORD_FIELDS + offset_of!(Generator, words) as i32;

    pub(crate) fn new(start: State, needs_reply: bool) -> Generator {
        Generator {
            resume_entry: Cell::new(null()),
            words: start.words(),
            phase: Cell::new(GeneratorPhase::Unstarted),
            state: UnsafeCell::new(Some(start)),
            needs_reply,
        }
    }

    /// Returns a generator for a durable program to restore. Such a program has no resume entries.
    pub(crate) fn ended(needs_reply: bool) -> Generator {
        let phase = Cell::new(GeneratorPhase::Ended);
        Generator {
            resume_entry: Cell::new(null()),
            words: null_mut(),
            phase,
            state: UnsafeCell::new(None),
            needs_reply,
        }
    }

    pub(crate) fn restore(&self, frame: State) {
        let phase = if frame.layout().pc == 0 { GeneratorPhase::Unstarted } else { GeneratorPhase::Yielded };
        assert!(self.phase.replace(phase) == GeneratorPhase::Ended);
        // SAFETY: a generator is not `Sync`, and its state is borrowed only while it is running, which it was not.
        unsafe { *self.state.get() = Some(frame) };
    }

    /// Passes the frame to `read`, unless the generator has ended.
    pub(crate) fn read_frame(&self, read: &mut dyn FnMut(&State)) {
        let phase = self.phase.replace(GeneratorPhase::Running);
        assert!(phase != GeneratorPhase::Running, "no checkpoint is taken while a generator runs");
        // SAFETY: the generator was not running, and every other use leaves its state alone while it has that phase.
        unsafe { &*self.state.get() }.iter().for_each(read);
        self.phase.set(phase);
    }

    #[inline]
    fn phase(&self) -> GeneratorPhase {
        if self.resume_entry.get().is_null() { self.phase.get() } else { GeneratorPhase::Yielded }
    }

    /// Runs the generator to its next `yield`. Returns `None` if it ends instead.
    pub(crate) fn advance<'c>(
        &self,
        context: &'c mut Context<'_>,
        reply: Option<Value>,
    ) -> Fallible<Option<Yielded<'c>>> {
        let misuse = |message| Err(Failure::new("state", message));
        match (self.phase(), &reply) {
            (GeneratorPhase::Yielded, None) if self.needs_reply => {
                return misuse("this generator waits for a `send`, not a `next`");
            }
            (GeneratorPhase::Yielded, _) | (GeneratorPhase::Unstarted, None) => {}
            (GeneratorPhase::Ended, _) => return Ok(None),
            (GeneratorPhase::Unstarted, Some(_)) => {
                return misuse("a generator must be started with `next` before any `send`");
            }
            (GeneratorPhase::Running, _) => return misuse("this generator is already running"),
        }
        context.check_stack()?;
        self.phase.set(GeneratorPhase::Running);
        self.resume_entry.set(null());
        if let Some(reply) = reply {
            // SAFETY: a reply is the result of a `yield`, and the transfer buffer has room for the result of any call.
            unsafe { reply.put(context.transfer) };
        }
        // SAFETY: the generator belongs to this task, and any use of it returns above while its phase is `Running`.
        let state = unsafe { &mut *self.state.get() };
        let engine = context.engine;
        context.generators_running += 1;
        let outcome = engine.run_generator(context, state);
        context.generators_running -= 1;
        match state.as_ref().map(|state| engine.resume_entry(state).filter(|_| !self.needs_reply)) {
            Some(Some(entry)) => self.resume_entry.set(entry),
            Some(None) => self.phase.set(GeneratorPhase::Yielded),
            None => self.phase.set(GeneratorPhase::Ended),
        }
        match outcome {
            Outcome::Paused => Ok(Some(Yielded { words: context.transfer, context: PhantomData })),
            Outcome::Returned => Ok(None),
            Outcome::Failed => Err(context.catch()),
        }
    }

    /// Ends a generator that compiled code has resumed directly, and that has returned or failed.
    ///
    /// # Safety
    /// The generator's frame has just ended, so its variables have been moved out of its state.
    pub(crate) unsafe extern "C" fn end(&self) {
        self.phase.set(GeneratorPhase::Ended);
        // SAFETY: the generator belongs to this task, and its frame, the only user of the state, has ended.
        if let Some(state) = unsafe { &mut *self.state.get() }.take() {
            state.discard();
        }
    }
}

/// The value that a generator has left in the transfer buffer. The borrow of the context keeps it from being
/// overwritten.
pub(crate) struct Yielded<'c> {
    words: *const Word,
    context: PhantomData<&'c mut ()>,
}

impl IntoWords for Yielded<'_> {
    const EXPECTED: ExpectedType = ExpectedType::Any;

    #[inline(always)]
    unsafe fn write(self, to: *mut Word, room: usize) -> usize {
        // SAFETY: the value is the content of an option, and so fills the `room` words that are left of the result.
        // The transfer buffer still holds it, since the context has been borrowed since the `yield`.
        unsafe { copy_words(self.words, to, room) };
        room
    }
}
