//! The natives of `Generator`.

use kl_runtime::failure::Fallible;
use kl_runtime::value::{Handle, Value, Word, copy_words};

use super::start::{StartFunction, start_state};
use crate::abi::binding::{ExpectedType, HandleType, IntoWords, TakenRest, natives};
use crate::abi::context::{Context, NativeCall};
use crate::abi::generator::Generator;

impl HandleType for Generator {
    const NAME: &str = "Generator";
    const CONNECTS_TASKS: bool = false;
}

/// What a generator has just left in the transfer buffer.
struct Yielded(*const Word);

impl IntoWords for Yielded {
    const EXPECTED: ExpectedType = ExpectedType::Any;

    #[inline(always)]
    unsafe fn put(self, to: *mut Word, room: usize) -> usize {
        // SAFETY: the value is all the rest of the result, and nothing has used the buffer since.
        unsafe { copy_words(self.0, to, room) };
        room
    }
}

natives!(
    #[native("Generator.new", step = false)]
    fn new(
        context: &mut Context<'_>,
        call: &NativeCall,
        function: StartFunction,
        arguments: TakenRest<'_>,
    ) -> Handle<Generator> {
        Handle::new(Generator::new(start_state(context, function, arguments), call.result.argument(1).words > 0))
    }

    #[native("Generator.next", step = false, intrinsic = NextOfGenerator)]
    fn next(context: &mut Context<'_>, generator: &Handle<Generator>) -> Fallible<Option<Yielded>> {
        Ok(generator.advance(context, None)?.then_some(Yielded(context.transfer)))
    }

    #[native("Generator.send", step = false)]
    fn send(context: &mut Context<'_>, generator: &Handle<Generator>, reply: Value) -> Fallible<Option<Yielded>> {
        Ok(generator.advance(context, Some(reply))?.then_some(Yielded(context.transfer)))
    }
);
