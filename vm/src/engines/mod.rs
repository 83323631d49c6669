//! An executable: a linked program together with the engine that runs it, as the scheduler sees it.
//!
//! The engines may use the image and `abi`. They reach natives only through the calls that the image has linked.

mod helper_calls;
mod increments;
mod interpreter;
mod jit;
mod session;
mod stopping;
#[cfg(test)]
mod tests;
mod turns;

use std::sync::{Arc, OnceLock};

use kl_compiler::bytecode::{Block, FunctionId, Op, Passing, SiteId};
use kl_runtime::failure::Site;
use kl_runtime::fiber::{LayoutRef, State};
use kl_runtime::scheduler::{self, TraceFrame, Waking, Worker};
use kl_runtime::value::Value;

use self::interpreter::Interpreter;
pub use self::interpreter::TraceForm;
use self::jit::Jit;
pub(crate) use self::jit::Listing;
pub use self::jit::{Backend, COMPILE_AFTER};
pub(crate) use self::session::SessionEngine;
use self::turns::Sampled;
use crate::abi::HostFunction;
use crate::image::Image;
use crate::sampler::Sampler;

/// The owner of a program's shapes, layouts, constants and machine code. Any number of runs may use it at once.
///
/// Values and states point into the executable without keeping it alive. So whatever holds one of them must
/// hold the executable too, and drop it last, as a run does.
pub(crate) struct Executable {
    kind: Kind,
    sampler: OnceLock<Arc<Sampler>>,
}

#[expect(clippy::large_enum_variant, reason = "a program has one, which is on the heap and never moves")]
enum Kind {
    Interpreted(Interpreter),
    Compiled(Jit),
}

impl Executable {
    /// Returns an executable that the interpreter runs. With a `trace`, each step of the fiber protocol is written to
    /// standard error.
    pub(crate) fn interpreted(image: Image, trace: Option<TraceForm>) -> Arc<Executable> {
        Executable::of(Kind::Interpreted(Interpreter::new(image, trace)))
    }

    /// Returns an executable that the JIT runs, which interprets code `compile_after` times over before it compiles it.
    /// Compiled code embeds the address of the JIT, which the `Arc` keeps fixed.
    pub(crate) fn compiled(image: Image, backend: Backend, compile_after: u32) -> Arc<Executable> {
        Executable::of(Kind::Compiled(Jit::new(image, backend, compile_after)))
    }

    fn of(kind: Kind) -> Arc<Executable> {
        Arc::new(Executable { kind, sampler: OnceLock::new() })
    }

    /// Has every run sampled. None may have begun yet.
    pub(crate) fn sample_with(&self, sampler: Arc<Sampler>) {
        let sampler = self.sampler.get_or_init(|| sampler);
        if let Kind::Compiled(jit) = &self.kind {
            jit.sample_with(sampler.code_map.clone());
        }
    }

    pub(crate) fn image(&self) -> &Image {
        match &self.kind {
            Kind::Interpreted(interpreter) => &interpreter.image,
            Kind::Compiled(jit) => &jit.image,
        }
    }

    /// Returns how many entries of functions the JIT has compiled.
    pub(crate) fn compiled_entries(&self) -> u64 {
        match &self.kind {
            Kind::Interpreted(_) => 0,
            Kind::Compiled(jit) => jit.compiled_entries(),
        }
    }

    /// Returns what the engine counts a saved frame of this layout as, if it counts them.
    pub(crate) fn weight(&self, layout: LayoutRef) -> u32 {
        match &self.kind {
            Kind::Interpreted(_) => 0,
            Kind::Compiled(jit) => jit.weight(layout),
        }
    }

    /// Returns the first state of a task that calls `function`.
    ///
    /// # Panics
    /// If the arguments do not fit the parameters, or if the function does not take its arguments over.
    pub(crate) fn start_state(&self, function: FunctionId, arguments: Vec<Value>) -> State {
        let image = self.image();
        let layout = image.linked(function).layouts[0];
        for (parameter, variable) in image.program.functions[function].parameters.iter().zip(&layout.variables) {
            let is_owned = parameter.passing == Passing::Move || variable.shape.counted.is_empty();
            assert!(is_owned, "the first function of a task owns its arguments");
        }
        State::new(layout, arguments)
    }

    /// Runs a worker's tasks, with a Rust function for each of the program's host functions.
    pub(crate) fn work_for_host(&self, worker: &mut Worker, host_functions: &[HostFunction]) {
        let environment = &self.image().environment;
        match (&self.kind, self.sampler.get()) {
            (Kind::Interpreted(interpreter), None) => turns::work(interpreter, environment, host_functions, worker),
            (Kind::Compiled(jit), None) => turns::work(jit, environment, host_functions, worker),
            (Kind::Interpreted(interpreter), Some(sampler)) => {
                sampler.sample(|| turns::work(&Sampled(interpreter), environment, host_functions, worker));
            }
            (Kind::Compiled(jit), Some(sampler)) => {
                sampler.sample(|| turns::work(&Sampled(jit), environment, host_functions, worker));
            }
        }
    }
}

/// Returns the code of each function as text, or the reason why there is no JIT.
pub(crate) fn dump_code(image: Image, functions: &[FunctionId], listing: Listing) -> Result<Vec<String>, String> {
    let jit = Jit::new(image, Backend::unprobed()?, 0);
    Ok(functions.iter().map(|&function| jit.dump(function, listing)).collect())
}

impl scheduler::Engine for Executable {
    fn work(&self, worker: &mut Worker) {
        self.work_for_host(worker, &[]);
    }
}

impl scheduler::Program for Executable {
    fn frames(&self, site: Site) -> Vec<TraceFrame> {
        self.image().frames(site)
    }

    fn root_path(&self) -> &str {
        self.image().program.sources.root_path()
    }

    fn constant_slots(&self) -> usize {
        self.image().program.constant_slots as usize
    }

    fn awaited_native(&self, innermost: &State) -> Option<&str> {
        self.image().paused_in[innermost.layout().number as usize].map(|native| native.name)
    }

    fn could_wake(&self, spawned_at: Site, waking: Waking) -> bool {
        self.image().could_wake(spawned_at, waking)
    }

    fn spawned_function(&self, site: Site) -> Option<&str> {
        let program = &self.image().program;
        let mut everywhere = program.functions.iter().flat_map(|function| &function.blocks);
        let function = &program.functions[everywhere.find_map(|block| started_at(block, SiteId(site.0)))?];
        Some(function.name.strip_suffix(".adapter").unwrap_or(&function.name)).filter(|&name| name != "adapter")
    }
}

/// Returns the function that the `spawn` at a site starts, if it is in this block.
fn started_at(block: &Block, site: SiteId) -> Option<FunctionId> {
    block.instructions.iter().enumerate().rev().find_map(|(position, instruction)| match &instruction.op {
        Op::Call(call) if instruction.site == site => block.function_in(call.arguments.first()?.reg, position),
        _ => None,
    })
}
