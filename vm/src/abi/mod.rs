//! The conventions that both engines and all natives share: the context of running code, and how a native is called.
//!
//! This layer turns raw words into safe Rust types and back, so that the natives are safe code. It may use the runtime
//! and the bytecode, and nothing else of this crate.

mod awaiting;
mod binding;
mod call;
mod context;
mod generator;
mod host;
mod narration;
mod results;
mod signature;
mod subjects;
mod watch;

pub(crate) use awaiting::{
    AsyncResult, FromRead, Name, byte_count, read, ready, wait, wait_for, wait_on, wait_or_stop,
};
pub(crate) use binding::{Binding, natives, on_worker};
pub(crate) use call::{
    AppendTarget, BoundFunction, Invocation, LentRest, NativeCall, NativeFn, Shim, StartArguments, StartFunction,
    TakenRest,
};
pub(crate) use context::{
    Context, Environment, ExecutionEngine, Outcome, TICKS_PER_TURN, TRAMPOLINE_WORDS, Trap, TurnEnd, out_of_range,
    overflow, stack_address,
};
pub(crate) use generator::{Generator, Yielded};
pub(crate) use host::HostFunction;
pub(crate) use results::{ArmValue, IntoWords, Part, Utf8};
pub(crate) use signature::HandleType;
pub(crate) use subjects::ToSubject;
