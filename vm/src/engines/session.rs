//! A session as the scheduler sees it: one program that grows by an increment for each entry.
//!
//! Each increment has an engine of its own. A call through a value, and a state that is resumed, go to the engine that
//! owns their function. All of them share one context on each worker.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kl_compiler::bytecode::{Increment, Program};
use kl_runtime::failure::Site;
use kl_runtime::fiber::{LayoutRef, State};
use kl_runtime::scheduler::{self, TraceFrame, Worker};
use parking_lot::{Mutex, RwLock};

use super::increments::Increments;
use super::interpreter::Interpreter;
use super::jit::{FreshEntries, Jit};
use super::stopping::{StopFlag, StopFlags};
use super::turns;
use crate::abi::{Context, Environment, ExecutionEngine, Outcome, TurnEnd};
use crate::image::{Image, SessionShapes};

pub(crate) struct SessionEngine {
    kind: Kind,
    images: RwLock<Vec<&'static Image>>,
    shapes: Mutex<SessionShapes>,
    turns: StopFlags,
}

enum Kind {
    Interpreted(&'static Increments<Interpreter>),
    Compiled { jits: &'static Increments<Jit>, fresh_entries: FreshEntries, compile_after: u32 },
}

/// The engine of one worker.
struct SessionWorker<'s> {
    session: &'s SessionEngine,
    turn: Arc<StopFlag>,
}

impl SessionEngine {
    /// With `compile_after`, the JIT runs the session, and interprets code that many times over before it compiles it.
    pub(crate) fn new(compile_after: Option<u32>) -> SessionEngine {
        let kind = match compile_after {
            None => Kind::Interpreted(Increments::new()),
            Some(compile_after) => {
                let fresh_entries = Jit::empty_entries(Increment::MAX_FUNCTIONS);
                Kind::Compiled { jits: Increments::new(), fresh_entries, compile_after }
            }
        };
        SessionEngine { kind, images: RwLock::default(), shapes: Mutex::default(), turns: StopFlags::default() }
    }

    /// Adds the session's next increment, and returns the first state of a task that runs its entry.
    pub(crate) fn add(&self, program: Program) -> State {
        let image = Image::link_increment(program, &mut self.shapes.lock());
        assert!(image.environment.transfer_words <= Increment::MAX_CALL_WORDS, "the compiler refuses a wider call");
        let image = match &self.kind {
            Kind::Interpreted(all) => &all.add(Interpreter::of_increment(image, all), |it| &it.image.program).image,
            Kind::Compiled { jits, fresh_entries, compile_after } => {
                let jit = Jit::of_increment(image, jits, fresh_entries.clone(), *compile_after);
                &jits.add(jit, |it| &it.image.program).image
            }
        };
        self.images.write().push(image);
        State::new(image.linked(image.program.roots[0]).layouts[0], Vec::new())
    }

    /// Unwinds the tasks that pass the test, and that have been in one turn since the check before this one.
    pub(crate) fn stop_long_turns(&self, check: u64, is_to_stop: impl FnMut(i64) -> bool) {
        self.turns.stop_long(check, is_to_stop);
    }

    fn image_of(&self, function: u32) -> &'static Image {
        match self.kind {
            Kind::Interpreted(interpreters) => &interpreters.owner(function).0.image,
            Kind::Compiled { jits, .. } => &jits.owner(function).0.image,
        }
    }

    fn engine_of(&self, state: &State) -> &'static dyn ExecutionEngine {
        match self.kind {
            Kind::Interpreted(interpreters) => interpreters.owner(state.layout().function).0,
            Kind::Compiled { jits, .. } => jits.owner(state.layout().function).0,
        }
    }
}

impl ExecutionEngine for SessionWorker<'_> {
    fn run_task(&self, context: &mut Context<'_>, state: State) -> TurnEnd {
        self.turn.begin(context.worker.current().id());
        match self.session.kind {
            // The interpreter rewinds from the first frame.
            Kind::Interpreted(_) => {
                let first = state.frames().last().expect("a state is a frame");
                self.session.engine_of(first).run_task(context, state)
            }
            Kind::Compiled { jits, .. } => {
                Jit::task::<false>(|state| jits.owner(state.layout().function).0, context, state)
            }
        }
    }

    fn run_generator(&self, context: &mut Context<'_>, state: &mut Option<State>) -> Outcome {
        let engine = self.session.engine_of(state.as_ref().expect("there is a frame to go on with"));
        engine.run_generator(context, state)
    }

    fn resume_entry(&self, state: &State) -> Option<*const u8> {
        self.session.engine_of(state).resume_entry(state)
    }

    fn start_layout(&self, function: u32) -> LayoutRef {
        let image = self.session.image_of(function);
        image.environment.starts[(function - image.program.first_function()) as usize]
    }

    fn stop_request(&self) -> Option<&AtomicBool> {
        Some(&self.turn.stop_request)
    }
}

impl scheduler::Engine for SessionEngine {
    fn work(&self, worker: &mut Worker) {
        let environment =
            Environment { starts: [].into(), transfer_words: Increment::MAX_CALL_WORDS, is_durable: false };
        turns::work(&SessionWorker { session: self, turn: self.turns.add_worker() }, &environment, &[], worker);
    }
}

impl scheduler::Program for SessionEngine {
    fn frames(&self, site: Site) -> Vec<TraceFrame> {
        let first_site = |image: &Image| image.program.increment.as_ref().map_or(0, |it| it.first_site);
        let images = self.images.read();
        match images[..images.partition_point(|image| first_site(image) <= site.0)].last() {
            Some(image) if site != Site::UNKNOWN => image.frames(Site(site.0 - first_site(image))),
            _ => Vec::new(),
        }
    }

    fn spawned_function(&self, _: Site) -> Option<&str> {
        None
    }

    fn constant_slots(&self) -> usize {
        Increment::MAX_CONSTANT_SLOTS
    }

    fn awaited_native(&self, innermost: &State) -> Option<&str> {
        let layout = innermost.layout();
        self.image_of(layout.function).paused_in[layout.number as usize].map(|native| native.name)
    }
}
