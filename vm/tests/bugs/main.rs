//! Finding concurrency bugs and explaining them: stuck tasks, the search, and its stories.

#[path = "../process/mod.rs"]
mod process;

mod patterns;
mod search;
mod stories;
mod stuck;

use process::{Folder, Run};

const ENGINES: [&str; 2] = ["jit", "interp"];

/// Runs `a.kl` on both engines, which must agree and free every object.
fn simulate(source: &str, options: &[&str]) -> Run {
    let folder = Folder::with("a.kl", source);
    let [jit, interp] =
        ENGINES.map(|engine| folder.vm(&[options, &["--check-leaks", "--engine", engine, "a.kl"]].concat()));
    assert_eq!(jit, Run { stderr: interp.stderr.replace(" --engine interp", ""), ..interp });
    jit
}

/// Returns the options of the command that follows these words in a report.
fn command_after<'r>(report: &'r str, words: &str) -> Vec<&'r str> {
    let line =
        report.lines().find_map(|line| line.strip_prefix(words)).unwrap_or_else(|| panic!("no `{words}` in\n{report}"));
    line.strip_prefix(" vm ").and_then(|rest| rest.strip_suffix(" a.kl")).unwrap().split(' ').collect()
}

#[track_caller]
fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in\n{text}");
    }
}
