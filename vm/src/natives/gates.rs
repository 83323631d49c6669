//! Gates: what a durable program calls before each native that reaches the outside, with that native's arguments.
//!
//! The gate of an effect waits for a checkpoint. A task that was paused in any such native goes on from its gate after a
//! resume.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::io::names;
use kl_runtime::io::reader::AnyReader;
use kl_runtime::io::sqlite::{Database, TransactionId};
use kl_runtime::io::writer::Writer;
use kl_runtime::scheduler::Worker;
use kl_runtime::task::{CheckpointWait, Progress};
use kl_runtime::value::{Handle, ValueRef};

use super::binding;
use super::http::client::optional_reader;
use crate::abi::{Context, LentRest, natives};

/// Returns the name of a native's gate, if it has one. A native that waits for the outside, and is not named here, is taken
/// for an effect.
pub(crate) fn gate_of(native: &str) -> Option<&'static str> {
    let (module, name) = native.split_once('.')?;
    let method = name.rsplit('.').next()?;
    let is_pausable = binding(native).is_some_and(|binding| binding.finish.is_some());
    Some(match (module, name) {
        ("os", "start" | "Child.signal")
        | ("http", "Socket.close" | "Session._respond" | "Session._begin_stream" | "Session._finish_stream") => {
            "durable.before_plain_effect"
        }
        _ if !is_pausable || !matches!(module, "fs" | "io" | "net" | "os" | "http" | "sqlite" | "csv" | "cluster") => {
            return None;
        }
        ("cluster", _) if super::cluster::READS.contains(&name) => "durable.before_read",
        ("cluster", _) => "durable.before_effect",
        ("fs", "remove" | "remove_all") => "durable.before_removal",
        ("fs", "rename") => "durable.before_rename",
        ("fs", "symlink" | "hard_link") => "durable.before_link",
        ("fs", "append_bytes") => "durable.before_append",
        ("fs", "open") | ("http", "open_served_file" | "load_certificate") => "durable.before_path_read",
        ("fs", _) if super::simulation::READS_OF_PATHS.contains(&name) => "durable.before_path_read",
        ("io", "Writer.write_bytes") => "durable.before_write",
        ("io", "copy") => "durable.before_copy",
        ("http", "fetch_head") => "durable.before_upload",
        ("sqlite", "Connection._exec" | "Connection._query" | "Connection._script") => "durable.before_statement",
        ("sqlite", "Connection._begin" | "Connection._roll_back") | ("csv", _) => "durable.before_read",
        _ if method.starts_with("read") || method.trim_start_matches('_').starts_with("wait") => "durable.before_read",
        _ if matches!(method, "accept" | "seek" | "_next" | "_next_request" | "_move_bodies" | "_range") => {
            "durable.before_read"
        }
        _ => "durable.before_effect",
    })
}

fn wait_if(context: &mut Context<'_>, is_effect: bool) -> Fallible<Progress<()>> {
    Ok(if is_effect && context.may_pause() { context.worker.checkpoint() } else { Progress::Ready(()) })
}

/// Finishes the gate of a native that could not have met a cancel in any other run.
fn finish_plain(worker: &mut Worker) -> Fallible<Progress<()>> {
    let progress = worker.finish_checkpoint();
    if matches!(progress, Progress::Ready(CheckpointWait::Resumed)) && worker.take_interruption() {
        worker.current().check_cancel()?;
        // The task is in a `defer`, which no cancel cuts short.
        return Err(Failure::new(
            "interrupted",
            "a crash came during `durable.once`, so its effect may or may not have happened",
        ));
    }
    Ok(progress.map(drop))
}

/// A task that has been cancelled meanwhile does not start its call.
pub(super) fn finish(worker: &mut Worker) -> Fallible<Progress<()>> {
    let progress = finish_plain(worker)?;
    if let Progress::Ready(()) = progress {
        worker.current().check_cancel()?;
    }
    Ok(progress)
}

pub(super) fn inode(path: &str) -> Option<u64> {
    std::fs::symlink_metadata(names::to_system(path)).ok().map(|found| found.ino())
}

pub(super) fn is_there(path: &str) -> bool {
    inode(path).is_some()
}

/// Waits for the checkpoint of a change that fails if it is made twice. The mark is left only if the change can be made.
fn wait_to_change(context: &mut Context<'_>, is_possible: bool) -> Fallible<Progress<()>> {
    context.worker.set_mark(is_possible.then_some(context.worker.resumes() as u64));
    wait_if(context, true)
}

/// Whether the program has been resumed since the gate of such a change, so that it may have been made already.
pub(super) fn may_be_repeat(worker: &Worker) -> bool {
    worker.mark().is_some_and(|resumes| resumes != worker.resumes() as u64)
}

fn is_journalled(writer: ValueRef<'_>) -> bool {
    Handle::<Writer>::from_value(writer).is_some_and(|writer| writer.sink().is_journalled())
}

natives!(
    #[native("durable.before_read", finish = finish, step = false)]
    fn before_read(_arguments: LentRest<'_>) -> Fallible<Progress<()>> {
        Ok(Progress::Ready(()))
    }

    /// A program must find in its files what it has written to them.
    #[native("durable.before_path_read", finish = finish, step = false)]
    fn before_path_read(context: &mut Context<'_>, _arguments: LentRest<'_>) -> Fallible<Progress<()>> {
        let must_wait = context.worker.has_unwritten_files();
        wait_if(context, must_wait)
    }

    #[native("durable.before_effect", finish = finish, step = false)]
    fn before_effect(context: &mut Context<'_>, _arguments: LentRest<'_>) -> Fallible<Progress<()>> {
        wait_if(context, true)
    }

    #[native("durable.before_plain_effect", finish = finish_plain, step = false)]
    fn before_plain_effect(context: &mut Context<'_>, _arguments: LentRest<'_>) -> Fallible<Progress<()>> {
        wait_if(context, true)
    }

    #[native("durable.before_write", finish = finish, step = false)]
    fn before_write(context: &mut Context<'_>, writer: ValueRef<'_>, _rest: LentRest<'_>) -> Fallible<Progress<()>> {
        wait_if(context, !is_journalled(writer))
    }

    /// The mark says that the checkpoint appends the bytes. It does not for a pipe or a device, which have no length.
    #[native("durable.before_append", finish = finish, step = false)]
    fn before_append(context: &mut Context<'_>, path: &str, data: &[u8]) -> Fallible<Progress<()>> {
        let is_file = std::fs::metadata(names::to_system(path)).ok().is_none_or(|found| found.is_file());
        context.worker.set_mark(is_file.then_some(0));
        if is_file {
            context.worker.append_with_checkpoint(path, data);
        }
        wait_if(context, true)
    }

    #[native("durable.before_removal", finish = finish, step = false)]
    fn before_removal(context: &mut Context<'_>, path: &str, _rest: LentRest<'_>) -> Fallible<Progress<()>> {
        wait_to_change(context, is_there(path))
    }

    /// The mark is the inode of the source. If the target has that, the rename has been made.
    #[native("durable.before_rename", finish = finish, step = false)]
    fn before_rename(context: &mut Context<'_>, from: &str, _to: &str) -> Fallible<Progress<()>> {
        context.worker.set_mark(inode(from));
        wait_if(context, true)
    }

    #[native("durable.before_link", finish = finish, step = false)]
    fn before_link(context: &mut Context<'_>, _target: &str, link: &str) -> Fallible<Progress<()>> {
        wait_to_change(context, !is_there(link))
    }

    /// The mark is where the reader started, so that a copy which goes on after a resume counts all its bytes.
    #[native("durable.before_copy", finish = finish, step = false)]
    fn before_copy(context: &mut Context<'_>, reader: ValueRef<'_>, writer: ValueRef<'_>) -> Fallible<Progress<()>> {
        context.worker.set_mark(Handle::<AnyReader>::from_value(reader).and_then(|reader| reader.position()));
        wait_if(context, !is_journalled(writer))
    }

    /// The mark is where the body started, so that a request which is made again sends all of it.
    #[native("durable.before_upload", finish = finish, step = false)]
    fn before_upload(context: &mut Context<'_>, arguments: LentRest<'_>) -> Fallible<Progress<()>> {
        let body =
            arguments.filter(|argument| argument.shape().inside_options().name == "Reader").find_map(optional_reader);
        context.worker.set_mark(body.and_then(|reader| reader.position()));
        wait_if(context, true)
    }

    #[native("durable.before_statement", finish = finish, step = false)]
    fn before_statement(
        context: &mut Context<'_>,
        database: ValueRef<'_>,
        transaction: i64,
        sql: &str,
        _rest: LentRest<'_>,
    ) -> Fallible<Progress<()>> {
        let database = Handle::<Arc<Database>>::from_value(database);
        wait_if(context, database.is_some_and(|database| database.is_effect(TransactionId(transaction), sql)))
    }
);
