//! Runs `vm` as a user would, in a folder of its own.
#![allow(dead_code, reason = "each test program uses its own part of this")]

pub(crate) mod background;
pub(crate) mod budget;
pub(crate) mod certificates;
pub(crate) mod interrupt;
pub(crate) mod nats;
pub(crate) mod optional;
pub(crate) mod round_robin;

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use budget::{Deadline, OutOfTime};

/// Only there to end a run that hangs.
const PATIENCE: Duration = Duration::from_secs(300);
/// The same for a run with a deadline. It is shorter, so that a hang fails the test before the deadline excuses it.
const TIMED_PATIENCE: Duration = Duration::from_secs(40);

/// The `vm` to test. `KL_VM` names another build of it, such as a release build.
pub(crate) fn binary() -> PathBuf {
    std::env::var_os("KL_VM").map_or(env!("CARGO_BIN_EXE_vm").into(), PathBuf::from)
}

pub(crate) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A number from the environment, which is how the long form of a test asks for more.
pub(crate) fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// How many times slower than usual `vm` may be, as under valgrind.
pub(crate) fn slowdown() -> u32 {
    setting("KL_SLOWDOWN", 1) as u32
}

pub(crate) struct Folder(tempfile::TempDir);

#[derive(Debug, PartialEq)]
pub(crate) struct Run {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Folder {
    pub(crate) fn with(name: &str, content: impl AsRef<[u8]>) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.write(name, content);
        folder
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// A test that names the JIT is about compiled code, so it gets that from the start unless it says otherwise.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary());
        if arguments.windows(2).any(|pair| pair == ["--engine", "jit"]) && !arguments.contains(&"--compile-after") {
            command.args(["--compile-after", "0"]);
        }
        command.args(arguments).current_dir(self.path()).stdin(Stdio::null());
        command
    }

    pub(crate) fn vm(&self, arguments: &[&str]) -> Run {
        finish(&mut self.command(arguments))
    }

    pub(crate) fn vm_before(&self, deadline: Deadline, arguments: &[&str]) -> Result<Run, OutOfTime> {
        finish_before(deadline, &mut self.command(arguments))
    }
}

/// Runs a command to its end, which must not be by a signal.
pub(crate) fn finish(command: &mut Command) -> Run {
    finish_before(Deadline::NONE, command).unwrap()
}

fn finish_before(deadline: Deadline, command: &mut Command) -> Result<Run, OutOfTime> {
    let Output { status, stdout, stderr } = output_before(deadline, command)?;
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let status = status.code().unwrap_or_else(|| panic!("{command:?} ended with {status}\n{stderr}"));
    Ok(Run { status, stdout, stderr })
}

/// Runs a command until it ends or the deadline passes. A command that hangs is killed, and its status says so.
pub(crate) fn output_before(deadline: Deadline, command: &mut Command) -> Result<Output, OutOfTime> {
    deadline.check()?;
    let outputs = [(); 2].map(|()| tempfile::tempfile().unwrap());
    let mut child =
        command.stdout(outputs[0].try_clone().unwrap()).stderr(outputs[1].try_clone().unwrap()).spawn().unwrap();
    let patience = if deadline == Deadline::NONE { PATIENCE } else { TIMED_PATIENCE } * slowdown();
    let start = Instant::now();
    let mut in_time = Ok(());
    while in_time.is_ok() && child.try_wait().unwrap().is_none() && start.elapsed() < patience {
        std::thread::sleep(Duration::from_millis(2));
        in_time = deadline.check();
    }
    _ = child.kill();
    let status = child.wait().unwrap();
    in_time?;
    let [stdout, stderr] = outputs.map(read_from_start);
    Ok(Output { status, stdout, stderr })
}

fn read_from_start(mut file: File) -> Vec<u8> {
    let mut bytes = Vec::new();
    file.rewind().unwrap();
    file.read_to_end(&mut bytes).unwrap();
    bytes
}

/// Runs a script on both engines, which must agree and free every object.
pub(crate) fn run_script(source: impl AsRef<[u8]>) -> Run {
    let folder = Folder::with("script.kl", source);
    let [jit, interp] = ["jit", "interp"]
        .map(|engine| folder.vm(&["--check-leaks", "--workers", "1", "--engine", engine, "script.kl"]));
    assert_eq!(jit, interp);
    jit
}
