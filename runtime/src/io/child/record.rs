//! The record that a durable run keeps of its children, so that the next start can kill those which a crash has left.
//!
//! Each child has an empty file in a folder, named by the boot, its id and its time of start. No other process, before or
//! after, has all three.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::sys::children::kill_left_over;

/// How long a start waits for a killed child to be gone: running beside it against seeming to hang.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

/// Removes its file when it is dropped.
pub(super) struct ChildRecord(PathBuf);

impl ChildRecord {
    /// A child that cannot be recorded runs all the same. It would only not be killed after a crash.
    pub(super) fn make(folder: &Path, id: i32) -> Option<ChildRecord> {
        let path = folder.join(identity(id)?);
        fs::create_dir_all(folder).and_then(|()| fs::File::create(&path)).ok().map(|_| ChildRecord(path))
    }
}

impl Drop for ChildRecord {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}

/// Returns `None` unless the process is alive. Its status reads `id (name) state …`, and the name may hold anything.
fn identity(id: i32) -> Option<String> {
    const START_TIME_FIELD: usize = 19;
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let status = fs::read(format!("/proc/{id}/stat")).ok()?;
    let after_name = str::from_utf8(status.rsplit(|&byte| byte == b')').next()?).ok()?;
    let fields = Vec::from_iter(after_name.split_whitespace());
    let start = fields.get(START_TIME_FIELD).filter(|_| !matches!(fields[0], "Z" | "X"))?;
    Some(format!("{id}.{start}.{}", boot.trim()))
}

/// Kills each recorded child that still runs, with all that it has started, and waits for its end.
pub(crate) fn kill_recorded(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if let Some(id) = name.split('.').next().and_then(|id| id.parse().ok()) {
            let is_alive = || identity(id).is_some_and(|found| found == name);
            if is_alive() {
                kill_left_over(id);
            }
            let start = Instant::now();
            while is_alive() && start.elapsed() < EXIT_TIMEOUT {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        _ = fs::remove_file(entry.path());
    }
}
