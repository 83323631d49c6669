//! A module that a host offers to scripts: declarations in kl, and a Rust function for each.

use std::fmt;
use std::sync::Arc;

use kl_runtime::bridge::{self, Direction, Mismatch};
use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::value::{ShapeRef, Value};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::ScriptError;
use super::function::{Function, TypeCheck};
use super::panics::{CatchPanics, catch_panic};
use crate::abi::HostFunction;

/// A module that scripts can `import`, written partly in Rust.
///
/// The source is kl, in which a function may have a `;` in place of its body. Each such function is given a Rust
/// function. The two signatures are compared when a script that imports the module is compiled.
///
/// ```
/// use kl_vm::{Module, ScriptError};
///
/// let module = Module::new("units", "pub fn to_miles(km: float) -> float;").function("to_miles", |km: f64| {
///     if km < 0.0 { Err(ScriptError::new("value", "a distance cannot be negative")) } else { Ok(km / 1.609344) }
/// });
/// ```
#[derive(Clone)]
pub struct Module {
    name: String,
    source: String,
    definitions: Vec<Definition>,
}

/// The Rust side of a function.
#[derive(Clone)]
pub(super) struct Definition {
    pub(super) name: String,
    pub(super) parameters: &'static [TypeCheck],
    pub(super) result: TypeCheck,
    pub(super) function: HostFunction,
}

impl Module {
    /// Makes a module that a script gets with `import name;`. Its source may also hold types, constants, imports of
    /// other modules, and functions with a body.
    pub fn new(name: impl Into<String>, source: impl Into<String>) -> Module {
        Module { name: name.into(), source: source.into(), definitions: Vec::new() }
    }

    /// Defines a function that the source declares as `fn name(…);`. A method is named `Type.method`.
    ///
    /// The function runs on one of the run's threads, and may run on several at once. An `Err` is thrown in the script, and
    /// so is a panic, with the kind `panic`. The result is `DeserializeOwned` only so that its type can be checked.
    #[must_use]
    pub fn function<P, R, F>(self, name: &str, function: F) -> Module
    where
        F: Function<P, Output = Result<R, ScriptError>>,
        R: Serialize + DeserializeOwned,
    {
        let title = self.title(name);
        let call = HostFunction::Plain(Arc::new(move |arguments, shape| {
            catch_panic(&title, || {
                let result = function.call_with(arguments).map_err(|error| argument_failure(&title, error))?;
                convert_result(&title, result, shape)
            })
        }));
        self.define::<R>(name, F::PARAMETERS, call)
    }

    /// Defines a function that the source declares as `pausable fn name(…);`.
    ///
    /// The task that calls it pauses while the future is pending, and cancelling that task drops the future. The run's
    /// threads poll it, in the context of the Tokio runtime that the run was started in, if there was one.
    #[must_use]
    pub fn async_function<P, R, F>(self, name: &str, function: F) -> Module
    where
        F: Function<P, Output: Future<Output = Result<R, ScriptError>> + Send + 'static>,
        R: Serialize + DeserializeOwned,
    {
        let title = self.title(name);
        let call = HostFunction::Async(Arc::new(move |arguments, shape| {
            let future =
                catch_panic(&title, || function.call_with(arguments).map_err(|error| argument_failure(&title, error)))?;
            let subject = title.clone();
            let converted = async move { convert_result(&subject, future.await, shape) };
            Ok(Box::pin(CatchPanics::new(title.clone(), converted)))
        }));
        self.define::<R>(name, F::PARAMETERS, call)
    }

    fn define<R: DeserializeOwned>(
        mut self,
        name: &str,
        parameters: &'static [TypeCheck],
        function: HostFunction,
    ) -> Module {
        let result = |shape| bridge::check::<R>(shape, Direction::RustToScript);
        self.definitions.retain(|other| other.name != name);
        self.definitions.push(Definition { name: name.into(), parameters, result, function });
        self
    }

    /// Returns the name by which messages refer to a function of this module.
    fn title(&self, function: &str) -> Arc<str> {
        format!("the host's `{}.{function}`", self.name).into()
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn source(&self) -> &str {
        &self.source
    }

    pub(super) fn definitions(&self) -> &[Definition] {
        &self.definitions
    }
}

#[cold]
fn argument_failure(title: &str, (position, mismatch): (usize, Mismatch)) -> Failure {
    Failure::new("value", format!("argument {} of {title}: {mismatch}", position + 1))
}

#[inline]
fn convert_result<R: Serialize>(title: &str, result: Result<R, ScriptError>, shape: ShapeRef) -> Fallible<Value> {
    let result = result.map_err(ScriptError::into_failure)?;
    bridge::to_value(&result, shape)
        .map_err(|mismatch| Failure::new("value", format!("the result of {title}: {mismatch}")))
}

impl fmt::Debug for Module {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Module").field("name", &self.name).finish_non_exhaustive()
    }
}
