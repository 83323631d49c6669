//! The JIT. It compiles the woven bytecode with Cranelift, one entry of one function at a time, when that is first
//! needed.
//!
//! Each entry is the woven function specialised for what is known on the way in; see [`translate::EntryKind`]. So a paused
//! task need not be rewound: its innermost state is resumed first, and each result is handed outward to the next.
//! Frames that would only see `PAUSING__HAS_STATE` are never touched, and a pause costs the same at any depth.

mod backend;
mod code;
mod code_arena;
mod large_frame;
mod pages;
mod translate;

use std::ptr::null_mut;
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

use kl_compiler::bytecode::FunctionId;
use kl_runtime::arena::ArenaRef;
use kl_runtime::fiber::{Layout, State};

pub(crate) use self::backend::Backend;
use self::large_frame::StateEntry;
use self::translate::{EntryKind, LazyLinkage, STACK_PER_HEAP_WORD};
use crate::abi::context::{Context, ExecutionEngine, NativeCall, NativeFn, Outcome};
use crate::image::Image;

/// How much stack a small saved frame counts as. Without this, runaway recursion that gets preempted would fill the heap.
const SAVED_FRAME_BYTES: usize = 256;

pub(super) struct Jit {
    /// For each kind of entry, the code of each function, or null. Code is published once and never changed.
    entries: [Box<[AtomicPtr<u8>]>; 3],
    /// For each of those, what the workers that need it wait on while one of them compiles it.
    compilations: [Box<[Once]>; 3],
    /// For each layout, by its number.
    continuations: Box<[Continuation]>,
    backend: Backend,
    compiled: AtomicU64,
    pub(super) image: Image,
}

/// How to go on from the states with one layout.
struct Continuation {
    /// A copy of the function's start or resume entry, or null.
    code: AtomicPtr<u8>,
    finish: Option<(NativeFn, ArenaRef<NativeCall>)>,
    /// How many small frames one of them counts as.
    weight: u32,
}

impl Jit {
    pub(super) fn new(image: Image, backend: Backend) -> Jit {
        let entries = [(); 3].map(|()| image.program.functions.iter().map(|_| AtomicPtr::new(null_mut())).collect());
        let compilations = [(); 3].map(|()| image.program.functions.iter().map(|_| Once::new()).collect());
        let continuation = |(paused_in, weight): (&Option<ArenaRef<NativeCall>>, u32)| Continuation {
            code: AtomicPtr::new(null_mut()),
            finish: paused_in.and_then(|native| Some((native.finish?, native))),
            weight,
        };
        let weights = (0..image.program.functions.len() as u32).flat_map(|function| {
            let linked = image.linked(FunctionId(function));
            let bytes = (linked.layouts[0].capacity + linked.heap_frame_words) * STACK_PER_HEAP_WORD;
            std::iter::repeat_n(1 + (bytes / SAVED_FRAME_BYTES) as u32, linked.layouts.len())
        });
        let continuations = image.paused_in.iter().zip(weights).map(continuation).collect();
        Jit { image, entries, compilations, continuations, backend, compiled: AtomicU64::new(0) }
    }

    /// How many entries have been compiled.
    pub(super) fn compiled(&self) -> u64 {
        self.compiled.load(Ordering::Relaxed)
    }

    /// A function's fresh entry, and its resume entry if it can pause, as Cranelift's IR or as machine code.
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

    /// The code that goes on from a state.
    #[inline(always)]
    fn entry(&self, context: &Context<'_>, state: &State, continuation: &Continuation) -> *mut u8 {
        let code = continuation.code.load(Ordering::Acquire);
        if code.is_null() { self.first_entry(context, &state.layout(), continuation) } else { code }
    }

    #[cold]
    fn first_entry(&self, context: &Context<'_>, layout: &Layout, continuation: &Continuation) -> *mut u8 {
        let code = self.compile(
            context,
            FunctionId(layout.function),
            if layout.pc == 0 { EntryKind::Start } else { EntryKind::Resume },
        );
        continuation.code.store(code, Ordering::Release);
        code
    }

    /// Runs a state's frame. If it pauses again it refills the same state, and otherwise leaves it empty.
    #[inline(always)]
    fn enter(&self, context: &mut Context<'_>, state: &State, continuation: &Continuation, call: Outcome) -> Outcome {
        let code = self.entry(context, state, continuation);
        // SAFETY: the code was compiled with this signature, for states of this function.
        unsafe { std::mem::transmute::<*mut u8, StateEntry>(code)(context, state.words(), call) }
    }
}

impl ExecutionEngine for Jit {
    #[inline(always)]
    fn run_task(&self, context: &mut Context<'_>, mut state: State) -> Result<State, Outcome> {
        let (mut continuation, mut outcome) = (self.continuation(&state), Outcome::Returned);
        if context.worker.must_finish_wait()
            && let Some((finish, native)) = continuation.finish
        {
            // SAFETY: a finish reads no arguments, and the buffer has room for its result.
            outcome = unsafe { finish(context, &native, null_mut(), context.transfer) };
        }
        while outcome != Outcome::Paused {
            context.stack_limit = context.stack_floor + *context.worker.saved_frames() as usize * SAVED_FRAME_BYTES;
            outcome = self.enter(context, &state, continuation, outcome);
            if outcome != Outcome::Paused {
                context.outermost = state.layout().function;
                state = state.discard().ok_or(outcome)?;
                *context.worker.saved_frames() -= continuation.weight;
                continuation = self.continuation(&state);
            }
        }
        while let Some(mut callee) = context.captured.pop() {
            std::mem::forget(callee.caller_mut().replace(state));
            state = callee;
            *context.worker.saved_frames() += self.continuation(&state).weight;
        }
        Ok(state)
    }

    fn run_generator(&self, context: &mut Context<'_>, paused: &mut Option<State>) -> Outcome {
        let state = paused.as_ref().expect("there is a frame to go on with");
        let outcome = self.enter(context, state, self.continuation(state), Outcome::Returned);
        if outcome != Outcome::Paused {
            paused.take().map(State::discard);
        }
        outcome
    }

    /// A simulation must know when a generator runs, so it takes no shortcut.
    fn resume_entry(&self, context: &Context<'_>, state: &State) -> Option<*const u8> {
        (!self.image.program.is_simulated).then(|| self.entry(context, state, self.continuation(state)).cast_const())
    }
}
