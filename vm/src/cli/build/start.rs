//! The start of a tool, which finds the bundle in its own file and runs that.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::mem::ManuallyDrop;

use kl_vm::tooling::{Bundle, Options, names};

use super::marker::Marker;
use crate::arguments::Running;
use crate::load::{new_run, new_stack, not_started, options_of_one_run, run_to_end, with_engine};
use crate::process::executed_path;
use crate::report::{REJECTED, refuse, reject, say};

/// Returns the exit status if this executable is a tool, and `None` if it is `vm`.
pub(crate) fn run_if_built() -> Option<u8> {
    Marker::own().map(|marker| run(&marker).unwrap_or_else(|status| status))
}

fn run(marker: &Marker) -> Result<u8, u8> {
    let path = executed_path().and_then(|path| std::path::absolute(&path).or(Ok(path))).unwrap_or_default();
    let bytes = read_bundle(marker)
        .map_err(|error| refuse(format_args!("cannot read the script in {}: {error}", path.display())))?;
    let Some(bundle) = marker.matches(&bytes).then(|| Bundle::decode(&bytes)).flatten() else {
        say(format_args!("error: {} is damaged: the script at its end is missing or has changed", path.display()));
        say(format_args!("help: build it again with `vm build`; for a smaller tool, run `strip` on `vm` first"));
        return Err(REJECTED);
    };
    let running = Running::default();
    // The process ends right after this run, so freeing the script would only cost time.
    let script = ManuallyDrop::new(with_engine(bundle.compile(new_stack).map_err(reject)?, &running)?);
    let main = script.entries().next().expect("a script that compiles has a `main`");
    let arguments = std::env::args_os().skip(1).map(names::to_script).collect();
    let options = Options { script_path: Some(path), ..options_of_one_run(&running, None, arguments)? };
    let result = new_run(main, options, None).and_then(|run| run_to_end(run, None)).map_err(not_started)?;
    Ok(result.status)
}

fn read_bundle(marker: &Marker) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (open_own_executable()?, Vec::new());
    file.seek(SeekFrom::Start(marker.offset))?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Linux has a name for the file that is running, which holds even if another file has taken its path since.
pub(super) fn open_own_executable() -> io::Result<File> {
    File::open("/proc/self/exe").or_else(|_| File::open(executed_path()?))
}
