//! `--profile`: samples the one run of the process, and reports on it however that ends.

mod speedscope;
mod summary;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kl_vm::tooling::{Profiler, Script, process_time};
use parking_lot::Mutex;

use crate::output_files::create_output;
use crate::process;
use crate::report::{refuse, say};

/// The main thread finishes this, or else the thread that answers a signal. Whichever comes second waits for the file.
static RECORDING: Mutex<Option<Recording>> = Mutex::new(None);

struct Recording {
    profiler: Profiler,
    file: File,
    path: PathBuf,
    title: String,
}

/// A profile that has been asked for. It is made just before the script is compiled, so as to measure that.
pub(crate) struct Requested<'a> {
    path: &'a Path,
    began: Duration,
}

impl<'a> Requested<'a> {
    pub(crate) fn new(path: &'a Path) -> Requested<'a> {
        Requested { path, began: process_time() }
    }

    /// Begins to sample, or shows why it cannot and returns the exit status.
    pub(crate) fn start(self, script: &Script, source: &Path) -> Result<(), u8> {
        let profiler = script
            .profile(process_time() - self.began)
            .map_err(|error| refuse(format_args!("cannot take a profile: {error}")))?;
        let file = create_output("profile", self.path)?;
        *RECORDING.lock() =
            Some(Recording { profiler, file, path: self.path.into(), title: source.display().to_string() });
        process::before_fatal_signal(|| save().map(|saved| saved.unwrap_or_else(|error| error)));
        Ok(())
    }
}

/// Writes the profile and shows its summary, if one is being taken. Returns the exit status, given that of the run.
pub(crate) fn finish(status: u8) -> u8 {
    match save() {
        None => status,
        Some(Ok(summary)) => {
            say(format_args!("{summary}"));
            status
        }
        Some(Err(error)) => {
            say(format_args!("{error}"));
            status.max(1)
        }
    }
}

/// Writes the file, unless that has been done. Returns the summary, or the message of an error.
fn save() -> Option<Result<String, String>> {
    let mut recording = RECORDING.lock();
    let Recording { profiler, file, path, title } = recording.take()?;
    let profile = profiler.finish();
    let failure = |error: io::Error| format!("error: cannot write the profile to {}: {error}", path.display());
    Some(speedscope::write(&profile, &title, file).map(|()| summary::of(&profile, &path)).map_err(failure))
}
