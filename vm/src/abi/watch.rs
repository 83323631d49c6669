//! Lets a durable run see the handles that a native is passed: each may be about to change, or may have been lost at a
//! resume.
//!
//! A durable program is linked to the function here in place of each native that takes a handle, so the natives
//! themselves, and all other programs, pay nothing for it.
#![expect(unsafe_code, reason = "arguments and results are raw words")]

use kl_runtime::failure::Fallible;
use kl_runtime::io::Lost;
use kl_runtime::value::{Handle, Value, Word};

use super::call::{NativeCall, NativeFn};
use super::context::{Context, Outcome};
use super::signature::{ExpectedType, NativeSignature, ParameterMode};

/// Returns the result of a call that has been passed a lost handle. No native that takes one takes an argument over.
pub(crate) type StandIn = fn(&NativeCall, Handle<Lost>) -> Fallible<Value>;

/// The native that a watched call stands for.
#[derive(Clone, Copy)]
pub(crate) struct Watch {
    start: NativeFn,
    /// This has a bit for each argument that the native uses as a handle.
    handles: u32,
    stand_in: StandIn,
}

impl NativeCall {
    /// A handle that a native only passes on, as a message or an item, is not watched.
    pub(crate) fn watched(self, signature: &NativeSignature, stand_in: StandIn) -> NativeCall {
        let arguments = signature.parameters.iter().filter(|(mode, _)| *mode != ParameterMode::NoArgument);
        let is_handle = |expected: &ExpectedType| matches!(expected, ExpectedType::Handle(name) if *name != "fn");
        let handles = arguments.zip(0..).filter(|((_, expected), _)| is_handle(expected)).map(|(_, at)| 1 << at).sum();
        if handles == 0 {
            self
        } else {
            NativeCall { start, watch: Some(Watch { start: self.start, handles, stand_in }), ..self }
        }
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
    let Watch { start, handles, stand_in } = call.watch.expect("only a watched call has this function");
    // SAFETY: these are the caller's arguments, and the native has yet to start.
    for (argument, position) in unsafe { call.lend_arguments(words) }.zip(0..u32::BITS) {
        if handles & 1 << position == 0 {
            continue;
        }
        argument.note_change();
        if let Some(lost) = Handle::from_value(argument) {
            return match stand_in(call, lost) {
                Ok(value) => {
                    assert_eq!(value.borrow().shape().words, call.result.words);
                    // SAFETY: `result` has room for the call's result, of which a stand-in returns a value.
                    unsafe { value.put(result) };
                    Outcome::Returned
                }
                Err(failure) => context.fail(failure),
            };
        }
    }
    // SAFETY: this is the native that the call was linked to, and it gets the caller's addresses.
    unsafe { start(context, call, words, result) }
}
