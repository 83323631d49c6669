//! A durable program in a folder of its own, whose store is `store`.

use std::collections::BTreeMap;
use std::fs;

use crate::process::{Folder, Run, finish};

pub(crate) const START: &[&str] = &["--durable", "store", "job.kl"];

/// A script calls this where its first run is to end. The store then has a checkpoint from inside the call.
const STOP: &str = r#"pausable fn stop() { durable.checkpoint(); if os.env("STOP").is_some() { os.exit(9); } }"#;

/// Adds `stop` to a script, with its imports, and leaves the numbers of its lines as they are.
pub(crate) fn with_stop(script: &str) -> String {
    format!("import durable; import os; {script}\n{STOP}\n")
}

/// Runs a script up to its `stop`.
pub(crate) fn stopped(script: &str) -> Folder {
    let folder = Folder::with("job.kl", with_stop(script));
    stop(&folder, &[]);
    folder
}

pub(crate) fn stop(folder: &Folder, options: &[&str]) -> Run {
    let run = finish(folder.command(&[options, START].concat()).env("STOP", "1"));
    assert_eq!(run.status, 9, "{run:?}");
    run
}

#[track_caller]
pub(crate) fn assert_prints(run: Run, stdout: &str) {
    assert_eq!((run.status, run.stdout.as_str(), run.stderr.as_str()), (0, stdout, ""));
}

#[track_caller]
pub(crate) fn assert_refused(run: Run, cause: &str) {
    assert!(run.status == 2 && run.stdout.is_empty() && run.stderr.contains(cause), "no `{cause}` in {run:?}");
}

/// Returns the content of each file in the store.
pub(crate) fn store_files(folder: &Folder) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder.path().join("store")).unwrap().map(Result::unwrap);
    let files = entries.filter(|entry| entry.path().is_file());
    files.map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap())).collect()
}
