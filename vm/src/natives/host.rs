//! The natives through which a script calls its host. The first argument is the function's index among the host's.

use kl_runtime::failure::Fallible;
use kl_runtime::task::future::finish_future;
use kl_runtime::value::Value;

use crate::abi::{AsyncResult, Context, HostFunction, LentRest, NativeCall, natives, wait};

natives!(
    #[native("host.call", step = true)]
    fn call_plain(
        context: &mut Context<'_>,
        call: &NativeCall,
        index: i64,
        arguments: LentRest<'_>,
    ) -> Fallible<Value> {
        let HostFunction::Plain(function) = &context.host_functions[index as usize] else {
            unreachable!("a plain declaration is bound to a plain function")
        };
        function(arguments, call.result)
    }

    #[native("host.wait", finish = finish_future)]
    fn call_async(
        context: &mut Context<'_>,
        call: &NativeCall,
        index: i64,
        arguments: LentRest<'_>,
    ) -> AsyncResult<Value> {
        let HostFunction::Async(function) = &context.host_functions[index as usize] else {
            unreachable!("a pausable declaration is bound to an async function")
        };
        context.worker.current().check_cancel()?;
        wait(context.worker, call, function(arguments, call.result)?)
    }
);
