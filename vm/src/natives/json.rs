//! The natives of the module `json`. Each is passed a `json.Value` too, only so that it can recognise that shape.

use kl_runtime::failure::Fallible;
use kl_runtime::json::{self, Style};
use kl_runtime::scheduler::Worker;
use kl_runtime::value::{Value, ValueRef};

use crate::abi::{NativeCall, Utf8, natives};

natives!(
    #[native("json.write")]
    fn write(value: ValueRef<'_>, indented: bool, sample: ValueRef<'_>) -> Fallible<Utf8> {
        Utf8::checked(json::encode(value, sample.shape(), if indented { Style::Indented } else { Style::Compact })?)
    }

    #[native("json.read", step = false)]
    fn read(worker: &mut Worker, call: &NativeCall, text: &str, sample: ValueRef<'_>) -> Fallible<Value> {
        json::decode(text, call.result, sample.shape(), worker.constant_slots())
    }
);
