//! A script file that is compiled to be run from its `main` or from its tests.

use std::io;
use std::path::Path;
use std::sync::Arc;

use kl_compiler::bytecode::{FunctionId, Program};
use kl_compiler::{NewStack, Passes, Request, Roots};
use kl_runtime::durable::Launch;
use kl_runtime::scheduler::{Options, Run, StartError};

use super::Root;
use super::durable::instrumentation;
use crate::engines::{Backend, Executable, TraceForm};
use crate::image::Image;
use crate::library::{Files, request};
use crate::natives::has_outside_effect;
use crate::{CompileError, Diagnostic};

/// Which functions of a script a run may start from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Entries {
    Main,
    Tests,
}

/// The kind of run that a script is compiled for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Real,
    Simulated,
    /// The run is simulated and durable, and crashes as its seed says.
    Crashing,
}

/// A script that has been compiled, and has yet to be given an engine.
pub struct Bytecode(pub(super) Program);

/// A script that can run any number of times.
pub struct Script(pub(super) Arc<Executable>);

/// A script's `main`, or one of its tests.
#[derive(Clone, Copy)]
pub struct EntryPoint<'s> {
    pub(super) script: &'s Script,
    pub(super) function: FunctionId,
}

/// Compiles every function of a script, and returns the warnings.
pub fn check(path: &Path, new_stack: NewStack) -> Result<Vec<Diagnostic>, CompileError> {
    let request = Request { warn: true, ..request(path, &Files, Roots::All { also: None }, new_stack) };
    let compiled = kl_compiler::compile(&request).map_err(CompileError::of)?;
    Ok(Diagnostic::list(compiled.warnings, compiled.program.sources))
}

impl Bytecode {
    pub fn compile(
        root: Root<'_>,
        entries: Entries,
        mode: Mode,
        passes: Passes,
        new_stack: NewStack,
    ) -> Result<Bytecode, CompileError> {
        let roots = match entries {
            Entries::Main => Roots::Main,
            Entries::Tests => Roots::Tests,
        };
        let request = Request {
            simulate: mode != Mode::Real,
            durable: (mode == Mode::Crashing).then(|| instrumentation(false)),
            passes,
            stoppable: entries == Entries::Tests,
            ..request(root.path(), &root, roots, new_stack)
        };
        Ok(Bytecode(kl_compiler::compile(&request).map_err(CompileError::of)?.program))
    }

    /// The JIT interprets code `compile_after` times over before it compiles it.
    pub fn compiled(self, backend: Backend, compile_after: u32) -> Script {
        Script(Executable::compiled(Image::link(self.0), backend, compile_after))
    }

    /// With a `trace`, each step of the fiber protocol is written to standard error.
    pub fn interpreted(self, trace: Option<TraceForm>) -> Script {
        Script(Executable::interpreted(Image::link(self.0), trace))
    }
}

impl Script {
    pub fn entries(&self) -> impl Iterator<Item = EntryPoint<'_>> {
        self.0.image().program.roots.iter().map(|&function| EntryPoint { script: self, function })
    }

    /// Returns how many entries of functions the JIT has compiled.
    pub fn compiled_entries(&self) -> u64 {
        self.0.compiled_entries()
    }
}

impl<'s> EntryPoint<'s> {
    pub fn name(self) -> &'s str {
        &self.script.0.image().program.functions[self.function].name
    }

    /// Whether the script can change files, start programs, read its input or, if the network is real, open a socket.
    pub fn has_outside_effects(self, is_network_real: bool) -> bool {
        self.script.0.image().calls_native(|name| has_outside_effect(name, is_network_real))
    }

    /// Makes a run in which this function is task 1.
    pub fn new_run(self, options: Options) -> io::Result<Run> {
        let executable = &self.script.0;
        if executable.image().environment.is_durable {
            return self.new_durable_run(options, Launch::default(), None, None).map_err(|error| match error {
                StartError::Scheduler(error) => error,
                other => unreachable!("a run without a store has nothing to load: {other:?}"),
            });
        }
        Run::new(executable.clone(), Some(executable.start_state(self.function, Vec::new())), options)
    }
}
