//! A process of `vm` that a test starts, with an address as its first argument.

use std::collections::BTreeSet;

use crate::process::background::{Running, read, wait_until};
use crate::process::{Folder, Run};

/// Returns from the test if there is no server to start.
macro_rules! need_server {
    () => {
        if !$crate::process::nats::is_installed(std::thread::current().name().unwrap_or_default()) {
            return;
        }
    };
}
pub(crate) use need_server;

pub(crate) const ENGINES: [&str; 2] = ["jit", "interp"];

pub(crate) struct Node {
    pub(crate) process: Running,
    pub(crate) folder: Folder,
}

/// Returns a script that runs these statements with a `link` to its first argument.
pub(crate) fn script(body: &str) -> String {
    let imports = "import cluster { Queue }; import durable; import fs; import os; import time;";
    format!("{imports}\npausable fn main() {{\nlet link = cluster.connect(os.args()[0]);\n{body}\n}}\n")
}

pub(crate) fn run(engine: &str, address: &str, body: &str) -> Run {
    Folder::with("node.kl", script(body)).vm(&["--check-leaks", "--engine", engine, "node.kl", address])
}

/// Returns what a script prints, which must succeed without a warning.
#[track_caller]
pub(crate) fn output(engine: &str, address: &str, body: &str) -> String {
    let run = run(engine, address, body);
    assert_eq!((run.status, run.stderr.as_str()), (0, ""), "{}", run.stdout);
    run.stdout
}

impl Node {
    pub(crate) fn start(engine: &str, address: &str, body: &str) -> Node {
        Node::start_in(Folder::with("node.kl", script(body)), &["--engine", engine, "node.kl", address])
    }

    pub(crate) fn start_in(folder: Folder, arguments: &[&str]) -> Node {
        Node { process: Running::start(&folder, folder.command(arguments)), folder }
    }

    pub(crate) fn output(&self) -> String {
        read(&self.folder, "out")
    }

    pub(crate) fn errors(&self) -> String {
        read(&self.folder, "errors")
    }

    /// Returns the numbers of its lines that are this word and a number.
    pub(crate) fn numbers(&self, word: &str) -> BTreeSet<u32> {
        self.output().lines().filter_map(|line| line.strip_prefix(word)?.trim().parse().ok()).collect()
    }

    #[track_caller]
    pub(crate) fn wait_for(&mut self, text: &str) {
        wait_until(|| {
            let has_ended = self.process.0.try_wait().unwrap().is_some();
            let is_there = self.output().contains(text) || self.errors().contains(text);
            assert!(is_there || !has_ended, "no `{text}` in\n{}{}", self.output(), self.errors());
            is_there
        });
    }

    /// A script waits for this with `while !fs.exists("go") { sleep(5); }`.
    pub(crate) fn go(&self) {
        self.folder.write("go", "");
    }

    #[track_caller]
    pub(crate) fn assert_succeeds(&mut self) {
        assert_eq!(self.process.wait(), Some(0), "{}{}", self.output(), self.errors());
    }
}
