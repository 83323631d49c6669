//! What each native does with a handle that was lost when its program was resumed.
//!
//! A use that reaches for the outside throws. One that only describes the handle or lets go of it does not, so that `defer`s
//! run to their ends. The server's own calls act as if the client had gone.

use kl_runtime::failure::Fallible;
use kl_runtime::io::Lost;
use kl_runtime::io::reader::AnyReader;
use kl_runtime::io::writer::Writer;
use kl_runtime::value::{Handle, ShapeKind, Value};

use super::binding;
use crate::abi::NativeCall;

pub(crate) fn stand_in(call: &NativeCall, lost: Handle<Lost>) -> Fallible<Value> {
    let (owner, method) = call.name.rsplit_once('.').unwrap_or_default();
    let can_throw = binding(call.name).is_some_and(|binding| binding.can_fail);
    let is_quiet = matches!(owner, "http.Session" | "http.SocketDriver")
        || matches!(
            method,
            "address" | "peer" | "_peer" | "close" | "close_status" | "stderr" | "signal" | "stop" | "_roll_back"
        );
    if can_throw && !is_quiet {
        return Err(lost.failure(match method {
            _ if method.starts_with("read") || method == "_next" => "read from",
            _ if method.starts_with("write") || method.starts_with("send") => "write to",
            "accept" => "accept on",
            "wait" => "wait for",
            _ => "use",
        }));
    }
    let shape = call.result;
    Ok(match shape.kind() {
        ShapeKind::String => Value::string(shape, &lost.name)?,
        ShapeKind::Int if matches!(method, "port" | "id") => Value::scalar(shape, lost.number as u64),
        ShapeKind::Bool => Value::scalar(shape, (method == "_claim_watch").into()),
        ShapeKind::Handle(_) if shape.name == "Reader" => {
            Value::handle(shape, Handle::new(AnyReader::new(Lost::clone(&lost))))
        }
        ShapeKind::Handle(_) if shape.name == "Writer" => {
            Value::handle(shape, Handle::new(Writer::new(Lost::clone(&lost))))
        }
        ShapeKind::Handle(_) => Value::handle(shape, lost),
        // All zeros are `()`, 0 and `None`.
        _ => Value::placeholder(shape),
    })
}
