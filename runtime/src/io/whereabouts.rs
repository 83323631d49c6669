//! Where an open file is now. It may have been renamed or removed since it was opened, and another file may have its name.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

use super::names;

/// Returns a path that leads to the file, unless it has none. That is `opened_as` for as long as it can be.
pub(super) fn path_of(file: &File, opened_as: &str) -> Option<String> {
    let own = file.metadata().ok()?;
    let leads_there = |path: &String| {
        fs::metadata(names::to_system(path)).is_ok_and(|found| (found.dev(), found.ino()) == (own.dev(), own.ino()))
    };
    let renamed = || fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok().map(names::to_script);
    Some(opened_as.to_owned()).filter(leads_there).or_else(|| renamed().filter(leads_there))
}
