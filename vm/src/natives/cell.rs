//! The natives of `Cell`.

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::scheduler::Worker;
use kl_runtime::task::Cell;
use kl_runtime::value::{Handle, SharedValue};

use crate::abi::{Context, HandleType, NativeCall, natives};

impl HandleType for Cell {
    const NAME: &str = "Cell";
}

#[inline]
fn check_outside_update(context: &Context<'_>) -> Fallible<()> {
    if context.cell_guard.is_some() {
        return Err(Failure::new("state", "a cell cannot be used inside the `update` of any cell"));
    }
    Ok(())
}

natives!(
    #[native("Cell.new", step = false)]
    fn new(worker: &mut Worker, call: &NativeCall, value: SharedValue) -> Handle<Cell> {
        worker.new_handle(Cell::new(value, call.site), call.may_cycle)
    }

    #[native("Cell.get", step = true)]
    fn get(context: &mut Context<'_>, cell: &Handle<Cell>) -> Fallible<SharedValue> {
        check_outside_update(context)?;
        cell.get()
    }

    #[native("Cell.set", step = true)]
    fn set(context: &mut Context<'_>, cell: &Handle<Cell>, value: SharedValue) -> Fallible<()> {
        check_outside_update(context)?;
        cell.set(value);
        Ok(())
    }

    /// A whole update is one step, which `end_update` completes.
    #[native("Cell._begin_update", step = false)]
    fn begin_update(context: &mut Context<'_>, cell: &Handle<Cell>) -> Fallible<SharedValue> {
        check_outside_update(context)?;
        let (guard, value) = cell.take()?;
        context.cell_guard = Some(guard);
        Ok(value)
    }

    #[native("end_update", step = true)]
    fn end_update(context: &mut Context<'_>, value: SharedValue) {
        context.cell_guard.take().expect("an update has begun").put(value);
    }
);
