//! Generators. Each is one state, since it calls no pausable function.

use std::cell::{Cell, UnsafeCell};

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::fiber::State;
use kl_runtime::value::{Handle, Value, Word, copy_words};

use super::binding::{Output, Taken, natives};
use super::start::first_state;
use crate::context::{Context, NativeCall, Outcome};

/// The checker keeps it within one task.
struct Generator {
    phase: Cell<Phase>,
    state: UnsafeCell<Option<State>>,
    /// Whether its `yield` needs a reply other than `()`.
    needs_reply: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Unstarted,
    Yielded,
    Running,
    Ended,
}

/// What a generator has just left in the transfer buffer.
struct Yielded(*const Word);

impl Output for Yielded {
    #[inline(always)]
    unsafe fn put(self, to: *mut Word, room: usize) -> usize {
        // SAFETY: the value is all the rest of the result, and nothing has used the buffer since.
        unsafe { copy_words(self.0, to, room) };
        room
    }
}

#[inline(always)]
fn advance(context: &mut Context<'_>, generator: &Generator, reply: Option<Value>) -> Fallible<Option<Yielded>> {
    let misuse = |message| Err(Failure::new("state", message));
    match (generator.phase.get(), &reply) {
        (Phase::Yielded, None) if generator.needs_reply => {
            return misuse("this generator waits for a `send`, not a `next`");
        }
        (Phase::Yielded, _) | (Phase::Unstarted, None) => {}
        (Phase::Ended, _) => return Ok(None),
        (Phase::Unstarted, Some(_)) => return misuse("a generator must be started with `next` before any `send`"),
        (Phase::Running, _) => return misuse("this generator is already running"),
    }
    context.check_stack()?;
    generator.phase.set(Phase::Running);
    // SAFETY: the buffer has room for any reply; and while the phase is `Running`, nothing else touches the state.
    let outcome = unsafe {
        reply.into_iter().for_each(|reply| reply.put(context.transfer));
        let runner = context.runner;
        runner.run_generator(context, &mut *generator.state.get())
    };
    generator.phase.set(if outcome == Outcome::Paused { Phase::Yielded } else { Phase::Ended });
    match outcome {
        Outcome::Paused => Ok(Some(Yielded(context.transfer))),
        Outcome::Returned => Ok(None),
        Outcome::Failed => Err(context.catch()),
    }
}

natives!(
    #[native("Generator.new")]
    fn new(context: &mut Context<'_>, call: &NativeCall, function: i64, arguments: Taken<'_>) -> Handle<Generator> {
        let state = UnsafeCell::new(Some(first_state(context, function, arguments)));
        Handle::new(Generator {
            phase: Cell::new(Phase::Unstarted),
            state,
            needs_reply: call.result.argument(1).words > 0,
        })
    }

    #[native("Generator.next")]
    fn next(context: &mut Context<'_>, generator: &Handle<Generator>) -> Fallible<Option<Yielded>> {
        advance(context, generator, None)
    }

    #[native("Generator.send")]
    fn send(context: &mut Context<'_>, generator: &Handle<Generator>, reply: Value) -> Fallible<Option<Yielded>> {
        advance(context, generator, Some(reply))
    }
);
