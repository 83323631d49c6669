//! The JIT. It interprets the woven bytecode until an entry or a loop is [hot](heat), and then compiles that:
//!
//! ```text
//! woven bytecode ─build→ SSA ─optimise→ ─emit→ Cranelift's IR ─backend→ machine code
//! ```
//!
//! Each entry is the woven function specialised for one [way in](Entry). So a paused task need not be rewound: its
//! innermost state is resumed first, and each result is handed outward to the next.
//! Frames that would only see `PAUSING__HAS_STATE` are never touched, and a pause costs the same at any depth.
#![expect(unsafe_code, reason = "machine code is called through raw pointers")]

#[forbid(unsafe_code)]
mod backend;
#[forbid(unsafe_code)]
mod build;
#[forbid(unsafe_code)]
mod code;
mod code_arena;
mod cold;
#[forbid(unsafe_code)]
mod conventions;
#[forbid(unsafe_code)]
mod emit;
#[forbid(unsafe_code)]
mod facts;
#[forbid(unsafe_code)]
mod flow_graph;
#[forbid(unsafe_code)]
mod heat;
mod large_frame;
#[forbid(unsafe_code)]
mod optimise;
#[forbid(unsafe_code)]
mod ssa;
mod tasks;
#[forbid(unsafe_code)]
mod unit;

use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use kl_compiler::bytecode::{Callee, FunctionId};
use kl_runtime::arena::ArenaRef;
use kl_runtime::fiber::{LayoutRef, State};
use kl_runtime::value::Word;

pub use self::backend::Backend;
use self::cold::ColdFrame;
use self::conventions::Entry;
use self::emit::{Bridge, Direction, LazyLinkage, STACK_PER_HEAP_WORD};
use self::flow_graph::{pause_site, resumed_sites};
pub use self::heat::COMPILE_AFTER;
use self::heat::Tiers;
use self::large_frame::StateEntry;
use self::unit::Unit;
use crate::abi::{Context, NativeCall, NativeFn, Outcome};
use crate::engines::increments::Increments;
use crate::engines::interpreter::Offsets;
use crate::image::Image;
use crate::sampler::{Activation, CodeMap};

/// The forms in which an entry can be shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Listing {
    Ssa,
    Clif,
    Assembly,
}

/// How much stack a small saved frame counts as. Without this charge, runaway recursion that gets preempted would fill
/// the heap.
const SAVED_FRAME_BYTES: usize = 256;

/// The fresh entry of each function, or null, where compiled code looks for it. The JITs of a session share one table.
pub(super) type FreshEntries = Arc<[AtomicPtr<u8>]>;

pub(super) struct Jit {
    fresh_entries: FreshEntries,
    /// The JITs of a session, if this is one of them.
    session: Option<&'static Increments<Jit>>,
    tiers: Box<[OnceLock<Box<Tiers>>]>,
    /// How many times over code is interpreted before it is compiled.
    compile_after: u32,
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
    pub(super) fn new(image: Image, backend: Backend, compile_after: u32) -> Jit {
        let fresh_entries = Jit::empty_entries(image.program.functions.len());
        let tiers = image.program.functions.iter().map(|_| OnceLock::new()).collect();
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
        let compiled = AtomicU64::new(0);
        Jit { image, fresh_entries, session: None, tiers, compile_after, continuations, backend, compiled }
    }

    /// The backend is not probed, since the session has tried one at its start.
    pub(super) fn of_increment(
        image: Image,
        session: &'static Increments<Jit>,
        fresh_entries: FreshEntries,
        compile_after: u32,
    ) -> Jit {
        assert!(image.program.first_function() as usize + image.program.functions.len() <= fresh_entries.len());
        let backend = Backend::unprobed().expect("the session has found that Cranelift knows this machine");
        Jit { fresh_entries, session: Some(session), ..Jit::new(image, backend, compile_after) }
    }

    /// A large table takes memory only where it is used.
    pub(super) fn empty_entries(count: usize) -> FreshEntries {
        // SAFETY: an `AtomicPtr` of zeros is a null pointer.
        unsafe { Arc::new_zeroed_slice(count).assume_init() }
    }

    /// Returns the function that a value or compiled code names by this number, with the JIT that it belongs to.
    #[inline]
    fn owner(&self, number: u32) -> (&Jit, FunctionId) {
        match self.image.program.own_function(number) {
            Some(function) => (self, function),
            None => self.session.expect("only a session has other increments").owner(number),
        }
    }

    /// Has all code made for a sampled run, which must then be the only kind that runs it.
    pub(super) fn sample_with(&self, code_map: Arc<CodeMap>) {
        self.backend.sample_with(code_map);
    }

    /// Returns how many entries have been compiled.
    pub(super) fn compiled_entries(&self) -> u64 {
        self.compiled.load(Ordering::Relaxed)
    }

    pub(super) fn weight(&self, layout: LayoutRef) -> u32 {
        self.continuations[layout.number as usize].weight
    }

    /// Returns a function's fresh entry as text, and its resume entry if it has one.
    pub(super) fn dump(&self, id: FunctionId, listing: Listing) -> String {
        let function = &self.image.program.functions[id];
        let resume = resumed_sites(function).next().map(|_| (Entry::Resume, "resume"));
        let show = |(entry, name)| {
            format!(
                "; {}, {name} entry\n{}",
                function.name,
                self.backend.show(self.unit(id, entry), self.linkage(), listing)
            )
        };
        [(Entry::Fresh, "fresh")].into_iter().chain(resume).map(show).collect::<Vec<_>>().join("\n")
    }

    /// Compiles a function's fresh entry without a run, and returns its address.
    #[cfg(test)]
    pub(super) fn compile_for_test(&self, function: FunctionId) -> usize {
        self.backend.compile(self.unit(function, Entry::Fresh), self.linkage())
    }

    /// Compiled code keeps these addresses, so the JIT must not move once it has run anything.
    fn linkage(&self) -> LazyLinkage {
        extern "C" fn find_code(jit: &Jit, function: u64, context: &mut Context<'_>) -> *mut u8 {
            let (jit, function) = jit.owner(function as u32);
            context.cold_callee = function;
            let code = jit.code_if_hot(context, function, Entry::Fresh);
            code.unwrap_or_else(|| jit.bridge(context, function, Direction::ToInterpreter))
        }
        extern "C" fn interpret<const SAMPLED: bool>(jit: &Jit, context: &mut Context<'_>) -> Outcome {
            ColdFrame::<SAMPLED>::call(jit, context, context.cold_callee)
        }
        let is_sampled = self.backend.is_sampled();
        LazyLinkage {
            fresh_entries: self.fresh_entries.as_ptr().addr(),
            find_code: find_code as *const (),
            interpret: if is_sampled { interpret::<true> as *const () } else { interpret::<false> as *const () },
            jit: std::ptr::from_ref(self).addr(),
            is_sampled,
        }
    }

    fn tiers(&self, id: FunctionId) -> &Tiers {
        let function = &self.image.program.functions[id];
        self.tiers[id.index()].get_or_init(|| Box::new(Tiers::new(function, Offsets::of(function, &self.image))))
    }

    fn unit<'a>(&'a self, id: FunctionId, entry: Entry<'a>) -> Unit<'a> {
        let (image, tiers) = (&self.image, self.tiers(id));
        Unit { image, id, entry, facts: tiers.facts(&image.program.functions[id], image), offsets: &tiers.offsets }
    }

    /// An interpreted frame takes more stack than a compiled one, so a deep recursion counts as hot.
    fn code_if_hot(&self, context: &Context<'_>, function: FunctionId, entry: Entry<'_>) -> Option<*mut u8> {
        let is_hot = self.tiers(function).is_hot(entry, self.compile_after) || context.is_deep();
        is_hot.then(|| self.compiled(context, function, entry))
    }

    /// Returns the code of an entry, and compiles it if need be.
    fn compiled(&self, context: &Context<'_>, function: FunctionId, entry: Entry<'_>) -> *mut u8 {
        let compile = || {
            let address = self.compiling(|| self.backend.compile(self.unit(function, entry), self.linkage()));
            if entry == Entry::Fresh {
                let number = self.image.program.first_function() + function.0;
                self.fresh_entries[number as usize].store(with_exposed_provenance_mut(address), Ordering::Release);
            }
            self.compiled.fetch_add(1, Ordering::Relaxed);
            context.worker.discount_delay();
            address
        };
        with_exposed_provenance_mut(*self.tiers(function).of(entry).code.get_or_init(compile))
    }

    fn bridge(&self, context: &Context<'_>, function: FunctionId, direction: Direction) -> *mut u8 {
        let known = &self.tiers(function).bridges[direction as usize];
        if known.load(Ordering::Acquire).is_null() {
            let bridge = Bridge::new(&self.image, function, direction);
            known.store(self.compiling(|| self.backend.bridge(bridge, self.linkage())), Ordering::Release);
            context.worker.discount_delay();
        }
        known.load(Ordering::Acquire)
    }

    fn compiling<R>(&self, compile: impl FnOnce() -> R) -> R {
        if self.backend.is_sampled() { Activation::compiling().around(compile) } else { compile() }
    }

    /// Calls a function for an interpreted frame, by way of the transfer buffer.
    fn call<const SAMPLED: bool>(&self, context: &mut Context<'_>, function: FunctionId) -> Outcome {
        type FromInterpreter = unsafe extern "C" fn(&mut Context<'_>, *mut u8) -> Outcome;
        let Some(code) = self.code_if_hot(context, function, Entry::Fresh) else {
            return ColdFrame::<SAMPLED>::call(self, context, function);
        };
        let bridge = self.bridge(context, function, Direction::FromInterpreter);
        // SAFETY: the bridge has this signature, and was made for that of the function, whose fresh entry the code is. The
        // backend keeps both mapped for as long as `self` lives.
        unsafe { std::mem::transmute::<*mut u8, FromInterpreter>(bridge)(context, code) }
    }

    #[inline(always)]
    fn continuation(&self, state: &State) -> &Continuation {
        &self.continuations[state.layout().number as usize]
    }

    /// # Safety
    /// The code is the start, the resume or a loop's entry of this JIT, and the words are those that it continues.
    #[inline(always)]
    unsafe fn enter_code(code: *mut u8, context: &mut Context<'_>, words: *mut Word, call: Outcome) -> Outcome {
        // SAFETY: all those entries are compiled with the signature `StateEntry`, and the backend keeps them mapped.
        unsafe { std::mem::transmute::<*mut u8, StateEntry>(code)(context, words, call) }
    }

    /// Runs a state's frame. A frame that pauses again refills the same state, and any other leaves it empty.
    #[inline(always)]
    fn enter<const SAMPLED: bool>(
        &self,
        context: &mut Context<'_>,
        state: &State,
        continuation: &Continuation,
        call: Outcome,
    ) -> Outcome {
        let code = continuation.code.load(Ordering::Acquire);
        if code.is_null() {
            return self.enter_cold::<SAMPLED>(context, state, continuation, call);
        }
        // SAFETY: a continuation has the start or the resume entry of its function, as its `pc` requires.
        unsafe { Jit::enter_code(code, context, state.words(), call) }
    }

    #[cold]
    #[inline(never)]
    fn enter_cold<const SAMPLED: bool>(
        &self,
        context: &mut Context<'_>,
        state: &State,
        continuation: &Continuation,
        call: Outcome,
    ) -> Outcome {
        let entry = match pause_site(&self.image.program.functions[continuation.function], state.layout().pc) {
            None => Some(Entry::Start),
            Some((paused_in, _)) => (!matches!(paused_in.callee, Callee::Preempt)).then_some(Entry::Resume),
        };
        let Some(code) = entry.and_then(|entry| self.code_if_hot(context, continuation.function, entry)) else {
            return ColdFrame::<SAMPLED>::resume(self, context, state, entry, call);
        };
        continuation.code.store(code, Ordering::Release);
        self.enter::<SAMPLED>(context, state, continuation, call)
    }
}
