//! What the binary itself says, which is mostly on standard error.

use std::collections::BTreeSet;
use std::fmt;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use kl_vm::tooling::{self, RunHandle};
use kl_vm::{CompileError, Diagnostic};

/// The exit status for a usage error or a compile error.
pub(crate) const REJECTED: u8 = 2;

/// Shows a line on standard error. With that stream gone, the exit status is all that is left to tell.
pub(crate) fn say(line: fmt::Arguments<'_>) {
    _ = writeln!(io::stderr(), "{line}");
}

/// Shows a text on standard output, and returns the exit status.
pub(crate) fn print(text: &str) -> u8 {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            say(format_args!("error: cannot write to standard output: {error}"));
            1
        }
        _ => 0,
    }
}

pub(crate) fn show_diagnostics(diagnostics: &[Diagnostic]) {
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    for diagnostic in diagnostics.iter().filter(|diagnostic| is_new(diagnostic)) {
        say(format_args!("{}\n", tooling::render(diagnostic, colour).trim_end()));
    }
}

/// Several scripts of one `vm check` or `vm test` may import a file, by any paths. What is wrong there is shown once.
fn is_new(diagnostic: &Diagnostic) -> bool {
    static SHOWN: Mutex<BTreeSet<(PathBuf, u32, u32, String)>> = Mutex::new(BTreeSet::new());
    let Some(place) = diagnostic.location() else { return true };
    let file = std::fs::canonicalize(&place.path).unwrap_or_else(|_| place.path.into());
    SHOWN.lock().unwrap_or_else(PoisonError::into_inner).insert((
        file,
        place.line,
        place.column,
        diagnostic.message().into(),
    ))
}

/// Shows why a command cannot do as it is asked, and returns the exit status.
pub(crate) fn refuse(message: impl fmt::Display) -> u8 {
    say(format_args!("error: {message}"));
    REJECTED
}

/// Shows why a script does not compile, and returns the exit status.
pub(crate) fn reject(error: CompileError) -> u8 {
    show_diagnostics(error.diagnostics());
    REJECTED
}

/// Shows why there is no JIT, and returns the exit status.
pub(crate) fn refuse_jit(reason: &str) -> u8 {
    say(format_args!("error: the JIT cannot run here: {reason}\nhelp: use `--engine interp`"));
    REJECTED
}

pub(crate) fn show_timeline_error(error: &io::Error) {
    say(format_args!("error: cannot write the timeline: {error}"));
}

pub(crate) fn close_timeline(run: &RunHandle) {
    if let Err(error) = run.close_timeline() {
        show_timeline_error(&error);
    }
}
