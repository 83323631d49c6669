//! Lets the story of a simulated run see the arguments and the result of a native.
//!
//! A simulated program is linked to the two functions here in place of each native that has a part in a story, so the
//! natives themselves, and all other programs, pay nothing for it.
#![expect(unsafe_code, reason = "arguments and results are raw words")]

use kl_runtime::scheduler::{Act, ActOutcome, Simulated};
use kl_runtime::value::{ValueRef, Word};

use super::call::{NativeCall, NativeFn};
use super::context::{Context, Outcome};

/// The native that a narrated call stands for.
#[derive(Clone, Copy)]
pub(crate) struct Narration {
    act: Act,
    start: NativeFn,
    finish: Option<NativeFn>,
}

impl NativeCall {
    pub(crate) fn narrated(self, act: Act) -> NativeCall {
        let narration = Some(Narration { act, start: self.start, finish: self.finish });
        NativeCall { start, finish: self.finish.and(Some(finish)), narration, ..self }
    }
}

/// # Safety
/// The addresses are as [`NativeFn`] describes.
unsafe extern "C" fn start(
    context: &mut Context<'_>,
    call: &NativeCall,
    words: *mut Word,
    result: *mut Word,
) -> Outcome {
    let Narration { act, start, .. } = call.narration.expect("only a narrated call has this function");
    if let Some(mut narrator) = context.worker.simulated().and_then(Simulated::narrator) {
        // SAFETY: these are the caller's arguments, and the native has yet to start.
        narrator.begin(act, &Vec::from_iter(unsafe { call.lend_arguments(words) }));
    }
    // SAFETY: this is the native that the call was linked to, and it gets the caller's addresses.
    unsafe { run(start, act, context, call, words, result) }
}

/// # Safety
/// The addresses are as [`NativeFn`] describes.
unsafe extern "C" fn finish(
    context: &mut Context<'_>,
    call: &NativeCall,
    words: *mut Word,
    result: *mut Word,
) -> Outcome {
    let Some(Narration { act, finish: Some(finish), .. }) = call.narration else {
        unreachable!("the call is narrated")
    };
    // SAFETY: this is the finish that the call was linked to, and it gets the caller's addresses.
    unsafe { run(finish, act, context, call, words, result) }
}

/// # Safety
/// `native` is the start or the finish of the call, and the addresses are as [`NativeFn`] describes.
unsafe fn run(
    native: NativeFn,
    act: Act,
    context: &mut Context<'_>,
    call: &NativeCall,
    words: *mut Word,
    result: *mut Word,
) -> Outcome {
    // SAFETY: the arguments have the types of the call, which are those of the native.
    let outcome = unsafe { native(context, call, words, result) };
    if let Some(mut narrator) = context.worker.simulated().and_then(Simulated::narrator) {
        let told = match (outcome, &context.failure) {
            // SAFETY: a native that has returned has written a value of this shape, which its caller has yet to take.
            (Outcome::Returned, _) => ActOutcome::Returned(unsafe { ValueRef::new(call.result, result) }),
            (Outcome::Failed, Some(failure)) => ActOutcome::Failed(failure),
            _ => ActOutcome::Paused,
        };
        narrator.end(act, call.site, told);
    }
    outcome
}
