//! What the `vm` binary needs beyond the embedding API: dumps, tests, simulations, and the hooks for a process's owner.
//!
//! Nothing here is stable. It changes with the binary, in any release.

mod bundle;
mod dump;
mod durable;
mod format;
pub mod ide;
mod profile;
mod recording_loader;
mod root;
mod script;
mod session;

pub use kl_compiler::{EntryText, MAX_SOURCE_BYTES, NewStack, Passes};
pub use kl_runtime::durable::{Folder, Launch, LoadError, Outcome, Sender, Snapshot, Store, StoreError};
pub use kl_runtime::io::names;
pub use kl_runtime::memory::start_helper_thread;
pub use kl_runtime::scheduler::{
    Choice, ChoiceKind, ExitState, Injection, InjectionKind, IoOptions, NetworkMode, Options, PendingCall, Process,
    Run, RunHandle, RunResult, SimulationOptions, SimulationResult, Simulator, StartError, Stream, Streams, TaskStatus,
    Telling, WeakRun,
};
pub use kl_runtime::value::object::{live_objects, start_counting};
pub use kl_runtime::{memory, sys};

pub use self::bundle::Bundle;
pub use self::dump::{DumpError, Stage, dump};
pub use self::durable::Source;
pub use self::format::format;
pub use self::profile::{Breakdown, Profile, ProfileFrame, Profiler, SourceLine};
pub use self::root::Root;
pub use self::script::{Bytecode, Entries, EntryPoint, Mode, Script, check};
pub use self::session::{Ending, Session};
pub use crate::engines::{Backend, COMPILE_AFTER, TraceForm};
pub use crate::sampler::process_time;
use crate::{Compiler, Diagnostic};

/// Returns a diagnostic as its `Display` writes it, or with the escape codes for colours.
pub fn render(diagnostic: &Diagnostic, colour: bool) -> String {
    diagnostic.render(colour)
}

/// Has a compiler's programs run on the interpreter, as they do by themselves only where the JIT cannot run.
pub fn use_interpreter(compiler: Compiler) -> Compiler {
    compiler.without_jit()
}

/// Has a compiler's programs compile all code that runs, and not only what is hot.
pub fn compile_at_once(compiler: Compiler) -> Compiler {
    compiler.compiling_at_once()
}
