//! The natives of the module `toml`. Each is passed a `json.Value` too, only so that it can recognise that shape.

use kl_runtime::data::toml;
use kl_runtime::failure::Fallible;
use kl_runtime::scheduler::Worker;
use kl_runtime::value::{Value, ValueRef};

use super::json::types;
use crate::abi::{NativeCall, Utf8, natives};

natives!(
    #[native("toml.write")]
    fn write(value: ValueRef<'_>, sample: ValueRef<'_>) -> Fallible<Utf8> {
        Utf8::checked(toml::encode(value, sample.shape())?)
    }

    #[native("toml.read", step = false)]
    fn read(worker: &mut Worker, call: &NativeCall, text: &str, sample: ValueRef<'_>) -> Fallible<Value> {
        toml::decode(text, call.result, types(worker, sample))
    }
);
