//! The natives of `Generator`.

use kl_runtime::failure::Fallible;
use kl_runtime::value::{Handle, Value};

use crate::abi::{Context, Generator, NativeCall, StartArguments, StartFunction, Yielded, natives};

natives!(
    #[native("Generator.new", step = false)]
    fn new(
        context: &mut Context<'_>,
        call: &NativeCall,
        function: StartFunction,
        arguments: StartArguments<'_>,
    ) -> Handle<Generator> {
        let needs_reply = call.result.argument(1).words > 0;
        let generator = Generator::new(function.start_state(context, arguments), needs_reply);
        context.worker.new_handle(generator, call.may_cycle)
    }

    #[native("Generator.next", step = false, intrinsic = NextOfGenerator)]
    fn next<'c>(context: &'c mut Context<'_>, generator: &Handle<Generator>) -> Fallible<Option<Yielded<'c>>> {
        generator.advance(context, None)
    }

    #[native("Generator.send", step = false)]
    fn send<'c>(
        context: &'c mut Context<'_>,
        generator: &Handle<Generator>,
        reply: Value,
    ) -> Fallible<Option<Yielded<'c>>> {
        generator.advance(context, Some(reply))
    }
);
