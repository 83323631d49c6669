//! `vm --durable`, and the commands of `vm durable`.

mod arguments;
mod run;
mod status;

use std::ffi::OsString;
use std::path::Path;

use kl_vm::tooling::{
    Bytecode, Folder, Launch, LoadError, Outcome, Script, Sender, Snapshot, Source, StartError, StoreError,
};

use self::arguments::{DurableCli, DurableCommand};
pub(crate) use self::run::run;
use crate::arguments::Running;
use crate::load::{new_stack, not_started, with_engine};
use crate::report::{REJECTED, print, refuse, reject, say};

/// Returns the exit status.
pub(crate) fn command(words: Vec<OsString>) -> u8 {
    let cli = DurableCli::read(words);
    let running = &cli.running;
    let done = match &cli.command {
        DurableCommand::Resume { folder } => run(folder, None, running, None, None),
        DurableCommand::Status { folder, json } => status::show(folder, *json, running),
        DurableCommand::Send { folder, name, json, id } => send(folder, name, json, id.as_deref(), running),
        DurableCommand::Cancel { folder } => cancel(folder),
        DurableCommand::Check { folder, file } => check(folder, file, running),
    };
    done.unwrap_or_else(|status| status)
}

fn unusable(folder: &Path) -> impl Fn(StoreError) -> u8 {
    move |error| {
        refuse(format_args!("cannot use {}: {error}", folder.display()));
        match error {
            StoreError::Newer(_) => {
                say(format_args!("help: use the release of `vm` that has written it, or a later one"))
            }
            StoreError::Damaged(_) => {
                say(format_args!("help: restore the whole folder from a copy, or remove it to start anew"))
            }
            _ => {}
        }
        REJECTED
    }
}

fn quoted(folder: &Path) -> String {
    let path = folder.to_string_lossy();
    shlex::try_quote(&path).map_or_else(|_| path.to_string(), String::from)
}

/// Shows why a checkpoint cannot go on with a source, and returns the exit status.
fn not_resumed(folder: &Path, source: Source<'_>, error: StartError) -> u8 {
    match (error, source) {
        (StartError::Load(LoadError::Refused(reason)), Source::File(file)) => refuse(format_args!(
            "{} cannot resume {}: {reason}\nhelp: `vm durable resume {}` goes on with the stored source",
            file.display(),
            folder.display(),
            quoted(folder)
        )),
        (StartError::Load(LoadError::Refused(reason)), Source::Stored(_)) => {
            refuse(format_args!("cannot resume {}: {reason}", folder.display()))
        }
        (StartError::Load(LoadError::Damaged(cause)), _) => unusable(folder)(StoreError::Damaged(cause)),
        (StartError::Store(error), _) => unusable(folder)(error),
        (StartError::Journal(failure), _) => {
            refuse(format_args!("cannot resume {}: {}", folder.display(), failure.error().message))
        }
        (StartError::Scheduler(error), _) => not_started(error),
    }
}

/// A script that is only looked at needs no JIT.
fn compile_to_look(source: Source<'_>, running: &Running) -> Result<Script, u8> {
    Ok(Bytecode::durable(source, true, running.passes(), new_stack).map_err(reject)?.0.interpreted(None))
}

fn compile_to_run(source: Source<'_>, is_resumed: bool, running: &Running) -> Result<(Script, Launch), u8> {
    let (bytecode, launch) = Bytecode::durable(source, is_resumed, running.passes(), new_stack).map_err(reject)?;
    Ok((with_engine(bytecode, running)?, launch))
}

fn open(path: &Path, with_rows: bool) -> Result<(Folder, Snapshot, bool), u8> {
    let folder = Folder::open(path, false).map_err(unusable(path))?;
    let (snapshot, is_running) = folder.read(with_rows).map_err(unusable(path))?;
    Ok((folder, snapshot, is_running))
}

fn has_finished(snapshot: &Snapshot) -> bool {
    matches!(snapshot.outcome, Some(Outcome::Finished { .. }))
}

fn say_finished(folder: &Path) -> u8 {
    say(format_args!("the program in {} has finished; to run it again, remove that folder", folder.display()));
    0
}

fn send(path: &Path, name: &str, json: &str, key: Option<&str>, running: &Running) -> Result<u8, u8> {
    let (folder, snapshot, _) = open(path, false)?;
    let (sender, source) = (Sender(&folder), Source::Stored(&snapshot.launch));
    let not_sent =
        |cause: &str| refuse(format_args!("cannot send to the inbox {name:?} of {}: {cause}", path.display()));
    if key.map(|key| sender.has_key(name, key)).transpose().map_err(unusable(path))? == Some(true) {
        return Ok(0);
    }
    let inboxes = snapshot.inboxes();
    let Some(&(_, ty)) = inboxes.iter().find(|(open, _)| open == name) else {
        return Err(not_sent(if has_finished(&snapshot) {
            "the program has finished"
        } else {
            "the program has not opened it yet"
        }));
    };
    let misfit = compile_to_look(source, running)?.misfit(&snapshot, ty, json);
    if let Some(cause) = misfit.map_err(|error| not_resumed(path, source, StartError::Load(error)))? {
        return Err(not_sent(&cause));
    }
    if sender.send(name, json, key).map_err(unusable(path))? {
        Ok(0)
    } else {
        Err(not_sent("the program has finished"))
    }
}

fn cancel(path: &Path) -> Result<u8, u8> {
    let (folder, _, is_running) = open(path, false)?;
    if !Sender(&folder).cancel().map_err(unusable(path))? {
        say_finished(path);
    } else if !is_running {
        say(format_args!(
            "the program is not running; `vm durable resume {}` cancels it and runs its `defer`s",
            quoted(path)
        ));
    }
    Ok(0)
}

fn check(path: &Path, file: &Path, running: &Running) -> Result<u8, u8> {
    let (_, snapshot, _) = open(path, true)?;
    let script = compile_to_look(Source::File(file), running)?;
    if has_finished(&snapshot) {
        return Ok(say_finished(path));
    }
    script.look_at(&snapshot, 0).map_err(|error| not_resumed(path, Source::File(file), error))?;
    Ok(print(&format!("{} can resume {}\n", file.display(), path.display())))
}
