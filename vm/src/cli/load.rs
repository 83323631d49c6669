//! A script that has been compiled, linked and given the engine that was asked for. It can run any number of times.

use std::path::Path;
use std::sync::{Arc, Once};

use kl_compiler::bytecode::FunctionId;
use kl_compiler::{Request, Roots};
use kl_runtime::fiber::State;
use kl_runtime::scheduler::RunResult;

use crate::cli::arguments::{EngineKind, Running};
use crate::cli::compile::{REJECTED, compile, request, say};
use crate::engines::{Backend, Executable};
use crate::image::Image;

pub(crate) struct Loaded {
    pub(crate) executable: Arc<Executable>,
    pub(crate) arguments: Vec<String>,
}

/// Shows why there is no JIT, and gives the exit status.
pub(crate) fn refuse_jit(reason: &str) -> u8 {
    say(format_args!("error: the JIT cannot run here: {reason}\nhelp: use `--engine interp`"));
    REJECTED
}

/// Gives `None` if the interpreter is to run the program. By default it does so, with a warning, where the JIT cannot.
fn chosen_jit(running: &Running) -> Result<Option<Backend>, u8> {
    static WARNING: Once = Once::new();
    if running.engine == Some(EngineKind::Interp) || running.trace_fiber {
        return Ok(None);
    }
    match Backend::new() {
        Ok(jit) => Ok(Some(jit)),
        Err(reason) if running.engine == Some(EngineKind::Jit) => Err(refuse_jit(&reason)),
        Err(reason) => {
            WARNING.call_once(|| {
                say(format_args!("warning: using the interpreter, since the JIT cannot run here: {reason}"))
            });
            Ok(None)
        }
    }
}

impl Loaded {
    /// Or shows why there is none, and gives the exit status.
    pub(crate) fn new(script: &Path, roots: Roots, arguments: Vec<String>, running: &Running) -> Result<Loaded, u8> {
        let simulate = running.seed.is_some() || running.explore.is_some();
        let stoppable = matches!(roots, Roots::Tests);
        let image = Image::link(compile(&Request { simulate, stoppable, ..request(script, roots) })?);
        let executable = match chosen_jit(running)? {
            Some(backend) => Executable::compiled(image, backend),
            None => Executable::interpreted(image, running.trace_fiber),
        };
        Ok(Loaded { executable, arguments })
    }

    /// The first state of a root of the program.
    pub(crate) fn start(&self, root: FunctionId) -> State {
        self.executable.start_state(root, Vec::new())
    }

    pub(crate) fn show_stats(&self, outcome: &RunResult) {
        let compiled = ("functions compiled", self.executable.compiled_entries());
        outcome.stats.iter().chain([&compiled]).for_each(|(name, number)| say(format_args!("{name}: {number}")));
    }
}
