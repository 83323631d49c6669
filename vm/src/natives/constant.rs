//! The natives that lowering calls to store and to read the constants that a run computes.

use kl_runtime::failure::Fallible;
use kl_runtime::scheduler::Worker;
use kl_runtime::value::{ConstantSlots, SharedValue, Value};

use crate::abi::natives;

fn slots(worker: &Worker) -> &ConstantSlots {
    worker.constant_slots().expect("a program that names a slot has slots")
}

natives!(
    #[native("constant.set", step = false)]
    fn set(worker: &mut Worker, index: i64, value: SharedValue) {
        slots(worker).set(index as usize, value);
    }

    /// A durable run may have restored the constant.
    #[native("constant.is_missing", step = false)]
    fn is_missing(worker: &mut Worker, index: i64) -> bool {
        slots(worker).find(index as usize).is_none()
    }

    #[native("constant.get", step = false)]
    fn get(worker: &mut Worker, index: i64, name: &str) -> Fallible<Value> {
        Ok(slots(worker).get(index as usize, name)?.to_owned())
    }
);
