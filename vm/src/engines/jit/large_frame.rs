//! Entries whose frames are too large to be made first and checked afterwards.
//!
//! Such an entry is reached only through a *guard*, which looks for room before the frame exists. Without room, a
//! call fails with `stack_overflow`. A frame that comes from a state cannot be refused, since it may have `defer`s to
//! run and `inout` parameters to hand back, so it gets an extra stack on which any call overflows.
#![expect(unsafe_code, reason = "guards are called from machine code, and call it")]

use std::sync::atomic::{AtomicPtr, Ordering};

use kl_compiler::bytecode::{FunctionId, Passing, Reg, SiteId};
use kl_runtime::memory::{exhausted, on_extra_stack};
use kl_runtime::value::{ShapeRef, ValueRef, Word};

use crate::abi::{Context, Outcome, Trap, stack_address};
use crate::image::Image;

/// A frame up to this size is made in the reserve below the stack's limit. Two can stand there, since a generator is
/// resumed without a check of its own. More would need a larger reserve, and less would slow more calls down.
pub(super) const MOST_UNGUARDED_BYTES: usize = 64 << 10;

/// The room that an extra stack has below the frame, for natives and for compiling.
const RESERVE_BYTES: usize = 2 << 20;
/// Every stack is below this limit, and a guard can add a frame's size to it.
const NO_ROOM: usize = usize::MAX / 2;

/// A start or resume entry, which takes the words of its state and the outcome of the call that it was paused in. A loop's
/// entry is called in the same way, with the registers of an interpreted frame.
pub(super) type StateEntry = unsafe extern "C" fn(&mut Context<'_>, *mut Word, Outcome) -> Outcome;

/// What the guard of one entry needs to know of it.
pub(super) struct LargeFrame {
    parameters: Box<[(Passing, ShapeRef)]>,
    result_words: usize,
    site: SiteId,
    pub(super) bytes: usize,
    /// The entry's own code, which is set before the guard is published.
    pub(super) body: AtomicPtr<u8>,
}

impl LargeFrame {
    pub(super) fn new(image: &Image, id: FunctionId, bytes: usize) -> LargeFrame {
        let function = &image.program.functions[id];
        let shape = |reg: Reg| image.shape(function.registers[reg].ty);
        LargeFrame {
            parameters: function.parameters.iter().map(|each| (each.passing, shape(each.reg))).collect(),
            result_words: image.linked(id).result.words,
            site: function.site,
            bytes,
            body: AtomicPtr::default(),
        }
    }

    pub(super) fn set_body(&self, address: usize) {
        self.body.store(std::ptr::with_exposed_provenance_mut(address), Ordering::Release);
    }

    /// Fails a call with `stack_overflow`, as the function would if its own check of the stack failed.
    ///
    /// # Safety
    /// The transfer buffer holds the arguments of a call of this function. The caller then finds the `inout` ones
    /// there, after the room for the result.
    pub(super) unsafe extern "C" fn refuse_call(&self, context: &mut Context<'_>) -> Outcome {
        let mut next = context.transfer;
        let mut inouts = Vec::new();
        for &(passing, shape) in &self.parameters {
            // SAFETY: the arguments stand one after another in the transfer buffer, and the callee owns those that are
            // moved.
            unsafe {
                match passing {
                    Passing::Move => ValueRef::new(shape, next).release(),
                    Passing::InOut => inouts.extend_from_slice(std::slice::from_raw_parts(next, shape.words)),
                    Passing::Lend => {}
                }
                next = next.add(shape.words);
            }
        }
        // SAFETY: the transfer buffer has room for any function's result and parameters.
        unsafe { context.transfer.add(self.result_words).copy_from_nonoverlapping(inouts.as_ptr(), inouts.len()) };
        context.failed_site = self.site.0 + 1;
        context.trap = Trap::StackOverflow;
        context.note_failed_site();
        Outcome::Failed
    }

    /// Runs a start, resume or loop's entry, on an extra stack if this one has no room.
    ///
    /// # Safety
    /// The body is such an entry, and `words` are those of a state or a frame that it continues.
    pub(super) unsafe extern "C" fn enter(
        &self,
        context: &mut Context<'_>,
        words: *mut Word,
        call: Outcome,
    ) -> Outcome {
        // SAFETY: the body is not a fresh entry, so it has the signature `StateEntry`, and `words` are those of a state
        // or a frame of its function. The body's address was set before any guard could call this.
        let run = |context: &mut Context<'_>| unsafe {
            std::mem::transmute::<*mut u8, StateEntry>(self.body.load(Ordering::Acquire))(context, words, call)
        };
        if stack_address() >= context.stack_limit + self.bytes {
            return run(context);
        }
        let limit = std::mem::replace(&mut context.stack_limit, NO_ROOM);
        let bytes = self.bytes + RESERVE_BYTES;
        let outcome = on_extra_stack(bytes, || run(context)).unwrap_or_else(|_| exhausted());
        context.stack_limit = limit;
        outcome
    }
}
