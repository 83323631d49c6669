//! `vm test`: runs each `test` item as a program of its own.

use std::io::Write;
use std::path::{Path, PathBuf};

use kl_compiler::Roots;
use kl_compiler::bytecode::FunctionId;
use kl_runtime::scheduler::{self, Options};
use kl_runtime::sys;
use kl_runtime::value::object;
use walkdir::{DirEntry, WalkDir};

use crate::cli::arguments::Running;
use crate::cli::compile::{REJECTED, say};
use crate::cli::explore::{Replay, explore};
use crate::cli::load::Loaded;
use crate::cli::recording::Recording;
use crate::cli::repeated_input::RepeatedIo;

const FAILED: u8 = 1;

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
    /// Some file could not be read or compiled.
    is_incomplete: bool,
}

pub(crate) fn test(paths: &[PathBuf], filter: &str, running: &Running) -> u8 {
    let mut tally = Tally::default();
    if running.check_leaks {
        object::start_counting();
    }
    let io = RepeatedIo::new(sys::raise_descriptor_limit());
    for file in paths.iter().flat_map(|path| scripts(path)) {
        let tested = file.and_then(|file| test_file(&file, filter, running, &io, &mut tally));
        tally.is_incomplete |= tested.is_err();
    }
    show(&format!("{} passed, {} failed\n", tally.passed, tally.failed));
    match tally {
        Tally { is_incomplete: true, .. } => REJECTED,
        Tally { failed: 1.., .. } => FAILED,
        _ => 0,
    }
}

/// The file itself; or the `.kl` files under the folder in order of name, hidden ones aside.
fn scripts(path: &Path) -> impl Iterator<Item = Result<PathBuf, u8>> {
    let is_wanted = |entry: &DirEntry| {
        let is_script = entry.path().extension().is_some_and(|extension| extension == "kl");
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        entry.depth() == 0 || (!is_hidden && (is_script || entry.file_type().is_dir()))
    };
    WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_wanted).filter_map(move |entry| match entry {
        Ok(entry) if entry.path().is_dir() => None,
        Ok(entry) => Some(Ok(entry.path().strip_prefix(".").unwrap_or(entry.path()).to_owned())),
        Err(error) => {
            let cause = error.io_error().map_or(error.to_string(), ToString::to_string);
            say(format_args!("error: cannot read {}: {cause}", error.path().unwrap_or(path).display()));
            Some(Err(REJECTED))
        }
    })
}

fn test_file(file: &Path, filter: &str, running: &Running, io: &RepeatedIo, tally: &mut Tally) -> Result<(), u8> {
    let loaded = Loaded::new(file, Roots::Tests, Vec::new(), running)?;
    let program = &loaded.executable.image().program;
    for &test in program.roots.iter().filter(|&&test| program.functions[test].name.contains(filter)) {
        // The name comes first, so that a test that hangs can be told.
        show(&format!("{}: {:?} ... ", file.display(), program.functions[test].name));
        match failure(&loaded, test, file, running, io) {
            None => {
                tally.passed += 1;
                show("ok\n");
            }
            Some(report) => {
                tally.failed += 1;
                show(&format!("FAILED\n{}\n", report.lines().map(|line| format!("    {line}\n")).collect::<String>()));
            }
        }
    }
    Ok(())
}

/// Runs a test, and gives all that there is to say if it fails.
fn failure(loaded: &Loaded, test: FunctionId, file: &Path, running: &Running, io: &RepeatedIo) -> Option<String> {
    let objects_before = object::live_objects();
    let (outcome, output, advice) = if loaded.executable.image().program.is_simulated {
        let rest = vec![
            format!("--filter={}", loaded.executable.image().program.functions[test].name),
            file.display().to_string(),
        ];
        let replay = Replay::new(&["vm", "test"], running, rest);
        let last = explore(loaded, test, running, io, &replay);
        let advice = last.explain(&replay);
        (last.outcome, last.output, advice)
    } else {
        let output = Recording::default();
        let options =
            Options { workers: running.workers, stress: running.stress, ..output.options(io.options(), || {}) };
        (scheduler::run(loaded.executable.clone(), loaded.start(test), options), output, String::new())
    };
    if running.stats {
        loaded.show_stats(&outcome);
    }
    let (text, status) = (output.text(), outcome.status);
    let line_end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    let leaked = if outcome.complete { object::live_objects() - objects_before } else { 0 };
    let leak = if leaked == 0 { String::new() } else { format!("error: {leaked} objects were never freed\n") };
    let ending = if status == 0 { String::new() } else { format!("it exited with status {status}\n{advice}") };
    (status != 0 || leaked != 0).then(|| format!("{text}{line_end}{leak}{ending}"))
}

/// With standard output gone, the exit status is all that is left to tell.
fn show(text: &str) {
    let mut out = std::io::stdout().lock();
    _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
}
