//! The natives of the module `json`. Each is passed a `json.Value` too, only so that it can recognise that shape.

use kl_runtime::data::Types;
use kl_runtime::data::json::{self, Style};
use kl_runtime::failure::Fallible;
use kl_runtime::scheduler::Worker;
use kl_runtime::value::{Value, ValueRef};

use crate::abi::{NativeCall, Utf8, natives};

pub(super) fn types<'a>(worker: &'a Worker, sample: ValueRef<'_>) -> Types<'a> {
    Types { json_value: Some(sample.shape()), constants: worker.constant_slots() }
}

natives!(
    #[native("json.write")]
    fn write(value: ValueRef<'_>, is_indented: bool, omits_none: bool, sample: ValueRef<'_>) -> Fallible<Utf8> {
        Utf8::checked(json::encode(value, sample.shape(), Style { is_indented, omits_none })?)
    }

    #[native("json.read", step = false)]
    fn read(worker: &mut Worker, call: &NativeCall, text: &str, sample: ValueRef<'_>) -> Fallible<Value> {
        json::decode(text, call.result, types(worker, sample))
    }

    #[native("json.convert", step = false)]
    fn convert(worker: &mut Worker, call: &NativeCall, value: ValueRef<'_>, sample: ValueRef<'_>) -> Fallible<Value> {
        json::convert(value, sample.shape(), call.result, types(worker, sample))
    }
);
