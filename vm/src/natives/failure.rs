//! The natives behind `throw`, `catch` and `defer`.

use kl_runtime::failure::{Error, Failure, Fallible};
use kl_runtime::scheduler::Worker;
use kl_runtime::value::{Caught, Handle, ThrownValue, Value, ValueRef};

use crate::abi::{Context, HandleType, NativeCall, Utf8, natives};

impl HandleType for Caught {
    const NAME: &str = "Failure";
    const CONNECTS_TASKS: bool = false;
}

natives!(
    #[native("throw")]
    fn throw(error: ValueRef<'_>) -> Fallible<()> {
        Err(error.to_failure())
    }

    #[native("throw.text")]
    fn throw_text(message: &str) -> Fallible<()> {
        Err(Failure::new("error", message))
    }

    #[native("throw.value", step = false)]
    fn throw_value(worker: &mut Worker, call: &NativeCall, value: Value) -> Fallible<()> {
        Err(Failure::carrying(worker.new_handle(ThrownValue::new(value), call.may_cycle)))
    }

    /// A `catch` with a type throws its own variable, which goes on with the trace that it came with.
    #[native("throw.again", step = false)]
    fn throw_again(reference: Value) -> Fallible<()> {
        let caught = Handle::<Caught>::from_value(reference.borrow()).expect("the argument is a caught failure");
        // The last reference gives the failure up without a copy.
        drop(reference);
        Err(caught.take_failure())
    }

    #[native("failure.catch", step = false, intrinsic = Catch)]
    fn catch(context: &mut Context<'_>) -> Handle<Caught> {
        Caught::new(context.catch())
    }

    #[native("failure.is_error")]
    fn is_error(caught: &Handle<Caught>) -> bool {
        !caught.is_cancel()
    }

    #[native("failure.value")]
    fn value(call: &NativeCall, caught: &Handle<Caught>) -> Option<Value> {
        caught.value(call.result.field(0))
    }

    #[native("failure.error")]
    fn error(caught: &Handle<Caught>) -> Fallible<(Utf8, Utf8, Utf8, Option<Handle<Caught>>)> {
        caught.remember(|Error { kind, message, code }| {
            Ok((Utf8::new(kind)?, Utf8::new(message)?, Utf8::new(code)?, Some(caught.clone())))
        })
    }

    #[native("Failure.trace", step = false)]
    fn trace(worker: &mut Worker, caught: &Handle<Caught>) -> Fallible<Utf8> {
        Utf8::new(worker.trace(&caught.copy()))
    }

    /// Puts a caught failure in flight again. The jump to a handler follows.
    #[native("failure.rethrow", step = false, intrinsic = Rethrow)]
    fn rethrow(context: &mut Context<'_>, caught: &Handle<Caught>) {
        context.fail(caught.take_failure());
    }

    /// An error that leaves a `defer` replaces the failure that was pending, unless that is a cancel. No failure is
    /// pending if the block ended in another way.
    #[native("failure.replace", step = false)]
    fn replace(context: &mut Context<'_>, pending: Option<&Handle<Caught>>) {
        if let Some(cancel) = pending.filter(|pending| pending.is_cancel()) {
            let error = context.catch();
            context.worker.report_during_cancel(error);
            rethrow(context, cancel);
        }
    }

    /// Ends the run with the error in flight, as `os.exit` does, so that no handler sees a place that a move has emptied.
    #[native("failure.fatal", step = false)]
    fn fatal(context: &mut Context<'_>) {
        let failure = context.catch();
        let cancel = if failure.is_cancel() { failure } else { context.worker.exit_for_error(failure) };
        context.fail(cancel);
    }

    /// After `os.exit`, the task switch that follows this native keeps a `defer` that could reach the outside world
    /// from running.
    #[native("shield", step = true)]
    fn shield(worker: &mut Worker) {
        worker.current().shield();
    }

    #[native("unshield", step = false)]
    fn unshield(worker: &mut Worker) {
        worker.current().unshield();
    }
);
