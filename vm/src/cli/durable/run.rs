//! Starts a durable program, or goes on with one.

use std::ffi::{OsStr, OsString};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use kl_vm::tooling::{Launch, Options, Snapshot, Source, StartError, Store, StoreError, names};

use super::{compile_to_run, has_finished, not_resumed, quoted, refuse, say_finished, unusable};
use crate::arguments::Running;
use crate::load::{not_started, options_of_one_run, run_to_end, show_stats};
use crate::process;
use crate::profile::Requested;
use crate::report::say;
use crate::script_files::has_script_extension;

/// `words` are the script and its arguments. Without them, the stored source goes on. Returns the exit status.
pub(crate) fn run(
    folder: &Path,
    words: Option<&[OsString]>,
    running: &Running,
    timeline: Option<&Path>,
    profile: Option<&Path>,
) -> Result<u8, u8> {
    // In `vm --durable job.kl x` the folder was left out.
    if has_script_extension(folder) && !folder.is_dir() {
        return Err(refuse(format_args!(
            "{} is the name of a script; write `vm --durable DIR FILE`",
            folder.display()
        )));
    }
    let (store, snapshot) = Store::take(folder, words.is_some()).map_err(unusable(folder))?;
    let (source, arguments) = match (words, &snapshot) {
        (_, Some(snapshot)) if has_finished(snapshot) => return finish(folder, store, snapshot),
        (Some(words), _) => {
            (Source::File(Path::new(&words[0])), Vec::from_iter(words[1..].iter().map(names::to_script)))
        }
        (None, Some(snapshot)) => (Source::Stored(&snapshot.launch), snapshot.launch.arguments.clone()),
        (None, None) => return Err(unusable(folder)(StoreError::Empty)),
    };
    if let Some(first) = snapshot.as_ref().map(|it| &it.launch.arguments).filter(|first| **first != arguments) {
        return Err(refuse(format_args!(
            "{} was started with the arguments {first:?}, and not {arguments:?}\nhelp: `vm durable resume {}` goes on with those",
            folder.display(),
            quoted(folder)
        )));
    }
    let profile = profile.map(Requested::new);
    let (script, launch) = compile_to_run(source, snapshot.is_some(), running)?;
    // The process ends right after this run, so freeing the script would only cost time.
    let script = ManuallyDrop::new(script);
    if let Some(profile) = profile {
        profile.start(&script, Path::new(OsStr::from_bytes(&launch.root)))?;
    }
    let options =
        Options { process: Some(process::hooks()), ..options_of_one_run(running, timeline, arguments.clone())? };
    let launch = Launch { arguments, working_folder: enter_working_folder(folder, snapshot.as_ref())?, ..launch };
    let main = script.entries().next().expect("a script that compiles has a `main`");
    let run = main.new_durable_run(options, launch, Some(store), snapshot.as_ref());
    let run = run.map_err(|error| not_resumed(folder, source, error))?;
    drop(snapshot);
    process::set_latest_run(&run.handle(), None);
    let result = run_to_end(run, None).map_err(not_started)?;
    if running.stats {
        show_stats(&script, &result);
    }
    if result.can_be_resumed {
        say(format_args!(
            "note: {} keeps the last checkpoint, and the same command goes on from there",
            folder.display()
        ));
    }
    Ok(result.status)
}

/// Goes to the working folder of the first start, and returns that.
fn enter_working_folder(folder: &Path, snapshot: Option<&Snapshot>) -> Result<Vec<u8>, u8> {
    let Some(snapshot) = snapshot else {
        let current =
            std::env::current_dir().map_err(|error| refuse(format_args!("cannot find the working folder: {error}")))?;
        return Ok(current.into_os_string().into_vec());
    };
    let first = Path::new(OsStr::from_bytes(&snapshot.launch.working_folder));
    std::env::set_current_dir(first).map_err(|error| {
        refuse(format_args!("cannot resume {} in its working folder, {}: {error}", folder.display(), first.display()))
    })?;
    Ok(snapshot.launch.working_folder.clone())
}

/// A crash may have come between the last commit of a program and the writing of its last output.
fn finish(folder: &Path, mut store: Store, snapshot: &Snapshot) -> Result<u8, u8> {
    if snapshot.has_journal() {
        enter_working_folder(folder, Some(snapshot))?;
        let not_written = |failure| not_resumed(folder, Source::Stored(&snapshot.launch), StartError::Journal(failure));
        snapshot.repeat_journal().map_err(not_written)?;
        store.connect().and_then(|()| store.clear_journal()).map_err(unusable(folder))?;
    }
    Ok(say_finished(folder))
}
