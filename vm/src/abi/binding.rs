//! The `natives!` macro, which binds Rust functions to their names in the library.
//!
//! A function's parameter types say how each argument is passed:
//!
//! | Parameter | Argument |
//! |---|---|
//! | `i64`, `f64`, `bool` | a number or a truth value |
//! | `&str`, `Name`, `&[u8]`, `&Text`, `&List`, `&Map`, `&Handle<T>`, `ValueRef` | lent |
//! | `Value`, `SharedValue` | taken over |
//! | `&mut Text`, `&mut List`, `&mut Map` | `inout` |
//! | `LentRest`, `TakenRest` | all the rest, lent or taken over |
//! | `&mut Context`, `&mut Worker` (one of the two), `&NativeCall` | none |
//!
//! A function returns any type that is [`IntoWords`](super::results::IntoWords): plainly, in a `Fallible`, or in a
//! `Fallible<Progress<_>>` if it is pausable. A `Text` that is returned or changed is `bytes`, and a `string` is
//! returned as a [`Utf8`](super::Utf8). These types must agree with the function's declaration in the library, which
//! [`NativeSignature::check`] verifies.

use kl_compiler::bytecode::Intrinsic;
use kl_runtime::scheduler::Worker;

use super::call::{BoundFunction, NativeFn};
use super::signature::NativeSignature;

/// A native as the compiler and the linker see it.
pub(crate) struct Binding {
    pub(crate) name: &'static str,
    pub(crate) start: NativeFn,
    /// The function that completes a pausable native when its task is resumed.
    pub(crate) finish: Option<NativeFn>,
    pub(crate) signature: NativeSignature,
    pub(crate) can_fail: bool,
    /// Whether a simulated run may switch tasks after the call.
    pub(crate) is_step: bool,
    pub(crate) intrinsic: Option<Intrinsic>,
}

impl Binding {
    pub(crate) const fn new(
        name: &'static str,
        start: BoundFunction,
        finish: Option<BoundFunction>,
        is_step: Option<bool>,
        intrinsic: Option<Intrinsic>,
    ) -> Binding {
        Binding {
            name,
            start: start.code,
            finish: if let Some(finish) = finish { Some(finish.code) } else { None },
            signature: NativeSignature {
                parameters: start.parameters,
                result: start.result,
                finish_result: if let Some(finish) = finish { Some(finish.result) } else { None },
                can_pause: start.can_pause,
            },
            can_fail: start.can_fail || matches!(finish, Some(BoundFunction { can_fail: true, .. })),
            is_step: if let Some(is_step) = is_step { is_step } else { start.can_pause },
            intrinsic,
        }
    }
}

/// Returns its argument. The runtime's operations are generic over the worker, and this says which one a finish takes.
#[inline(always)]
pub(crate) const fn on_worker<R, F: Fn(&mut Worker) -> R + Copy>(finish: F) -> F {
    finish
}

/// Defines functions, and a table `NATIVES` that binds each to its name in the library. After the name come:
///
/// - `finish =`, for a pausable native: a `fn(&mut Worker) -> Fallible<Progress<_>>` that completes it when its task
///   is resumed.
/// - `step =`: whether the native and other tasks can notice each other, so that a simulated run may switch tasks
///   after it. A pausable native is a step by default. Any other that can reach other tasks must say.
/// - `intrinsic =`: the variant of [`Intrinsic`] that the native is.
macro_rules! natives {
    ($(
        $(#[doc = $doc:literal])*
        #[native($name:expr $(, finish = $finish:expr)? $(, step = $step:literal)? $(, intrinsic = $intrinsic:ident)?)]
        fn $function:ident$(<$lifetime:lifetime>)?($($parameter:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block
    )*) => {
        $(
            $(#[doc = $doc])*
            #[inline(always)]
            fn $function$(<$lifetime>)?($($parameter: $type),*) $(-> $result)? $body
        )*

        pub(in crate::natives) const NATIVES: &[$crate::abi::Binding] = &[$({
            let start = natives!(@bind $function);
            let is_step: Option<bool> = natives!(@option $($step)?);
            assert!(
                is_step.is_some() || start.can_pause || !start.reaches_other_tasks,
                concat!("`", $name, "` must say whether it is a `step`")
            );
            let finish = natives!(@option $(natives!(@bind $crate::abi::on_worker($finish)))?);
            let intrinsic = natives!(@option $(kl_compiler::bytecode::Intrinsic::$intrinsic)?);
            $crate::abi::Binding::new($name, start, finish, is_step, intrinsic)
        }),*];
    };
    (@option) => { None };
    (@option $value:expr) => { Some($value) };
    (@bind $function:expr) => {{
        struct ThisShim;
        impl $crate::abi::Shim for ThisShim {
            #[inline(always)]
            fn run(invocation: $crate::abi::Invocation<'_>) -> $crate::abi::Outcome {
                invocation.apply($function)
            }
        }
        $crate::abi::BoundFunction::of::<ThisShim, _, _>(&$function)
    }};
}
pub(crate) use natives;
