//! Runs `vm` as a user would, in a folder of its own.
#![allow(dead_code, reason = "each test program uses its own part of this")]

use std::fs::{self, File};
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// Only there to end a run that hangs.
const PATIENCE: Duration = Duration::from_secs(300);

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

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary());
        command.args(arguments).current_dir(self.path()).stdin(Stdio::null());
        command
    }

    pub(crate) fn vm(&self, arguments: &[&str]) -> Run {
        finish(&mut self.command(arguments))
    }
}

/// Runs a command to its end, which must not be by a signal.
pub(crate) fn finish(command: &mut Command) -> Run {
    let outputs = [(); 2].map(|()| tempfile::tempfile().unwrap());
    let mut child =
        command.stdout(outputs[0].try_clone().unwrap()).stderr(outputs[1].try_clone().unwrap()).spawn().unwrap();
    let start = Instant::now();
    while child.try_wait().unwrap().is_none() && start.elapsed() < PATIENCE * slowdown() {
        std::thread::sleep(Duration::from_millis(2));
    }
    _ = child.kill();
    let status = child.wait().unwrap();
    let read = |mut file: File| file.rewind().and_then(|()| std::io::read_to_string(file)).unwrap();
    let [stdout, stderr] = outputs.map(read);
    Run { status: status.code().unwrap_or_else(|| panic!("{command:?} ended with {status}\n{stderr}")), stdout, stderr }
}

/// Runs a script on both engines, which must agree and free every object.
pub(crate) fn run_script(source: impl AsRef<[u8]>) -> Run {
    let folder = Folder::with("script.kl", source);
    let [jit, interp] = ["jit", "interp"]
        .map(|engine| folder.vm(&["--check-leaks", "--workers", "1", "--engine", engine, "script.kl"]));
    assert_eq!(jit, interp);
    jit
}
