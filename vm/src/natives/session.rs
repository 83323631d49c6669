//! The natives that lowering calls for an entry of a session: to keep its variables, and to show its value.

use std::cell::RefCell;

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::scheduler::Worker;
use kl_runtime::value::{Handle, Value, ValueRef, format};

use crate::abi::{HandleType, NativeCall, natives};

/// The values of a session's variables, by their places.
///
/// Only the task of an entry can reach this handle, and each such task ends before the next is started. So, like the
/// variables of a generator, the values are not marked as shared, and they may be generators themselves.
#[derive(Default)]
struct Variables(RefCell<Vec<Option<Value>>>);

impl HandleType for Variables {
    const NAME: &str = "Variables";
    const CONNECTS_TASKS: bool = false;
}

impl Variables {
    fn replace(&self, place: i64, value: Option<Value>) -> Option<Value> {
        let (mut places, place) = (self.0.borrow_mut(), place as usize);
        if places.len() <= place {
            places.resize_with(place + 1, || None);
        }
        std::mem::replace(&mut places[place], value)
    }
}

/// One entry has stored the value and another reads it, so the types of two programs must agree here.
fn checked(value: Option<Value>, call: &NativeCall) -> Fallible<Value> {
    let fits = |value: &Value| value.borrow().shape() == call.result;
    value.filter(fits).ok_or_else(|| Failure::new("state", "a variable of the session has lost its value"))
}

natives!(
    #[native("variables.new")]
    fn new() -> Handle<Variables> {
        Handle::new(Variables::default())
    }

    #[native("variables.get")]
    fn get(call: &NativeCall, variables: &Handle<Variables>, place: i64) -> Fallible<Value> {
        let places = variables.0.borrow();
        checked(places.get(place as usize).and_then(|value| Some(value.as_ref()?.borrow().to_owned())), call)
    }

    #[native("variables.take")]
    fn take(call: &NativeCall, variables: &Handle<Variables>, place: i64) -> Fallible<Value> {
        checked(variables.replace(place, None), call)
    }

    #[native("variables.put")]
    fn put(variables: &Handle<Variables>, place: i64, value: Value) {
        variables.replace(place, Some(value));
    }

    #[native("variables.clear")]
    fn clear(variables: &Handle<Variables>, place: i64) {
        variables.replace(place, None);
    }

    #[native("entry.show", step = false)]
    fn show(worker: &mut Worker, value: ValueRef<'_>) -> Fallible<()> {
        let mut text = Vec::new();
        format::append_as_source(value, &mut text)?;
        worker.printer().print(&mut text);
        Ok(())
    }
);
