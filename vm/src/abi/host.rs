//! A function that a host has written in Rust, as a native calls it.

use std::pin::Pin;
use std::sync::Arc;

use kl_runtime::failure::Fallible;
use kl_runtime::value::{ShapeRef, Value};

use super::call::LentRest;

type HostFuture = Pin<Box<dyn Future<Output = Fallible<Value>> + Send>>;

/// Takes the arguments and the shape of the result. Neither the function nor its future ever unwinds.
type Body<R> = dyn Fn(LentRest<'_>, ShapeRef) -> Fallible<R> + Send + Sync;

#[derive(Clone)]
pub(crate) enum HostFunction {
    Plain(Arc<Body<Value>>),
    Async(Arc<Body<HostFuture>>),
}
