//! `vm repl`: reads entries from a terminal or a pipe, and runs them one after another in one session.
//!
//! The main thread monitors the run, as it does for a script, so the process ends however the run does. Another thread
//! reads the entries.

mod completion;
mod editor;
mod evaluator;
mod pipe;
mod screen;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use clap::Parser;
use kl_vm::tooling::{
    COMPILE_AFTER, ExitState, IoOptions, Options, Passes, Session, Streams, names, start_counting, sys,
};

use self::editor::Editor;
use self::evaluator::Evaluator;
use self::screen::Screen;
use crate::arguments::EngineKind;
use crate::load::{backend, new_stack, not_started, run_to_end};
use crate::process;
use crate::run::check_for_leaks;

/// The stack of the thread that reads and compiles, which is what a main thread usually has.
const READER_STACK_BYTES: usize = 8 << 20;

/// Runs statements, items and imports as they are typed, or as they come from a pipe.
#[derive(Parser)]
#[command(name = "vm repl", bin_name = "vm repl")]
struct ReplCli {
    /// What runs the woven bytecode [default: jit, or interp where that cannot run]
    #[arg(long)]
    engine: Option<EngineKind>,

    /// The most threads that run tasks at once [default: one for each core]
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroUsize>,

    /// Interpret code this many times over before compiling it; 0 compiles all that runs
    #[arg(long, value_name = "N", default_value_t = COMPILE_AFTER)]
    compile_after: u32,

    /// Count objects, and fail with status 70 if a session that ends every task leaves any
    #[arg(long, hide = true)]
    check_leaks: bool,

    /// Start all workers at once, and move tasks between them often
    #[arg(long, hide = true)]
    stress: bool,

    /// What `os.args()` gives
    #[arg(value_name = "ARGS", last = true)]
    arguments: Vec<OsString>,
}

/// Returns the exit status.
pub(crate) fn command(words: Vec<OsString>) -> u8 {
    repl(&ReplCli::parse_from(words)).unwrap_or_else(|status| status)
}

fn repl(cli: &ReplCli) -> Result<u8, u8> {
    let compile_after = backend(cli.engine)?.map(|_| cli.compile_after);
    let screen = io::stdin().is_terminal().then(Screen::new);
    if cli.check_leaks {
        start_counting();
    }
    let options = Options {
        workers: cli.workers,
        stress: cli.stress,
        streams: screen.as_ref().map_or_else(Streams::default, Screen::streams),
        // The entries come from standard input, so the session's own is empty.
        io: IoOptions { child_descriptor_limit: sys::raise_descriptor_limit(), ..IoOptions::default() },
        arguments: cli.arguments.iter().map(names::to_script).collect(),
        process: Some(process::hooks()),
        ..Options::default()
    };
    let (session, run) = Session::new(options, compile_after, Passes::ALL, new_stack).map_err(not_started)?;
    process::set_latest_run(session.run(), None);

    let status = Arc::new(AtomicU8::new(0));
    let evaluator = Evaluator::new(session, screen.clone(), status.clone());
    let own_screen = screen.clone();
    let read = move || match own_screen {
        Some(screen) => Editor::run(evaluator, screen),
        None => pipe::run(evaluator),
    };
    std::thread::Builder::new()
        .name("entries".into())
        .stack_size(READER_STACK_BYTES)
        .spawn(read)
        .map_err(not_started)?;
    let result = run_to_end(run, None).map_err(not_started)?;
    if let Some(screen) = &screen {
        screen.close();
    }
    if cli.check_leaks {
        check_for_leaks(&result)?;
    }
    Ok(match (result.exit_state, status.load(Relaxed)) {
        (ExitState::Complete | ExitState::BackgroundLeft | ExitState::Stopped, failed @ 1..) => failed,
        // Whoever types has seen each error, and has gone on.
        (ExitState::Complete | ExitState::BackgroundLeft, 0) if screen.is_some() => 0,
        _ => result.status,
    })
}
