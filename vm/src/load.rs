//! A script that has been compiled, linked and given the engine that was asked for. It can run any number of times.

use std::path::Path;

use kl_compiler::bytecode::FunctionId;
use kl_compiler::{Request, Roots};
use kl_runtime::fiber::State;
use kl_runtime::scheduler::{self, Outcome};

use crate::cli::{EngineKind, Running};
use crate::compile::{REJECTED, compile, request, say};
use crate::engine::Engine;
use crate::image::Image;
use crate::interpreter::Interpreter;
use crate::jit::Jit;

pub(crate) struct Loaded {
    pub(crate) image: &'static Image,
    pub(crate) engine: &'static dyn scheduler::Engine,
    jit: Option<&'static Jit>,
}

/// Or shows why there is none, and gives the exit status.
pub(crate) fn jit_for(image: &'static Image) -> Result<Jit, u8> {
    Jit::new(image).map_err(|reason| {
        say(format_args!("error: the JIT cannot run here: {reason}\nhelp: use `--engine interp`"));
        REJECTED
    })
}

impl Loaded {
    /// Or shows why there is none, and gives the exit status.
    pub(crate) fn new(script: &Path, roots: Roots, arguments: Vec<String>, running: &Running) -> Result<Loaded, u8> {
        let simulate = running.seed.is_some() || running.explore.is_some();
        let stoppable = matches!(roots, Roots::Tests);
        let image = Image::link(compile(&Request { simulate, stoppable, ..request(script, roots) })?, arguments);
        if running.engine == EngineKind::Interp || running.trace_fiber {
            let runner = leak(Interpreter::new(image, running.trace_fiber));
            return Ok(Loaded { image, engine: leak(Engine { image, runner }), jit: None });
        }
        let runner = leak(jit_for(image)?);
        Ok(Loaded { image, engine: leak(Engine { image, runner }), jit: Some(runner) })
    }

    /// The first state of a root of the program.
    pub(crate) fn start(&self, root: FunctionId) -> State {
        let layout = self.image.linked(root).layouts[0];
        assert!(layout.variables.is_empty());
        // SAFETY: the layout has no variables to fill in.
        unsafe { State::allocate(layout) }
    }

    pub(crate) fn show_stats(&self, outcome: &Outcome) {
        let compiled = ("functions compiled", self.jit.map_or(0, Jit::compiled));
        outcome.stats.iter().chain([&compiled]).for_each(|(name, number)| say(format_args!("{name}: {number}")));
    }
}

/// Threads that a run leaves behind may use the engine until the process ends.
fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
