//! What running code has at hand on one worker. Both engines and all natives share it, and its conventions.

use std::sync::atomic::AtomicBool;

use kl_runtime::failure::{Failure, Fallible, Site};
use kl_runtime::fiber::{LayoutRef, State};
use kl_runtime::scheduler::{Interrupt, Worker};
use kl_runtime::value::{ShapeRef, Word};

/// How many ticks a task may pass before it is preempted. Fewer would switch tasks more fairly, and more often.
pub(crate) const TICKS_PER_TURN: i64 = 20_000;
/// Below the deepest call, this part of the stack is left for natives and for compiling.
const RESERVE_SHARE: usize = 9;
/// The reserve is never smaller. The stack above the context's own frame is taken out of it too.
const LEAST_RESERVE_BYTES: usize = 5 << 18;

/// How a call ended. Compiled code tests it in one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u64)]
pub(crate) enum Outcome {
    Returned = 0,
    /// An error or a cancel is in flight.
    Failed = 1,
    Paused = 2,
}

/// An error that an instruction raises. It is made into a [`Failure`] only once it is caught or leaves its frame,
/// which keeps calls out of compiled arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Trap {
    /// The failure in flight came from a callee.
    InFlight,
    Overflow,
    Shift,
    DivideByZero,
    /// With the index and the length as operands.
    Index,
    StackOverflow,
    /// The run is over, so the task unwinds with a cancel.
    Stop,
}

/// A call of a native in the program, with the types that it has there.
pub(crate) struct NativeCall {
    pub(crate) start: NativeFn,
    /// For a pausable native: what to call when its task is resumed.
    pub(crate) finish: Option<NativeFn>,
    pub(crate) parameters: Box<[ShapeRef]>,
    pub(crate) result: ShapeRef,
    pub(crate) site: Site,
}

/// Takes the words of the arguments, one after another, and room for the result. An `inout` argument is changed
/// where it stands.
pub(crate) type NativeFn = unsafe extern "C" fn(&mut Context<'_>, &NativeCall, *mut Word, *mut Word) -> Outcome;

/// An engine's way to go on with a paused or unstarted frame and its callers.
pub(crate) trait ExecutionEngine: Sync {
    /// Gives its new innermost state if it pauses, or else how it ended. Its result is in the transfer buffer.
    fn run_task(&self, context: &mut Context<'_>, state: State) -> Result<State, Outcome>;

    /// A generator keeps its state, and finds its reply in the transfer buffer and leaves there what it yields.
    fn run_generator(&self, context: &mut Context<'_>, state: &mut Option<State>) -> Outcome;

    /// The compiled code that resumes this state in place, if the engine has such a thing.
    fn resume_entry(&self, _: &Context<'_>, _: &State) -> Option<*const u8> {
        None
    }
}

/// What natives need of the program.
pub(crate) struct Environment {
    /// For each function, the layout of a state that has yet to start it.
    pub(crate) starts: Box<[LayoutRef]>,
    pub(crate) transfer_words: usize,
}

/// It is aligned so that compiled code can count ticks in the low bits of its address.
#[repr(C, align(65536))]
pub(crate) struct Context<'w> {
    /// A call below this stack address overflows.
    pub(crate) stack_limit: usize,
    pub(crate) ticks: i64,
    /// The worker's. Each tick tests it, besides counting.
    pub(crate) interrupt: *const Interrupt,
    /// One more than the site that has just failed, or zero once it is in the trace.
    pub(crate) failed_site: u32,
    pub(crate) trap: Trap,
    pub(crate) trap_operands: [i64; 2],
    /// What the runtime gave to a slow path of compiled code.
    pub(crate) trampoline_result: Word,
    /// Where values pass between frames that are not on the native stack together. It holds any result, with its
    /// `inout` arguments after it.
    pub(crate) transfer: *mut Word,
    /// The states that compiled frames have captured as they return paused, innermost first.
    pub(crate) captured: Vec<State>,
    /// The pause that is under way is a preemption.
    pub(crate) is_preempted: Word,
    /// The function of the first frame of the task that has just returned.
    pub(crate) outermost: u32,
    /// How many generators are running, one inside another, apart from those that compiled code resumes itself.
    pub(crate) generators_running: u32,
    /// The worker's [`Worker::over_flag`], where compiled code can find it.
    pub(crate) is_over: *const AtomicBool,
    pub(crate) worker: &'w mut Worker,
    pub(crate) engine: &'w dyn ExecutionEngine,
    pub(crate) environment: &'w Environment,
    /// For building text.
    pub(crate) scratch: Vec<u8>,
    /// The value of `stack_limit` for a task that has saved no frames.
    pub(crate) stack_floor: usize,
    failure: Option<Failure>,
    _transfer: Vec<Word>,
}

impl<'w> Context<'w> {
    /// Must be called near the top of a worker's stack.
    pub(crate) fn new(worker: &'w mut Worker, engine: &'w dyn ExecutionEngine, environment: &'w Environment) -> Self {
        let reserve = (worker.stack_bytes() / RESERVE_SHARE).max(LEAST_RESERVE_BYTES);
        let stack_floor = stack_address() - (worker.stack_bytes() - reserve);
        let mut transfer = vec![0; environment.transfer_words];
        Context {
            stack_limit: stack_floor,
            ticks: 0,
            interrupt: worker.interrupt(),
            failed_site: 0,
            trap: Trap::InFlight,
            trap_operands: [0; 2],
            trampoline_result: 0,
            transfer: transfer.as_mut_ptr(),
            captured: Vec::new(),
            is_preempted: 0,
            outermost: 0,
            generators_running: 0,
            is_over: worker.over_flag(),
            worker,
            engine,
            environment,
            scratch: Vec::new(),
            stack_floor,
            failure: None,
            _transfer: transfer,
        }
    }

    #[inline]
    pub(crate) fn check_stack(&self) -> Fallible<()> {
        if stack_address() < self.stack_limit { Err(stack_overflow()) } else { Ok(()) }
    }

    /// Puts a failure in flight.
    #[cold]
    pub(crate) fn fail(&mut self, failure: Failure) -> Outcome {
        (self.failure, self.failed_site) = (Some(failure), 0);
        Outcome::Failed
    }

    /// Completes the failure in flight with what the instruction that failed last has left here.
    pub(crate) extern "C" fn note_failed_site(&mut self) {
        let Some(site) = std::mem::take(&mut self.failed_site).checked_sub(1) else { return };
        let [index, length] = self.trap_operands;
        let raised = match self.trap {
            Trap::InFlight => self.failure.take().expect("a failed call leaves a failure"),
            Trap::Overflow => overflow(),
            Trap::Shift => Failure::new("overflow", "a shift count must be from 0 to 63"),
            Trap::DivideByZero => Failure::new("divide_by_zero", "division by zero"),
            Trap::Index => out_of_range(index, length as usize),
            Trap::StackOverflow => stack_overflow(),
            Trap::Stop => Failure::cancel(),
        };
        self.failure.insert(raised).pass_through(Site(site));
    }

    /// Takes the failure in flight.
    #[cold]
    pub(crate) fn catch(&mut self) -> Failure {
        self.note_failed_site();
        self.failure.take().expect("only a handler catches")
    }
}

#[inline(always)]
pub(crate) fn stack_address() -> usize {
    let marker = std::mem::MaybeUninit::<u8>::uninit();
    marker.as_ptr().addr()
}

pub(crate) fn overflow() -> Failure {
    Failure::new("overflow", "the result does not fit in an `int`")
}

pub(crate) fn out_of_range(index: i64, length: usize) -> Failure {
    Failure::new("index", format!("index {index} is out of range for a length of {length}"))
}

fn stack_overflow() -> Failure {
    Failure::new("stack_overflow", "calls are nested past the limit of the stack")
}
