//! The native of the module `flags`.

use kl_runtime::data::flags;
use kl_runtime::failure::Fallible;
use kl_runtime::scheduler::Worker;
use kl_runtime::value::{List, Value, ValueRef};

use crate::abi::{NativeCall, natives};

natives!(
    #[native("flags.read", step = false)]
    fn read(worker: &mut Worker, call: &NativeCall, program: &str, words: &List) -> Fallible<Value> {
        flags::parse(program, words.iter().filter_map(ValueRef::as_string), call.result, worker.constant_slots())
    }
);
