//! `vm test`: runs each `test` item as a program of its own.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use kl_vm::tooling::{Entries, EntryPoint, Options, Root, Script, live_objects, start_counting, sys};

use crate::arguments::Running;
use crate::explore::{Replay, Search};
use crate::load::{load, new_run, not_started, run_to_end, show_stats, warn_of_unused_choices};
use crate::recording::Recording;
use crate::repeated_input::RepeatedIo;
use crate::report::{REJECTED, say};
use crate::script_files::scripts;

const FAILED: u8 = 1;

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
    /// Some file could not be read or compiled.
    is_incomplete: bool,
}

/// Returns the exit status.
pub(crate) fn test(paths: &[PathBuf], filter: &str, running: &Running) -> u8 {
    let mut tally = Tally::default();
    if running.check_leaks {
        start_counting();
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
        Tally { passed: 0, .. } if !filter.is_empty() => {
            say(format_args!("error: no test has {filter:?} in its name"));
            FAILED
        }
        _ => 0,
    }
}

fn test_file(file: &Path, filter: &str, running: &Running, io: &RepeatedIo, tally: &mut Tally) -> Result<(), u8> {
    let script = load(Root::File(file), Entries::Tests, running)?;
    for test in script.entries().filter(|test| test.name().contains(filter)) {
        // The name comes first, so that a test that hangs can be told.
        show(&format!("{}: {:?} ... ", file.display(), test.name()));
        let failure = run_test(&script, test, file, running, io);
        match failure.unwrap_or_else(|error| Some(format!("it exited with status {}", not_started(error)))) {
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

/// Runs a test, and returns all that there is to say if it fails.
fn run_test(
    script: &Script,
    test: EntryPoint<'_>,
    file: &Path,
    running: &Running,
    io: &RepeatedIo,
) -> io::Result<Option<String>> {
    let objects_before = live_objects();
    let (result, output, advice) = if running.is_simulated() {
        let rest = vec![format!("--filter={}", test.name()), file.display().to_string()];
        let search =
            Search { entry: test, arguments: &[], running, io, replay: Replay::new(&["vm", "test"], running, rest) };
        let last = search.run()?;
        let advice = if last.result.status == 0 { String::new() } else { search.explain(&last)? };
        (last.result, last.output, advice)
    } else {
        let output = Recording::default();
        let options =
            Options { workers: running.workers, stress: running.stress, strict: running.strict, ..output.options(io) };
        (run_to_end(new_run(test, options, Some(output.reveal(|| {})))?, None)?, output, String::new())
    };
    warn_of_unused_choices(&result);
    if running.stats {
        show_stats(script, &result);
    }
    let leaked = if result.is_complete { live_objects() - objects_before } else { 0 };
    if result.status == 0 && leaked == 0 {
        return Ok(None);
    }
    let mut report = output.text();
    if !report.is_empty() && !report.ends_with('\n') {
        report.push('\n');
    }
    if leaked != 0 {
        report += &format!("error: {leaked} objects were never freed\n");
    }
    if result.status != 0 {
        report += &format!("it exited with status {}\n{advice}", result.status);
    }
    Ok(Some(report))
}

/// With standard output gone, the exit status is all that is left to tell.
fn show(text: &str) {
    let mut out = io::stdout().lock();
    _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
}
