//! What `/proc` tells of other processes. Where there is no `/proc`, a process seems to have no child and a group no member.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Cursor, Read, Write};
use std::os::unix::ffi::OsStrExt;

use libc::pid_t;

use super::process::send_signal;

/// Each generation is a level of recursion.
const MAX_GENERATIONS: usize = 32;

/// Kills a process and its descendants. This does not allocate.
pub(super) fn kill(root: pid_t) {
    kill_generations(root, MAX_GENERATIONS);
}

fn kill_generations(id: pid_t, generations: usize) {
    // A stopped process starts no further child, and reaps none whose id could then be reused.
    send_signal(id, libc::SIGSTOP);
    let mut list = [0; 2048];
    let length = if generations > 0 { read_children(id, &mut list).unwrap_or(0) } else { 0 };
    // A space follows each id, so an id without one has been cut short.
    let ids = str::from_utf8(&list[..length]).unwrap_or_default().split_inclusive(' ');
    for child in ids.filter_map(|word| word.strip_suffix(' ')?.parse().ok()) {
        kill_generations(child, generations - 1);
    }
    send_signal(id, libc::SIGKILL);
}

fn read_children(id: pid_t, list: &mut [u8]) -> std::io::Result<usize> {
    let mut path = Cursor::new([0; 64]);
    write!(path, "/proc/{id}/task/{id}/children")?;
    File::open(OsStr::from_bytes(&path.get_ref()[..path.position() as usize]))?.read(list)
}

/// The groups with a process that has yet to exit. A signal of zero would also count those that await reaping. Finding
/// them reads a file for each process, so that is done at the first question and serves for the later ones.
#[derive(Default)]
pub(crate) struct LiveGroups(OnceCell<BTreeSet<pid_t>>);

impl LiveGroups {
    pub(super) fn contains(&self, group: pid_t) -> bool {
        self.0.get_or_init(find_live_groups).contains(&group)
    }
}

fn find_live_groups() -> BTreeSet<pid_t> {
    let Ok(entries) = fs::read_dir("/proc") else { return BTreeSet::new() };
    let processes = entries.flatten().filter(|entry| entry.file_name().as_bytes().iter().all(u8::is_ascii_digit));
    processes.filter_map(|entry| live_group(&fs::read(entry.path().join("stat")).ok()?)).collect()
}

/// The status reads `id (name) state parent group …`, and the name may hold anything.
fn live_group(status: &[u8]) -> Option<pid_t> {
    let after_name = status.rsplit(|&byte| byte == b')').next()?;
    let mut fields = str::from_utf8(after_name).ok()?.split_whitespace();
    if matches!(fields.next()?, "Z" | "X") { None } else { fields.nth(1)?.parse().ok() }
}
