//! A durable program in a folder of its own, whose store is `store`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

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

pub(crate) fn read(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap_or_default()
}

#[track_caller]
pub(crate) fn wait_until(mut test: impl FnMut() -> bool) {
    let start = Instant::now();
    while !test() {
        assert!(start.elapsed() < Duration::from_secs(60), "it has not happened in a minute");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A process that is killed when this is dropped.
pub(crate) struct Running(pub(crate) Child);

impl Running {
    /// The process appends to the files `out` and `errors`.
    pub(crate) fn start(folder: &Folder, mut command: Command) -> Running {
        let log = |name| File::options().append(true).create(true).open(folder.path().join(name)).unwrap();
        Running(command.stdout(log("out")).stderr(log("errors")).spawn().unwrap())
    }

    pub(crate) fn until_it_prints(folder: &Folder, arguments: &[&str], text: &str) -> Running {
        let before = read(folder, "out").len();
        let running = Running::start(folder, folder.command(arguments));
        wait_until(|| read(folder, "out")[before..].contains(text));
        running
    }

    pub(crate) fn signal(&self, name: &str) {
        assert!(Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.0.id())).status().unwrap().success());
    }

    /// Returns the exit status, unless a signal has ended the process.
    pub(crate) fn wait(&mut self) -> Option<i32> {
        wait_until(|| self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
