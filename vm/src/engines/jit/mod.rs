//! The JIT. It compiles the woven bytecode with Cranelift, one entry of one function at a time, when that is first
//! needed.
//!
//! Each entry is the woven function specialised for one [way in](EntryKind). So a paused task need not be rewound: its
//! innermost state is resumed first, and each result is handed outward to the next.
//! Frames that would only see `PAUSING__HAS_STATE` are never touched, and a pause costs the same at any depth.
#![expect(unsafe_code, reason = "machine code is called through raw pointers")]

#[forbid(unsafe_code)]
mod backend;
#[forbid(unsafe_code)]
mod code;
mod code_arena;
mod large_frame;
#[forbid(unsafe_code)]
mod translate;

use std::ptr::null_mut;
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

use kl_compiler::bytecode::FunctionId;
use kl_runtime::arena::ArenaRef;
use kl_runtime::fiber::{Layout, State};

pub use self::backend::Backend;
use self::large_frame::StateEntry;
use self::translate::{EntryKind, LazyLinkage, STACK_PER_HEAP_WORD};
use crate::abi::{Context, ExecutionEngine, NativeCall, NativeFn, Outcome, TurnEnd};
use crate::engines::helper_calls::take_task_result;
use crate::image::Image;

/// How much stack a small saved frame counts as. Without this charge, runaway recursion that gets preempted would fill
/// the heap.
const SAVED_FRAME_BYTES: usize = 256;

pub(super) struct Jit {
    /// For each kind of entry, the code of each function, or null. Code is published once and never changed.
    entries: [Box<[AtomicPtr<u8>]>; 3],
    /// For each entry, the lock on which workers wait while one of them compiles it.
    compilations: [Box<[Once]>; 3],
    /// The continuation of each layout, indexed by its number.
    continuations: Box<[Continuation]>,
    backend: Backend,
    compiled: AtomicU64,
    pub(super) image: Image,
}

/// What the JIT needs in order to continue the states that have one layout.
struct Continuation {
    /// A copy of the function's start or resume entry, or null.
    code: AtomicPtr<u8>,
    /// The native that such a state is paused in if it is the innermost, with the function that completes it.
    finish: Option<(NativeFn, ArenaRef<NativeCall>)>,
    function: FunctionId,
    /// How many small frames one such state counts as.
    weight: u32,
}

impl Jit {
    pub(super) fn new(image: Image, backend: Backend) -> Jit {
        let entries = [(); 3].map(|()| image.program.functions.iter().map(|_| AtomicPtr::new(null_mut())).collect());
        let compilations = [(); 3].map(|()| image.program.functions.iter().map(|_| Once::new()).collect());
        let mut continuations = Vec::with_capacity(image.paused_in.len());
        for function in 0..image.program.functions.len() as u32 {
            let linked = image.linked(FunctionId(function));
            let bytes = (linked.layouts[0].capacity + linked.heap_frame_words) * STACK_PER_HEAP_WORD;
            for layout in &linked.layouts {
                let paused_in = image.paused_in[layout.number as usize];
                continuations.push(Continuation {
                    code: AtomicPtr::new(null_mut()),
                    finish: paused_in.and_then(|native| Some((native.finish?, native))),
                    function: FunctionId(function),
                    weight: 1 + (bytes / SAVED_FRAME_BYTES) as u32,
                });
            }
        }
        let continuations = continuations.into();
        Jit { image, entries, compilations, continuations, backend, compiled: AtomicU64::new(0) }
    }

    /// Returns how many entries have been compiled.
    pub(super) fn compiled(&self) -> u64 {
        self.compiled.load(Ordering::Relaxed)
    }

    /// Returns a function's fresh entry, and its resume entry if it can pause, as Cranelift's IR or as machine code.
    pub(super) fn dump(&self, function: FunctionId, assembly: bool) -> String {
        let can_pause = self.image.linked(function).layouts.len() > 1;
        let entries = [EntryKind::Fresh].into_iter().chain(can_pause.then_some(EntryKind::Resume));
        let name = &self.image.program.functions[function].name;
        let show = |entry: EntryKind| {
            let text = self.backend.show(&self.image, self.linkage(), function, entry, assembly);
            format!("; {name}, {} entry\n{text}", if entry == EntryKind::Fresh { "fresh" } else { "resume" })
        };
        entries.map(show).collect::<Vec<_>>().join("\n")
    }

    /// Compiles a function's fresh entry without a run, and returns its address.
    #[cfg(test)]
    pub(super) fn compile_for_test(&self, function: FunctionId) -> usize {
        self.backend.compile(&self.image, self.linkage(), function, EntryKind::Fresh).addr()
    }

    /// Compiled code keeps these addresses, so the JIT must not move once it has run anything.
    fn linkage(&self) -> LazyLinkage {
        extern "C" fn compile_fresh(jit: &Jit, function: u64, context: &Context<'_>) -> *mut u8 {
            jit.compile(context, FunctionId(function as u32), EntryKind::Fresh)
        }
        LazyLinkage {
            fresh_entries: self.entries[EntryKind::Fresh as usize].as_ptr().addr(),
            compile: compile_fresh as *const (),
            compiler: std::ptr::from_ref(self).addr(),
        }
    }

    #[cold]
    fn compile(&self, context: &Context<'_>, function: FunctionId, entry: EntryKind) -> *mut u8 {
        let published = &self.entries[entry as usize][function.index()];
        self.compilations[entry as usize][function.index()].call_once(|| {
            published.store(self.backend.compile(&self.image, self.linkage(), function, entry), Ordering::Release);
            self.compiled.fetch_add(1, Ordering::Relaxed);
            context.worker.discount_delay();
        });
        published.load(Ordering::Acquire)
    }

    #[inline(always)]
    fn continuation(&self, state: &State) -> &Continuation {
        &self.continuations[state.layout().number as usize]
    }

    /// Returns the code that continues a state, and compiles it if need be.
    #[inline(always)]
    fn entry(&self, context: &Context<'_>, state: &State, continuation: &Continuation) -> *mut u8 {
        let code = continuation.code.load(Ordering::Acquire);
        if code.is_null() { self.first_entry(context, &state.layout(), continuation) } else { code }
    }

    #[cold]
    fn first_entry(&self, context: &Context<'_>, layout: &Layout, continuation: &Continuation) -> *mut u8 {
        let entry = if layout.pc == 0 { EntryKind::Start } else { EntryKind::Resume };
        let code = self.compile(context, FunctionId(layout.function), entry);
        continuation.code.store(code, Ordering::Release);
        code
    }

    /// Runs a state's frame. A frame that pauses again refills the same state, and any other leaves it empty.
    #[inline(always)]
    fn enter(&self, context: &mut Context<'_>, state: &State, continuation: &Continuation, call: Outcome) -> Outcome {
        let code = self.entry(context, state, continuation);
        // SAFETY: the code is the start or resume entry of this state's function, as its `pc` requires, and both are
        // compiled with the signature `StateEntry`. The backend keeps the code mapped for as long as `self` lives.
        unsafe { std::mem::transmute::<*mut u8, StateEntry>(code)(context, state.words(), call) }
    }
}

impl ExecutionEngine for Jit {
    #[inline(always)]
    fn run_task(&self, context: &mut Context<'_>, mut state: State) -> TurnEnd {
        let mut continuation = self.continuation(&state);
        let mut outcome = Outcome::Returned;
        if context.worker.current().must_finish_wait()
            && let Some((finish, native)) = continuation.finish
        {
            // SAFETY: a finish reads no arguments, and the transfer buffer has room for the result of any call.
            outcome = unsafe { finish(context, &native, null_mut(), context.transfer) };
        }
        while outcome != Outcome::Paused {
            context.stack_limit =
                context.stack_floor + *context.worker.current().saved_frames() as usize * SAVED_FRAME_BYTES;
            outcome = self.enter(context, &state, continuation, outcome);
            if outcome != Outcome::Paused {
                let Some(caller) = state.discard() else {
                    let shape = self.image.linked(continuation.function).result;
                    // SAFETY: the frame that has just ended had no caller, so it was the task's first.
                    return TurnEnd::Ended(unsafe { take_task_result(context, shape, outcome) });
                };
                state = caller;
                *context.worker.current().saved_frames() -= continuation.weight;
                continuation = self.continuation(&state);
            }
        }
        while let Some(mut callee) = context.captured.pop() {
            // A new state has no caller, so forgetting the old value only spares the code that would drop it.
            std::mem::forget(callee.caller_mut().replace(state));
            state = callee;
            *context.worker.current().saved_frames() += self.continuation(&state).weight;
        }
        TurnEnd::Paused(state)
    }

    fn run_generator(&self, context: &mut Context<'_>, paused: &mut Option<State>) -> Outcome {
        let state = paused.as_ref().expect("there is a frame to go on with");
        let outcome = self.enter(context, state, self.continuation(state), Outcome::Returned);
        if outcome != Outcome::Paused
            && let Some(empty) = paused.take()
        {
            empty.discard();
        }
        outcome
    }

    /// A simulation must know when a generator runs, so compiled code may not resume one directly there.
    fn resume_entry(&self, context: &Context<'_>, state: &State) -> Option<*const u8> {
        (!self.image.program.is_simulated).then(|| self.entry(context, state, self.continuation(state)).cast_const())
    }
}
