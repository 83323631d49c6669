//! The natives behind `throw`, `catch` and `defer`.

use std::cell::RefCell;

use kl_runtime::failure::{Error, Failure, Fallible};
use kl_runtime::scheduler::Worker;
use kl_runtime::value::{Handle, ValueRef, View};

use crate::abi::{Context, HandleType, Utf8, natives};

/// A failure that is not in flight, because a `catch` looks at it or a `defer` runs first.
type Caught = Handle<RefCell<Option<Failure>>>;

impl HandleType for RefCell<Option<Failure>> {
    const NAME: &str = "Failure";
    const CONNECTS_TASKS: bool = false;
}

fn is_cancel(caught: &Caught) -> bool {
    caught.borrow().as_ref().is_some_and(Failure::is_cancel)
}

natives!(
    #[native("throw")]
    fn throw(error: ValueRef<'_>) -> Fallible<()> {
        let View::Aggregate { mut fields, .. } = error.view() else { unreachable!("an `Error` is a struct") };
        let mut field = || match fields.next().map(ValueRef::view) {
            Some(View::String(text)) => text.to_owned(),
            _ => unreachable!("an `Error` is three strings"),
        };
        Err(Error { kind: field().into(), message: field(), code: field().into() }.into())
    }

    #[native("throw.text")]
    fn throw_text(message: &str) -> Fallible<()> {
        Err(Failure::new("error", message))
    }

    #[native("failure.catch", step = false, intrinsic = Catch)]
    fn catch(context: &mut Context<'_>) -> Caught {
        Handle::new(RefCell::new(Some(context.catch())))
    }

    #[native("failure.is_error")]
    fn is_error(caught: &Caught) -> bool {
        !is_cancel(caught)
    }

    #[native("failure.error")]
    fn error(caught: &Caught) -> Fallible<(Utf8, Utf8, Utf8)> {
        let failure = caught.take().expect("a failure is caught once");
        let Error { kind, message, code } = failure.error();
        Ok((Utf8::new(&**kind)?, Utf8::new(message)?, Utf8::new(&**code)?))
    }

    /// Puts a caught failure in flight again. The jump to a handler follows.
    #[native("failure.rethrow", step = false, intrinsic = Rethrow)]
    fn rethrow(context: &mut Context<'_>, caught: &Caught) {
        context.fail(caught.take().expect("a failure is thrown on once"));
    }

    /// An error that leaves a `defer` replaces the failure that was pending, unless that is a cancel. No failure is
    /// pending if the block ended in another way.
    #[native("failure.replace", step = false)]
    fn replace(context: &mut Context<'_>, pending: Option<&Caught>) {
        if let Some(cancel) = pending.filter(|pending| is_cancel(pending)) {
            let error = context.catch();
            context.worker.report_during_cancel(error);
            rethrow(context, cancel);
        }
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
