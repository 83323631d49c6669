//! Calls the compiler, and shows what it has to say.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use kl_compiler::bytecode::Program;
use kl_compiler::{Compiled, Diagnostic, Rejected, Request, Roots, Sources};
use kl_runtime::memory::on_extra_stack;

use crate::library::Files;
use crate::natives;

/// The exit status for a usage error or a compile error.
pub(crate) const REJECTED: u8 = 2;

pub(crate) fn request<'a>(root: &'a Path, roots: Roots<'a>) -> Request<'a> {
    Request {
        root,
        loader: &Files,
        natives: &natives::describe,
        new_stack,
        roots,
        weave: true,
        simulate: false,
        stoppable: false,
        warn: false,
    }
}

/// Gives the compiler more stack. It cannot go on without that, so a refusal ends the process.
pub(crate) fn new_stack(bytes: usize, run: &mut dyn FnMut()) {
    if let Err(error) = on_extra_stack(bytes, run) {
        say(format_args!("error: there is no memory for the stack that the compiler needs: {error}"));
        say(format_args!("help: raise the limit on memory, or split the script's longest chain or deepest nesting"));
        std::process::exit(REJECTED.into());
    }
}

/// Gives the program, or shows why there is none and gives the exit status.
pub(crate) fn compile(request: &Request<'_>) -> Result<Program, u8> {
    let Compiled { program, warnings } = kl_compiler::compile(request).map_err(|rejected| reject(&rejected))?;
    show(&warnings, &program.sources);
    Ok(program)
}

pub(crate) fn reject(rejected: &Rejected) -> u8 {
    show(&rejected.diagnostics, &rejected.sources);
    REJECTED
}

/// `vm check`.
pub(crate) fn check(files: &[PathBuf]) -> u8 {
    let check = |file: &PathBuf| compile(&Request { warn: true, ..request(file, Roots::All { also: None }) }).err();
    files.iter().filter_map(check).max().unwrap_or(0)
}

fn show(diagnostics: &[Diagnostic], sources: &Sources) {
    let mut stderr = std::io::stderr().lock();
    let colour = stderr.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    for diagnostic in diagnostics {
        // With standard error gone, the exit status is all that is left to tell.
        _ = writeln!(stderr, "{}\n", diagnostic.render(sources, colour).trim_end());
    }
}

/// Shows a line on standard error.
pub(crate) fn say(line: std::fmt::Arguments<'_>) {
    _ = writeln!(std::io::stderr(), "{line}");
}
