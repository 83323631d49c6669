//! Starting `vm` in the surroundings that a test is about.
#![expect(unsafe_code, reason = "the tests make system calls")]

use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use crate::process::interrupt::interruptible;
use crate::process::{Folder, Run, finish};

pub(crate) const ENGINES: [&str; 2] = ["jit", "interp"];
pub(crate) const MIB: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Setup {
    Usual,
    AddressSpace(u64),
    Data(u64),
    FileSize(u64),
    OneCpu,
    Ignoring(i32),
}

impl Setup {
    /// Between `fork` and `exec`, so it makes system calls and nothing else.
    fn apply(self) -> io::Result<()> {
        // SAFETY: each call is given the address and the size of a local value of the type that it takes.
        let result = unsafe {
            let limit = |resource, bytes| libc::setrlimit(resource, &libc::rlimit { rlim_cur: bytes, rlim_max: bytes });
            match self {
                Setup::Usual => 0,
                Setup::AddressSpace(bytes) => limit(libc::RLIMIT_AS, bytes),
                Setup::Data(bytes) => limit(libc::RLIMIT_DATA, bytes),
                Setup::FileSize(bytes) => limit(libc::RLIMIT_FSIZE, bytes),
                Setup::OneCpu => {
                    let mut cpus: libc::cpu_set_t = std::mem::zeroed();
                    libc::CPU_SET(libc::sched_getcpu() as usize, &mut cpus);
                    libc::sched_setaffinity(0, size_of_val(&cpus), &cpus)
                }
                Setup::Ignoring(signal) => i32::from(libc::signal(signal, libc::SIG_IGN) == libc::SIG_ERR),
            }
        };
        if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    /// The command that runs the folder's `a.kl`.
    pub(crate) fn command(self, folder: &Folder, options: &[&str]) -> Command {
        let mut command = folder.command(&[options, &["a.kl"]].concat());
        interruptible(&mut command);
        // SAFETY: `apply` takes no lock and allocates nothing.
        unsafe { command.pre_exec(move || self.apply()) };
        command
    }

    pub(crate) fn run(self, options: &[&str], source: &str) -> Run {
        finish(&mut self.command(&Folder::with("a.kl", source), options))
    }

    pub(crate) fn start(self, options: &[&str], source: &str) -> Script {
        let folder = Folder::with("a.kl", source);
        let mut child = self.command(&folder, options).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Script { output: BufReader::new(child.stdout.take().unwrap()), child, folder }
    }
}

/// A running script, which is killed if a test leaves it behind.
pub(crate) struct Script {
    pub(crate) child: Child,
    pub(crate) output: BufReader<ChildStdout>,
    pub(crate) folder: Folder,
}

impl Script {
    pub(crate) fn line(&mut self) -> String {
        (&mut self.output).lines().next().expect("the output has ended").unwrap()
    }

    pub(crate) fn signal(&self, signal: i32) {
        // SAFETY: `kill` takes no pointer, and the child has not been reaped, so the number is still its own.
        assert_eq!(unsafe { libc::kill(self.child.id() as i32, signal) }, 0);
    }

    /// Lets the process map only this much more from now on.
    pub(crate) fn leave_room_for(&self, bytes: u64) {
        // For a moment, a thread that is starting has more mapped than it keeps.
        eventually("all threads to sleep", || self.of_threads("status").all(|status| status.contains("State:\tS")));
        let bytes = (self.status("VmSize") << 10) + bytes;
        let limit = libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
        // SAFETY: one pointer is to a whole `rlimit`, and the other may be null. The child has not been reaped.
        assert_eq!(unsafe { libc::prlimit(self.child.id() as i32, libc::RLIMIT_AS, &limit, std::ptr::null_mut()) }, 0);
    }

    /// A number from the process's status, such as `VmRSS` in KiB.
    pub(crate) fn status(&self, name: &str) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap();
        line.split_whitespace().next().unwrap().parse().unwrap()
    }

    pub(crate) fn workers(&self) -> usize {
        self.of_threads("comm").filter(|name| name == "worker\n").count()
    }

    /// The text of this file of `/proc` for each thread.
    fn of_threads(&self, file: &str) -> impl Iterator<Item = String> {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap();
        threads.filter_map(move |thread| std::fs::read_to_string(thread.ok()?.path().join(file)).ok())
    }

    /// Waits until the script has written a file, and gives its text.
    pub(crate) fn file(&self, name: &str) -> String {
        let read = || std::fs::read_to_string(self.folder.path().join(name)).unwrap_or_default();
        eventually(name, || !read().is_empty());
        read()
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// The limit is only there to end a test that hangs.
pub(crate) fn eventually(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "still waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A count that `--stats` has shown.
pub(crate) fn stat(run: &Run, name: &str) -> u64 {
    let line = run.stderr.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    line.unwrap_or_else(|| panic!("no {name} in {run:?}")).parse().unwrap()
}
