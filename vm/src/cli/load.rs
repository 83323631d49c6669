//! Compiles a script as the command line asks, and runs it as the latest run of the process.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;

use kl_vm::tooling::{
    self, Backend, Bytecode, Entries, EntryPoint, IoOptions, Options, Root, Run, RunResult, Script, Simulator, memory,
    sys,
};

use crate::arguments::{EngineKind, Running, TraceForm};
use crate::output_files::create_output;
use crate::process::{self, Reveal};
use crate::report::{REJECTED, refuse_jit, reject, say, show_diagnostics, show_timeline_error};
use crate::script_files::scripts;

/// Gives the compiler more stack. The compiler cannot go on without that, so a refusal ends the process.
pub(crate) fn new_stack(bytes: usize, run: &mut dyn FnMut()) {
    if let Err(error) = memory::on_extra_stack(bytes, run) {
        say(format_args!("error: there is no memory for the stack that the compiler needs: {error}"));
        say(format_args!("help: raise the limit on memory, or split the script's longest chain or deepest nesting"));
        process::exit(REJECTED);
    }
}

/// Runs `vm check`, and returns its exit status.
pub(crate) fn check(paths: &[PathBuf]) -> u8 {
    let mut status = 0;
    for file in paths.iter().flat_map(|path| scripts(path)) {
        match file.and_then(|file| tooling::check(&file, new_stack).map_err(reject)) {
            Ok(warnings) => show_diagnostics(&warnings),
            Err(refusal) => status = refusal,
        }
    }
    status
}

/// Returns the script, or shows why there is none and returns the exit status.
pub(crate) fn load(root: Root<'_>, entries: Entries, running: &Running) -> Result<Script, u8> {
    with_engine(Bytecode::compile(root, entries, running.mode(), running.passes(), new_stack).map_err(reject)?, running)
}

pub(crate) fn with_engine(bytecode: Bytecode, running: &Running) -> Result<Script, u8> {
    if running.trace_fiber.is_some() {
        let trace = running.trace_fiber.map(|form| match form {
            TraceForm::Brief => tooling::TraceForm::Brief,
            TraceForm::Full => tooling::TraceForm::Full,
        });
        return Ok(bytecode.interpreted(trace));
    }
    Ok(match backend(running.engine)? {
        Some(backend) => bytecode.compiled(backend, running.compile_after),
        None => bytecode.interpreted(None),
    })
}

/// Returns the JIT's backend, or `None` if the interpreter is to run.
pub(crate) fn backend(wanted: Option<EngineKind>) -> Result<Option<Backend>, u8> {
    static WARNING: Once = Once::new();
    if wanted == Some(EngineKind::Interp) {
        return Ok(None);
    }
    match Backend::new() {
        Ok(backend) => Ok(Some(backend)),
        Err(reason) if wanted == Some(EngineKind::Jit) => Err(refuse_jit(&reason)),
        Err(reason) => {
            WARNING.call_once(|| {
                say(format_args!("warning: using the interpreter, since the JIT cannot run here: {reason}"));
            });
            Ok(None)
        }
    }
}

/// Returns the options of a run that has the process's own streams.
pub(crate) fn options_of_one_run(
    running: &Running,
    timeline: Option<&Path>,
    arguments: Vec<String>,
) -> Result<Options, u8> {
    let Running { workers, stress, stop_after, strict, .. } = *running;
    let timeline = timeline.map(|path| create_output("timeline", path)).transpose()?;
    Ok(Options {
        workers,
        stress,
        stop_after,
        strict,
        timeline: timeline.map(|file| Box::new(file) as Box<dyn Write + Send>),
        io: IoOptions {
            input: Box::new(io::stdin()),
            input_is_inherited: true,
            child_descriptor_limit: sys::raise_descriptor_limit(),
            allows_files: true,
        },
        arguments,
        ..Options::default()
    })
}

/// Makes a run of an entry, as the latest run of the process.
pub(crate) fn new_run(entry: EntryPoint<'_>, options: Options, reveal: Option<Reveal>) -> io::Result<Run> {
    let run = entry.new_run(Options { process: Some(process::hooks()), ..options })?;
    process::set_latest_run(&run.handle(), reveal);
    Ok(run)
}

/// The run takes place on the simulator's thread if there is one, and otherwise on workers.
pub(crate) fn run_to_end(run: Run, simulator: Option<&Simulator>) -> io::Result<RunResult> {
    let result = match simulator {
        Some(simulator) => run.simulate(simulator),
        None => run.start()?.monitor(|_| {}),
    };
    if let Some(error) = &result.timeline_error {
        show_timeline_error(error);
    }
    process::wait_if_dying();
    Ok(result)
}

/// Shows why a run could not begin, and returns the exit status.
pub(crate) fn not_started(error: io::Error) -> u8 {
    say(format_args!("error: cannot start the scheduler: {error}"));
    1
}

/// A list that no longer fits its script would otherwise look like a fix.
pub(crate) fn warn_of_unused_choices(result: &RunResult) {
    if let unused @ 1.. = result.simulation.unused_choices {
        say(format_args!("warning: {unused} of the choices never came up; if the script has changed, search again"));
    }
}

pub(crate) fn show_stats(script: &Script, result: &RunResult) {
    for (name, number) in &result.stats {
        say(format_args!("{name}: {number}"));
    }
    say(format_args!("functions compiled: {}", script.compiled_entries()));
}
