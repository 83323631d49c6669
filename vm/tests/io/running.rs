//! A program that runs beside a test, which talks to it through its standard streams.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStderr, ChildStdout, Command, ExitStatus, Stdio};

use crate::process::interrupt::interruptible;

/// A running program, which is killed if the test leaves it behind.
pub(crate) struct Running {
    child: Child,
    output: BufReader<ChildStdout>,
    errors: BufReader<ChildStderr>,
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Running {
        interruptible(command);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (output, errors) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        Running { child, output: BufReader::new(output), errors: BufReader::new(errors) }
    }

    pub(crate) fn line(&mut self) -> String {
        let line = (&mut self.output).lines().next();
        line.unwrap_or_else(|| panic!("it ended: {}", std::io::read_to_string(&mut self.errors).unwrap())).unwrap()
    }

    pub(crate) fn error_line(&mut self) -> String {
        (&mut self.errors).lines().next().unwrap().unwrap()
    }

    pub(crate) fn send(&mut self, bytes: &[u8]) {
        self.child.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub(crate) fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Ends its input, and returns its status and the rest of its output. This returns only when standard error has
    /// ended too, and so when every child that shares that stream has.
    pub(crate) fn finish(mut self) -> (ExitStatus, String) {
        let status = self.child.wait().unwrap();
        assert_eq!(std::io::read_to_string(&mut self.errors).unwrap(), "");
        (status, std::io::read_to_string(&mut self.output).unwrap())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
