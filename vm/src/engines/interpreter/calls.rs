//! What an interpreted frame does around a call and at its exits, whichever protocol it pauses by.
#![expect(unsafe_code, reason = "registers hold raw words")]

use kl_compiler::bytecode::*;
use kl_runtime::value::Word;

use super::registers::Registers;
use super::values;
use crate::abi::{Context, NativeCall, NativeFn, Outcome, Trap};
use crate::image::Image;

/// Calls the start or the finish of a native, and leaves the transfer buffer as a function would. The native gets its own
/// copy of the arguments, since it may run a generator, which uses that buffer.
#[inline(never)]
pub(in crate::engines) fn native(
    context: &mut Context<'_>,
    registers: &Registers<'_>,
    call: &Call,
    native: &NativeCall,
    function: NativeFn,
) -> Outcome {
    let arguments = call.arguments.iter().map(|argument| &registers[argument.reg]);
    let mut words: smallvec::SmallVec<[Word; 16]> = smallvec::smallvec![0; native.result.words];
    for argument in arguments.clone() {
        words.extend_from_slice(argument);
    }
    let (result, mut rest) = words.split_at_mut(native.result.words);
    // SAFETY: `rest` holds the arguments that the call was linked with, and `result` has room for its result. The
    // transfer buffer has room for the result and the arguments of any call.
    unsafe {
        let outcome = function(context, native, rest.as_mut_ptr(), result.as_mut_ptr());
        let mut out = context.transfer;
        let mut append = |words: &[Word]| {
            out.copy_from_nonoverlapping(words.as_ptr(), words.len());
            out = out.add(words.len());
        };
        append(result);
        for (argument, before) in call.arguments.iter().zip(arguments) {
            let after = rest.split_off_mut(..before.len()).unwrap_or_default();
            append(if argument.passing == Passing::InOut { after } else { &[] });
        }
        outcome
    }
}

/// Takes back what a call has left in the transfer buffer, and releases what was only lent to it.
#[inline(never)]
pub(in crate::engines) fn finish(
    context: &Context<'_>,
    image: &Image,
    function: &Function,
    registers: &mut Registers<'_>,
    call: &Call,
    outcome: Outcome,
) -> Result<(), Trap> {
    if outcome != Outcome::Paused {
        // SAFETY: the callee has left its `inout` parameters in the transfer buffer after the room for its result, and
        // has left the result there too if it returned.
        unsafe {
            registers.copy_from(call.inouts(), context.transfer.add(registers[call.to].len()));
            registers.copy_from((outcome == Outcome::Returned).then_some(call.to), context.transfer);
        }
    }
    for &reg in &call.releases {
        values::release(image, function, registers, reg);
    }
    if outcome == Outcome::Failed && !call.pausable { Err(Trap::InFlight) } else { Ok(()) }
}

/// Makes one of the checks that stand around calls. `call` is the outcome of the frame's last pausable call.
#[inline(always)]
pub(in crate::engines) fn check(context: &mut Context<'_>, op: &Op, call: Outcome) -> Result<(), Trap> {
    match op {
        Op::CheckStack => context.check_stack().map_err(|_| Trap::StackOverflow),
        Op::CheckStop if context.must_stop() => Err(Trap::Stop),
        Op::CheckCall if call == Outcome::Failed => Err(Trap::InFlight),
        _ => Ok(()),
    }
}

/// Takes any exit but the prelude's and an `up`. Returns the next block, or the outcome of the function.
///
/// Each copy of the loops calls this once, and LLVM inlines it of its own accord only if there is one caller.
#[inline(always)]
pub(in crate::engines) fn exit(
    context: &mut Context<'_>,
    image: &Image,
    id: FunctionId,
    registers: &Registers<'_>,
    exit: &Exit,
) -> Result<BlockId, Outcome> {
    match exit {
        Exit::Jump(target) => Ok(*target),
        Exit::Branch { condition, then, otherwise } => {
            Ok(if registers[*condition][0] != 0 { *then } else { *otherwise })
        }
        Exit::Tick { next, spent } => {
            context.ticks -= 1;
            Ok(if context.ticks < 0 || context.worker.interrupt().is_raised() { *spent } else { *next })
        }
        Exit::ReturnPaused => Err(Outcome::Paused),
        Exit::Return { value, inouts } => {
            // SAFETY: the transfer buffer has room for any function's result and parameters.
            unsafe { registers.copy_to([*value].iter().chain(inouts).copied(), context.transfer) };
            Err(Outcome::Returned)
        }
        Exit::Unwind { inouts } => {
            context.note_failed_site();
            // SAFETY: the transfer buffer has room for any function's parameters after its result.
            unsafe { registers.copy_to(inouts.iter().copied(), context.transfer.add(image.linked(id).result.words)) };
            Err(Outcome::Failed)
        }
        Exit::Unreachable | Exit::SwitchPc { .. } | Exit::Up(_) => {
            unreachable!("`{}` reached a block that it cannot", image.program.functions[id].name)
        }
    }
}
