//! The interpreter. It follows the woven protocol to the letter, rewinding from a task's first frame at every resume,
//! and so is the oracle for the JIT.
#![expect(unsafe_code, reason = "registers hold raw words")]

pub(super) mod calls;
#[forbid(unsafe_code)]
pub(super) mod operators;
#[forbid(unsafe_code)]
mod registers;
#[forbid(unsafe_code)]
mod trace;
pub(super) mod values;

use kl_compiler::bytecode::*;
use kl_runtime::fiber::{Fiber, State, Status};
use kl_runtime::value::{ValueRef, record};

pub(super) use self::registers::{Offsets, Registers};
pub use self::trace::TraceForm;
use self::trace::{Event, FiberKind, Trace};
use crate::abi::{Context, ExecutionEngine, NativeCall, Outcome, Trap, TurnEnd};
use crate::engines::helper_calls::take_task_result;
use crate::engines::increments::Increments;
use crate::engines::turns::Sampled;
use crate::image::{Image, LinkedOperand};
use crate::sampler::Activation;

pub(super) struct Interpreter {
    pub(super) image: Image,
    offsets: Vec<Offsets>,
    trace: Option<TraceForm>,
    /// The interpreters of a session, if this is one of them.
    session: Option<&'static Increments<Interpreter>>,
}

impl Interpreter {
    pub(super) fn new(image: Image, trace: Option<TraceForm>) -> Interpreter {
        let offsets = image.program.functions.iter().map(|function| Offsets::of(function, &image)).collect();
        Interpreter { image, offsets, trace, session: None }
    }

    pub(super) fn of_increment(image: Image, session: &'static Increments<Interpreter>) -> Interpreter {
        Interpreter { session: Some(session), ..Interpreter::new(image, None) }
    }
}

impl ExecutionEngine for Interpreter {
    fn run_task(&self, context: &mut Context<'_>, state: State) -> TurnEnd {
        self.task::<false>(context, state)
    }

    fn run_generator(&self, context: &mut Context<'_>, state: &mut Option<State>) -> Outcome {
        self.generator::<false>(context, state)
    }
}

impl ExecutionEngine for Sampled<'_, Interpreter> {
    fn run_task(&self, context: &mut Context<'_>, state: State) -> TurnEnd {
        self.0.task::<true>(context, state)
    }

    fn run_generator(&self, context: &mut Context<'_>, state: &mut Option<State>) -> Outcome {
        self.0.generator::<true>(context, state)
    }
}

impl Interpreter {
    fn task<const SAMPLED: bool>(&self, context: &mut Context<'_>, state: State) -> TurnEnd {
        let (function, outcome, paused) = self.run_fiber::<SAMPLED>(context, FiberKind::Task, state);
        if let Some(state) = paused {
            return TurnEnd::Paused(state);
        }
        // SAFETY: the fiber has no state left, so its first frame, which is that of `function`, has just ended.
        TurnEnd::Ended(unsafe { take_task_result(context, self.image.linked(function).result, outcome) })
    }

    fn generator<const SAMPLED: bool>(&self, context: &mut Context<'_>, state: &mut Option<State>) -> Outcome {
        let innermost = state.take().expect("there is a frame to go on with");
        let (_, outcome, paused) = self.run_fiber::<SAMPLED>(context, FiberKind::Generator, innermost);
        *state = paused;
        outcome
    }

    /// Rewinds a fiber to its innermost state, and runs it. Returns the function of its first frame, the outcome of
    /// that frame, and the new innermost state if the fiber has paused.
    fn run_fiber<const SAMPLED: bool>(
        &self,
        context: &mut Context<'_>,
        kind: FiberKind,
        state: State,
    ) -> (FunctionId, Outcome, Option<State>) {
        let trace = self.trace.map(|form| Trace::begin(form, kind, &self.image, context, &state));
        let mut fiber = Fiber::rewinding_to(state);
        let layout = fiber.state().expect("the first frame has a state").layout();
        if layout.pc == 0 {
            let start = fiber.restore().expect("the first frame has a state");
            let words = layout.variables.iter().map(|variable| variable.shape.words).sum();
            // SAFETY: a start state holds its function's arguments one after another, and the transfer buffer has room
            // for the arguments of any function.
            unsafe { context.transfer.copy_from_nonoverlapping(start.words(), words) };
            start.discard();
        }
        let mut machine = Machine::<SAMPLED> { interpreter: self, context, fiber, trace };
        let function = FunctionId(layout.function - self.image.program.first_function());
        let outcome = machine.function(function);
        let paused = machine.fiber.into_state();
        if let Some(trace) = machine.trace {
            trace.end(machine.context, outcome, paused.as_ref());
        }
        (function, outcome, paused)
    }
}

/// The interpreter's state while it runs one fiber.
struct Machine<'a, 'w, const SAMPLED: bool> {
    interpreter: &'a Interpreter,
    context: &'a mut Context<'w>,
    fiber: Fiber,
    trace: Option<Box<Trace<'a>>>,
}

struct InterpretedFrame<'a> {
    id: FunctionId,
    function: &'a Function,
    registers: Registers<'a>,
    /// Whether the frame was entered with a `pc` other than 0, and has yet to come back up from that call.
    rewinding: bool,
    /// The outcome of the frame's last pausable call.
    call: Outcome,
}

impl<'a, const SAMPLED: bool> Machine<'a, '_, SAMPLED> {
    /// Runs a function. Its arguments come in through the transfer buffer, and its result and `inout` parameters go out
    /// through that.
    fn function(&mut self, id: FunctionId) -> Outcome {
        let Interpreter { image, offsets, .. } = self.interpreter;
        let function = &image.program.functions[id];
        let registers = Registers::new(&offsets[id.index()]);
        let rewinding = function.woven && self.fiber.pc() != 0;
        let mut frame = InterpretedFrame { id, function, registers, rewinding, call: Outcome::Returned };
        if !rewinding {
            // SAFETY: the caller has just put an argument for each parameter in the transfer buffer.
            unsafe {
                frame.registers.copy_from(function.parameters.iter().map(|each| each.reg), self.context.transfer)
            };
        }
        let charge = frame.registers.stack_charge();
        self.context.stack_limit += charge;
        let outcome = if SAMPLED {
            Activation::at(Some(function.site)).around(|| self.blocks(&mut frame))
        } else {
            self.blocks(&mut frame)
        };
        self.context.stack_limit -= charge;
        outcome
    }

    fn blocks(&mut self, frame: &mut InterpretedFrame<'a>) -> Outcome {
        let links = &self.interpreter.image.linked(frame.id).links;
        let mut next = Function::ENTRY;
        'blocks: loop {
            let block = &frame.function.blocks[next];
            for (instruction, &link) in block.instructions.iter().zip(&links[next.index()]) {
                if SAMPLED {
                    Activation::move_to(Some(instruction.site));
                }
                let done = match &instruction.op {
                    Op::Call(call) => self.call(frame, call, link, instruction.site),
                    op => self.instruction(frame, op, link),
                };
                if let Err(trap) = done {
                    next = self.context.raise(trap, instruction.site, instruction.handler);
                    continue 'blocks;
                }
            }
            match self.exit(frame, &block.exit) {
                Ok(target) => next = target,
                Err(outcome) => return outcome,
            }
        }
    }

    #[inline(never)]
    fn instruction(&mut self, frame: &mut InterpretedFrame<'a>, op: &Op, link: LinkedOperand) -> Result<(), Trap> {
        let image = &self.interpreter.image;
        match op {
            Op::CheckStack | Op::CheckStop | Op::CheckCall => return calls::check(self.context, op, frame.call),
            Op::Down => self.fiber.down(),
            Op::Capture { pc, saved } => {
                // SAFETY: the layout for this `pc` lists the saved registers one after another, and they are copied in
                // before anything reads the state.
                let state = unsafe {
                    let state = State::allocate(image.linked(frame.id).layouts[*pc as usize]);
                    frame.registers.copy_to(saved.iter().copied(), state.words());
                    state
                };
                self.trace(frame, Event::Capture(&state));
                self.fiber.capture(state);
            }
            Op::Restore { saved, .. } => {
                let state = self.fiber.restore().expect("`up` found a state");
                self.trace(frame, Event::Restore(&state));
                // SAFETY: the state was captured from these registers at this `pc`, so it holds a value for each.
                unsafe { frame.registers.copy_from(saved.iter().copied(), state.words()) };
                state.discard();
            }
            _ => return values::execute(self.context, image, frame.function, &mut frame.registers, op, link),
        }
        Ok(())
    }

    /// Returns the next block, or the outcome of the function.
    #[inline(never)]
    fn exit(&mut self, frame: &mut InterpretedFrame<'a>, exit: &Exit) -> Result<BlockId, Outcome> {
        if self.trace.is_some() && frame.function.woven {
            self.trace_exit(frame, exit);
        }
        match exit {
            Exit::SwitchPc { targets, otherwise } => Ok(*targets.get(self.fiber.pc() as usize).unwrap_or(otherwise)),
            Exit::Up(up) => Ok(self.up(frame, up)),
            _ => calls::exit(self.context, &self.interpreter.image, frame.id, &frame.registers, exit),
        }
    }

    fn up(&mut self, frame: &mut InterpretedFrame<'a>, up: &Up) -> BlockId {
        let status = self.fiber.up();
        frame.rewinding = false;
        let target = match status {
            Status::NotPausingNoState => up.not_pausing_no_state,
            Status::NotPausingHasState => up.not_pausing_has_state,
            Status::PausingNoState => up.pausing_no_state,
            Status::PausingHasState => up.pausing_has_state,
        };
        self.trace(frame, Event::Up { pc: up.pc, status, outcome: frame.call });
        match (status, frame.call) {
            (Status::NotPausingNoState, Outcome::Failed) => self.context.raise(Trap::InFlight, up.site, up.handler),
            _ => target,
        }
    }

    fn call(
        &mut self,
        frame: &mut InterpretedFrame<'a>,
        call: &Call,
        link: LinkedOperand,
        site: SiteId,
    ) -> Result<(), Trap> {
        // A pausable call directly follows its `down`, and has the callee that the trace names.
        if call.pausable {
            self.trace(frame, Event::Down { call, site });
        }
        let transfer = self.context.transfer;
        if !frame.rewinding {
            // SAFETY: the transfer buffer has room for the arguments of any call.
            unsafe { frame.registers.copy_to(call.arguments.iter().map(|each| each.reg), transfer) };
        }
        let outcome = match (call.callee, link) {
            (_, LinkedOperand::Native(native)) => self.native(frame, call, &native),
            (Callee::Function(function), _) => self.function(function),
            (Callee::Value, _) => {
                // A frame that rewinds has no function value, but the callee's own state names the function.
                let saved = self.fiber.state().filter(|_| frame.rewinding).map(|state| state.layout().function);
                // SAFETY: the first argument in the transfer buffer is the function value, a record or a bare tag.
                let number = saved.unwrap_or_else(|| unsafe { record::tag(*transfer) } as u32);
                match self.interpreter.image.program.own_function(number) {
                    Some(function) => self.function(function),
                    None => self.function_of_other_increment(number),
                }
            }
            // The callee is a `yield`. The yielded value and the reply both stand in the transfer buffer already.
            _ if frame.rewinding => Outcome::Returned,
            _ => {
                self.pause(frame, call);
                Outcome::Paused
            }
        };
        frame.call = outcome;
        calls::finish(self.context, &self.interpreter.image, frame.function, &mut frame.registers, call, outcome)
    }

    #[cold]
    fn function_of_other_increment(&mut self, number: u32) -> Outcome {
        let (owner, function) = self.interpreter.session.expect("only a session has other increments").owner(number);
        let caller = std::mem::replace(&mut self.interpreter, owner);
        let outcome = self.function(function);
        self.interpreter = caller;
        outcome
    }

    fn native(&mut self, frame: &InterpretedFrame<'a>, call: &Call, native: &NativeCall) -> Outcome {
        let function = native.finish.filter(|_| frame.rewinding).unwrap_or(native.start);
        let outcome = calls::native(self.context, &frame.registers, call, native, function);
        if outcome == Outcome::Paused {
            self.pause(frame, call);
        }
        outcome
    }

    #[inline(never)]
    fn pause(&mut self, frame: &InterpretedFrame<'a>, call: &Call) {
        self.trace(frame, Event::Pause { call });
        self.fiber.pause();
    }

    #[inline]
    fn trace(&mut self, frame: &InterpretedFrame<'a>, event: Event<'_>) {
        if let Some(trace) = &mut self.trace {
            trace.show(self.context, frame.function, event);
        }
    }

    /// Traces the prelude's switch, or a return of a woven function. Any other exit has no line, or is an `up`.
    #[cold]
    fn trace_exit(&mut self, frame: &InterpretedFrame<'a>, exit: &Exit) {
        let image = &self.interpreter.image;
        let registers = &frame.function.registers;
        // SAFETY: this reads only the parameters at a function's start and the result at its return. Each of those
        // registers then holds a value of its type.
        let value = |reg: Reg| unsafe { ValueRef::new(image.shape(registers[reg].ty), frame.registers[reg].as_ptr()) };
        match exit {
            Exit::SwitchPc { .. } if frame.rewinding => self.trace(frame, Event::Rewind { pc: self.fiber.pc() }),
            Exit::SwitchPc { .. } => {
                let named = |each: &Argument| Some((registers[each.reg].name.as_deref()?, value(each.reg)));
                let arguments = Vec::from_iter(frame.function.parameters.iter().filter_map(named));
                self.trace(frame, Event::Start { arguments: &arguments });
            }
            Exit::Return { value: result, .. } => self.trace(frame, Event::Return(value(*result))),
            Exit::Unwind { .. } => self.trace(frame, Event::Unwind),
            _ => {}
        }
    }
}
