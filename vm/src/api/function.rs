//! The Rust functions that a script can call, by their number of parameters.

use kl_runtime::bridge::{self, Direction, Mismatch};
use kl_runtime::value::{ShapeRef, ValueRef};
use serde::de::DeserializeOwned;

/// A Rust function or closure that a [`Module`](crate::Module) can offer: any `Fn` that is `Send + Sync + 'static`, with
/// up to twelve parameters that are [`DeserializeOwned`]. `Parameters` is the tuple of their types.
///
/// This trait is sealed.
pub trait Function<Parameters>: sealed::Callable<Parameters, <Self as Function<Parameters>>::Output> {
    /// What the function returns.
    type Output;
}

/// Finds whether a Rust type fits a type of the script.
pub(super) type TypeCheck = fn(ShapeRef) -> Result<(), Mismatch>;

pub(super) mod sealed {
    use super::{Mismatch, TypeCheck, ValueRef};

    pub trait Callable<Parameters, Output>: Send + Sync + 'static {
        const PARAMETERS: &'static [TypeCheck];

        /// There must be one argument for each parameter. An error holds the position of the argument that does not fit.
        fn call_with<'a>(&self, arguments: impl Iterator<Item = ValueRef<'a>>) -> Result<Output, (usize, Mismatch)>;
    }
}

fn check_parameter<T: DeserializeOwned>(shape: ShapeRef) -> Result<(), Mismatch> {
    bridge::check::<T>(shape, Direction::ScriptToRust)
}

#[inline(always)]
fn convert<T: DeserializeOwned>(argument: Option<(usize, ValueRef<'_>)>) -> Result<T, (usize, Mismatch)> {
    let (position, value) = argument.expect("the number of parameters has been checked");
    bridge::from_value(value).map_err(|mismatch| (position, mismatch))
}

macro_rules! functions {
    () => {
        functions!(@one);
    };
    ($first:ident $($rest:ident)*) => {
        functions!(@one $first $($rest)*);
        functions!($($rest)*);
    };
    (@one $($parameter:ident)*) => {
        impl<Fun, Out, $($parameter: DeserializeOwned),*> Function<($($parameter,)*)> for Fun
        where
            Fun: Fn($($parameter),*) -> Out + Send + Sync + 'static,
        {
            type Output = Out;
        }

        impl<Fun, Out, $($parameter: DeserializeOwned),*> sealed::Callable<($($parameter,)*), Out> for Fun
        where
            Fun: Fn($($parameter),*) -> Out + Send + Sync + 'static,
        {
            const PARAMETERS: &'static [TypeCheck] = &[$(check_parameter::<$parameter>),*];

            #[inline(always)]
            fn call_with<'a>(&self, arguments: impl Iterator<Item = ValueRef<'a>>) -> Result<Out, (usize, Mismatch)> {
                let _arguments = &mut arguments.enumerate();
                Ok(self($(convert::<$parameter>(_arguments.next())?),*))
            }
        }
    };
}

functions!(A B C D E F G H I J K L);
