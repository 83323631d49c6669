//! The context: the state of one worker that both engines and all natives share.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use kl_compiler::bytecode::{BlockId, FunctionId, SiteId};
use kl_runtime::failure::{Failure, Fallible, Site};
use kl_runtime::fiber::{LayoutRef, State};
use kl_runtime::scheduler::{Interrupt, Worker};
use kl_runtime::task::CellGuard;
use kl_runtime::value::{Value, ValueRef, Word, format};

use super::host::HostFunction;

/// How many ticks a task may pass before it is preempted. Fewer would switch tasks more fairly, and more often.
pub(crate) const TICKS_PER_TURN: i64 = 20_000;
/// The address of a helper, and the most arguments that any takes.
pub(crate) const TRAMPOLINE_WORDS: usize = 5;
/// The stack is divided by this for its reserve, which stays free below the deepest call for natives and for compiling.
const RESERVE_SHARE: usize = 9;
/// The smallest reserve. The stack above the context's own frame counts against the reserve too.
const LEAST_RESERVE_BYTES: usize = 5 << 18;
/// A scratch buffer that has grown past this size is freed after use.
const MOST_SCRATCH_BYTES: usize = 1 << 16;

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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub(crate) enum Trap {
    /// The failure in flight came from a callee.
    InFlight,
    Overflow,
    Shift,
    DivideByZero,
    /// An index is out of range. The operands are the index and the length.
    Index,
    StackOverflow,
    /// The task unwinds with a cancel, because the run is over or a session has stopped it.
    Stop,
}

/// How a task's turn ended.
pub(crate) enum TurnEnd {
    /// The task has paused, and this is its innermost state.
    Paused(State),
    /// The task's first frame has returned or failed.
    Ended(Fallible<Value>),
}

/// The interpreter or the JIT, either of which can continue a paused or unstarted frame.
pub(crate) trait ExecutionEngine: Sync {
    /// Continues a task from its innermost state.
    fn run_task(&self, context: &mut Context<'_>, state: State) -> TurnEnd;

    /// Continues a generator, and leaves its state in place if it yields. Its reply and the value that it yields both
    /// pass through the transfer buffer.
    fn run_generator(&self, context: &mut Context<'_>, state: &mut Option<State>) -> Outcome;

    /// Returns the compiled code that resumes this state in place, if the engine has any.
    fn resume_entry(&self, _: &State) -> Option<*const u8> {
        None
    }

    /// Returns the first layout of a function that [`Environment::starts`] lacks, as it does all those of a session.
    fn start_layout(&self, function: u32) -> LayoutRef {
        unreachable!("the program has no function {function}")
    }

    /// Returns the flag by which a session stops this worker's task. It takes the place of the run's own flag.
    fn stop_request(&self) -> Option<&AtomicBool> {
        None
    }
}

/// What natives need of the program.
pub(crate) struct Environment {
    /// For each function, the layout of a state that has yet to start it.
    pub(crate) starts: Box<[LayoutRef]>,
    /// The size of the transfer buffer: the most words that the arguments and the result of any call take together.
    pub(crate) transfer_words: usize,
    pub(crate) is_durable: bool,
}

/// The state of running code on one worker. The alignment lets compiled code count ticks in the low bits of its
/// address.
#[repr(C, align(65536))]
pub(crate) struct Context<'w> {
    /// A call below this stack address overflows.
    pub(crate) stack_limit: usize,
    /// The ticks that are left of the turn. This is where an object has its class, and is never the address of one.
    pub(crate) ticks: i64,
    /// The worker's interrupt, which a tick tests besides counting.
    pub(crate) interrupt: *const Interrupt,
    /// One more than the site that has just failed, or zero once that site is in the trace.
    pub(crate) failed_site: u32,
    pub(crate) trap: Trap,
    pub(crate) trap_operands: [i64; 2],
    /// A helper that compiled code calls through the trampoline, and its arguments. The result replaces the first word.
    pub(crate) trampoline: [Word; TRAMPOLINE_WORDS],
    /// The function that compiled code is about to have interpreted.
    pub(crate) cold_callee: FunctionId,
    /// The block at which a compiled loop has just been left.
    pub(crate) after_loop: Word,
    /// The transfer buffer, through which values pass between frames that are not on the native stack together. It has
    /// room for a call's arguments, or for its result followed by its `inout` arguments.
    pub(crate) transfer: *mut Word,
    /// The states that compiled frames have captured as they return paused, innermost first.
    pub(crate) captured: Vec<State>,
    /// Not zero if the pause that is under way is a preemption.
    pub(crate) is_preempted: Word,
    /// How many generators are running, one inside another, apart from those that compiled code resumes itself.
    pub(crate) generators_running: u32,
    /// The flag that [`Context::must_stop`] reads, where compiled code can find it.
    pub(crate) stop_flag: *const AtomicBool,
    /// The address of the thread's list of activations, which only sampled code uses.
    pub(crate) activations: usize,
    pub(crate) worker: &'w mut Worker,
    pub(crate) engine: &'w dyn ExecutionEngine,
    pub(crate) environment: &'w Environment,
    pub(crate) host_functions: &'w [HostFunction],
    /// The lock of the cell whose `update` is running, if there is one.
    pub(crate) cell_guard: Option<CellGuard>,
    stop_request: Option<&'w AtomicBool>,
    /// The buffer of [`Context::with_formatted`].
    scratch: Vec<u8>,
    /// The value of `stack_limit` for a task that has saved no frames.
    pub(crate) stack_floor: usize,
    /// Seven eighths of the stack that calls may take.
    most_of_stack: usize,
    pub(super) failure: Option<Failure>,
    /// The owner of the transfer buffer.
    _transfer: Vec<Word>,
}

impl<'w> Context<'w> {
    /// Whether a checkpoint or a simulation may pause the task here. A running generator is not on the task's fiber, and the
    /// `update` of a cell is atomic.
    #[inline]
    pub(crate) fn may_pause(&self) -> bool {
        self.generators_running == 0 && self.cell_guard.is_none() && !self.worker.is_initialiser()
    }

    /// Measures the stack from the caller's frame, which must therefore be near the top of a worker's stack.
    pub(crate) fn new(
        worker: &'w mut Worker,
        engine: &'w dyn ExecutionEngine,
        environment: &'w Environment,
        host_functions: &'w [HostFunction],
    ) -> Self {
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
            trampoline: [0; TRAMPOLINE_WORDS],
            most_of_stack: (worker.stack_bytes() - reserve) / 8 * 7,
            cold_callee: FunctionId(0),
            after_loop: 0,
            transfer: transfer.as_mut_ptr(),
            captured: Vec::new(),
            is_preempted: 0,
            generators_running: 0,
            stop_flag: engine.stop_request().unwrap_or(worker.over_flag()),
            activations: 0,
            worker,
            engine,
            environment,
            host_functions,
            cell_guard: None,
            stop_request: engine.stop_request(),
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

    #[inline]
    pub(crate) fn must_stop(&self) -> bool {
        self.stop_request.unwrap_or(self.worker.over_flag()).load(Relaxed)
    }

    /// Returns whether calls have taken more than a small share of the stack.
    pub(crate) fn is_deep(&self) -> bool {
        stack_address() < self.stack_limit.saturating_add(self.most_of_stack)
    }

    /// Formats the parts one after another as `print` shows them, and passes that text, which is UTF-8, to `then`.
    #[inline(always)]
    pub(crate) fn with_formatted<'a, R>(
        &mut self,
        parts: impl IntoIterator<Item = ValueRef<'a>>,
        then: impl FnOnce(&mut Worker, &mut Vec<u8>) -> R,
    ) -> Fallible<R> {
        let text = &mut self.scratch;
        text.clear();
        let formatted = parts.into_iter().try_for_each(|part| format::append(part, text));
        let result = formatted.map(|()| then(self.worker, text));
        if text.capacity() > MOST_SCRATCH_BYTES {
            *text = Vec::new();
        }
        result
    }

    /// Puts a failure in flight.
    #[cold]
    pub(crate) fn fail(&mut self, failure: Failure) -> Outcome {
        self.failure = Some(failure);
        self.failed_site = 0;
        Outcome::Failed
    }

    /// Notes that an interpreted instruction has failed, and returns its handler.
    pub(crate) fn raise(&mut self, trap: Trap, site: SiteId, handler: Option<BlockId>) -> BlockId {
        self.failed_site = site.0 + 1;
        self.trap = trap;
        handler.expect("an instruction without a handler does not fail")
    }

    /// Turns the last failed instruction's trap into the failure in flight, and adds its site to the trace.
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
            Trap::Stop => {
                // A request is met once, so that the task's `defer`s can run.
                if let Some(request) = self.stop_request {
                    request.store(false, Relaxed);
                }
                Failure::cancel()
            }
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

/// Returns an address in the caller's frame.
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
