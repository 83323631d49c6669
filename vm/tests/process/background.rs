//! A process that runs beside a test, and writes to files in its folder.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use super::Folder;
use super::interrupt::interruptible;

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
        Running(interruptible(&mut command).stdout(log("out")).stderr(log("errors")).spawn().unwrap())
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
