//! Uses the embedding API as a host would, on both engines.

mod calls;
mod cells;
mod compiling;
mod constants;
mod declarations;
mod ending;
mod file_access;
mod host_functions;
mod mailboxes;
mod streams;
mod under_tokio;

use std::sync::mpsc;
use std::time::Duration;

use kl_vm::{Capture, Compiler, Error, Program, Run, RunOptions, ScriptError, tooling};

/// This is only there to end a test that hangs.
const PATIENCE: Duration = Duration::from_secs(120);

/// Compiles a script for each engine.
fn programs(compiler: Compiler, source: &str) -> [Program; 2] {
    [tooling::compile_at_once(compiler.clone()), tooling::use_interpreter(compiler)]
        .map(|each| each.compile("script.kl", source).unwrap())
}

/// Starts a run on each engine in turn.
fn runs(compiler: Compiler, source: &str) -> impl Iterator<Item = Run> + use<> {
    programs(compiler, source).into_iter().map(|program| program.start().unwrap())
}

/// Starts a run whose two streams go to one buffer.
fn captured(program: &Program) -> (Run, Capture) {
    let output = Capture::new();
    (program.start_with(RunOptions::new().stdout(output.clone()).stderr(output.clone())).unwrap(), output)
}

fn thrown<T: std::fmt::Debug>(result: Result<T, Error>) -> ScriptError {
    match result {
        Err(Error::Script(error)) => error,
        other => panic!("the script has not thrown: {other:?}"),
    }
}

/// Returns a compiler with a module `test`, whose `signal(text)` sends to the receiver.
fn with_signal() -> (Compiler, mpsc::Receiver<String>) {
    let (sender, receiver) = mpsc::channel();
    let module = kl_vm::Module::new("test", "pub fn signal(text: string);").function("signal", move |text: String| {
        _ = sender.send(text);
        Ok(())
    });
    (Compiler::new().module(module), receiver)
}

fn expect_signal(signals: &mpsc::Receiver<String>, text: &str) {
    assert_eq!(signals.recv_timeout(PATIENCE).unwrap(), text);
}
