//! The natives of the module `fs`.

use std::os::unix::fs::MetadataExt;

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::io::File;
use kl_runtime::io::reader::{AnyReader, Reader};
use kl_runtime::io::writer::Writer;
use kl_runtime::scheduler::Worker;
use kl_runtime::task::future::finish_future;
use kl_runtime::value::{Handle, List, Text};

use super::gates::{inode, is_there, may_be_repeat};
use crate::abi::{AsyncResult, HandleType, Name, NativeCall, Utf8, natives, ready, wait, wait_for, wait_on};

impl HandleType for Reader<File> {
    const NAME: &str = "File";
}

fn permissions(mode: i64) -> Fallible<u32> {
    match mode {
        0..=0o7777 => Ok(mode as u32),
        _ => Err(Failure::new("value", format!("a mode is from 0 to 0o7777, and {mode} is not"))),
    }
}

natives!(
    #[native("fs.read", finish = finish_future)]
    fn read_text(worker: &mut Worker, call: &NativeCall, path: Name<'_>) -> AsyncResult<Utf8> {
        let reading = worker.io().files().read_text(path.into());
        wait_for(worker, call, &path, async { Utf8::checked(reading.await?) })
    }

    #[native("fs.read_bytes", finish = finish_future)]
    fn read_bytes(worker: &mut Worker, call: &NativeCall, path: Name<'_>) -> AsyncResult<Text> {
        let reading = worker.io().files().read_bytes(path.into());
        wait_for(worker, call, &path, reading)
    }

    #[native("fs.create", finish = finish_future)]
    fn create(
        worker: &mut Worker,
        call: &NativeCall,
        path: Name<'_>,
        append: bool,
        mode: i64,
    ) -> AsyncResult<Handle<Writer>> {
        let creating = worker.io().files().create(path.into(), append, permissions(mode)?);
        wait_for(worker, call, &path, async { creating.await.map(Handle::new) })
    }

    #[native("fs.write_bytes", finish = finish_future)]
    fn write_bytes(worker: &mut Worker, call: &NativeCall, path: Name<'_>, data: &[u8], mode: i64) -> AsyncResult<()> {
        let writing = worker.io().files().write(path.into(), data.into(), permissions(mode)?);
        wait_for(worker, call, &path, writing)
    }

    #[native("fs.write_atomic_bytes", finish = finish_future)]
    fn write_atomic_bytes(
        worker: &mut Worker,
        call: &NativeCall,
        path: Name<'_>,
        data: &[u8],
        mode: i64,
    ) -> AsyncResult<()> {
        let writing = worker.io().files().write_atomic(path.into(), data.into(), permissions(mode)?);
        wait_for(worker, call, &path, writing)
    }

    #[native("fs.copy", finish = finish_future)]
    fn copy(worker: &mut Worker, call: &NativeCall, from: Name<'_>, to: Name<'_>) -> AsyncResult<()> {
        let copying = worker.io().files().copy(from.into(), to.into());
        wait_for(worker, call, &(from, to), copying)
    }

    #[native("fs.chmod", finish = finish_future)]
    fn chmod(worker: &mut Worker, call: &NativeCall, path: Name<'_>, mode: i64) -> AsyncResult<()> {
        let changing = worker.io().files().chmod(path.into(), permissions(mode)?);
        wait_for(worker, call, &path, changing)
    }

    #[native("fs.set_modified", finish = finish_future)]
    fn set_modified(worker: &mut Worker, call: &NativeCall, path: Name<'_>, ms: i64) -> AsyncResult<()> {
        let changing = worker.io().files().set_modified(path.into(), ms);
        wait_for(worker, call, &path, changing)
    }

    #[native("fs.symlink", finish = finish_future)]
    fn symlink(worker: &mut Worker, call: &NativeCall, target: &str, link: Name<'_>) -> AsyncResult<()> {
        if may_be_repeat(worker) && is_there(link.as_str()) {
            return ready(call, ());
        }
        let linking = worker.io().files().symlink(target.into(), link.into());
        wait_for(worker, call, &link, linking)
    }

    #[native("fs.hard_link", finish = finish_future)]
    fn hard_link(worker: &mut Worker, call: &NativeCall, target: &str, link: Name<'_>) -> AsyncResult<()> {
        if may_be_repeat(worker) && is_there(link.as_str()) {
            return ready(call, ());
        }
        let linking = worker.io().files().hard_link(target.into(), link.into());
        wait_for(worker, call, &link, linking)
    }

    #[native("fs.read_link", finish = finish_future)]
    fn read_link(worker: &mut Worker, call: &NativeCall, path: Name<'_>) -> AsyncResult<Utf8> {
        let reading = worker.io().files().read_link(path.into());
        wait_for(worker, call, &path, async { Utf8::new(reading.await?) })
    }

    #[native("fs.walk", finish = finish_future)]
    fn walk(worker: &mut Worker, call: &NativeCall, dir: Name<'_>, exclude: &List) -> AsyncResult<List> {
        let exclude = exclude.iter().filter_map(|pattern| pattern.as_string()).map(String::from).collect();
        let walking = worker.io().files().walk(dir.into(), exclude);
        let shape = call.result;
        wait_for(worker, call, &dir, async move { List::of_strings(shape, walking.await?) })
    }

    #[native("fs.glob", finish = finish_future)]
    fn glob(worker: &mut Worker, call: &NativeCall, pattern: Name<'_>) -> AsyncResult<List> {
        let searching = worker.io().files().glob(pattern.into());
        let shape = call.result;
        wait_for(worker, call, &pattern, async move { List::of_strings(shape, searching.await?) })
    }

    #[native("fs.append_bytes", finish = finish_future)]
    fn append_bytes(worker: &mut Worker, call: &NativeCall, path: Name<'_>, data: &[u8]) -> AsyncResult<()> {
        // In a durable run, the checkpoint that the gate has waited for appends to a file.
        if worker.mark().is_some() {
            return worker.finish_append(path.as_str()).and_then(|()| ready(call, ()));
        }
        let appending = worker.io().files().append(path.into(), data.into());
        wait_for(worker, call, &path, appending)
    }

    #[native("fs.exists", finish = finish_future)]
    fn exists(worker: &mut Worker, call: &NativeCall, path: Name<'_>) -> AsyncResult<bool> {
        let found = worker.io().files().metadata(path.into());
        wait_for(worker, call, &path, async { Ok(found.await?.is_some()) })
    }

    #[native("fs.is_dir", finish = finish_future)]
    fn is_dir(worker: &mut Worker, call: &NativeCall, path: Name<'_>) -> AsyncResult<bool> {
        let found = worker.io().files().metadata(path.into());
        wait_for(worker, call, &path, async { Ok(found.await?.is_some_and(|found| found.is_dir())) })
    }

    #[native("fs.list", finish = finish_future)]
    fn list(worker: &mut Worker, call: &NativeCall, path: Name<'_>) -> AsyncResult<List> {
        let names = worker.io().files().list(path.into());
        let shape = call.result;
        wait_for(worker, call, &path, async move { List::of_strings(shape, names.await?) })
    }

    #[native("fs.size", finish = finish_future)]
    fn size(worker: &mut Worker, call: &NativeCall, path: Name<'_>) -> AsyncResult<i64> {
        let measuring = worker.io().files().size(path.into());
        wait_for(worker, call, &path, measuring)
    }

    #[native("fs.make_dir", finish = finish_future)]
    fn make_dir(worker: &mut Worker, call: &NativeCall, path: Name<'_>) -> AsyncResult<()> {
        let making = worker.io().files().make_dir(path.into());
        wait_for(worker, call, &path, making)
    }

    #[native("fs.make_temp_dir", finish = finish_future)]
    fn make_temp_dir(worker: &mut Worker, call: &NativeCall) -> AsyncResult<Utf8> {
        let making = worker.io().files().make_temp_dir();
        wait(worker, call, async { Utf8::checked(making.await?) })
    }

    #[native("fs.remove", finish = finish_future)]
    fn remove(worker: &mut Worker, call: &NativeCall, path: Name<'_>) -> AsyncResult<()> {
        if may_be_repeat(worker) && !is_there(path.as_str()) {
            return ready(call, ());
        }
        let removing = worker.io().files().remove(path.into());
        wait_for(worker, call, &path, removing)
    }

    #[native("fs.remove_all", finish = finish_future)]
    fn remove_all(worker: &mut Worker, call: &NativeCall, path: Name<'_>) -> AsyncResult<()> {
        if may_be_repeat(worker) && !is_there(path.as_str()) {
            return ready(call, ());
        }
        let removing = worker.io().files().remove_all(path.into());
        wait_for(worker, call, &path, removing)
    }

    #[native("fs.rename", finish = finish_future)]
    fn rename(worker: &mut Worker, call: &NativeCall, from: Name<'_>, to: Name<'_>) -> AsyncResult<()> {
        if worker.mark().is_some_and(|source| inode(to.as_str()) == Some(source)) {
            return ready(call, ());
        }
        let renaming = worker.io().files().rename(from.into(), to.into());
        wait_for(worker, call, &(from, to), renaming)
    }

    #[native("fs.open", finish = finish_future)]
    fn open(worker: &mut Worker, call: &NativeCall, path: Name<'_>) -> AsyncResult<Handle<Reader<File>>> {
        let opening = worker.io().files().open(path.into());
        wait_for(worker, call, &path, async { opening.await.map(Handle::new) })
    }

    #[native("fs.metadata", finish = finish_future)]
    fn metadata(worker: &mut Worker, call: &NativeCall, path: Name<'_>, follow: bool) -> AsyncResult<(i64, i64, i64)> {
        let found = worker.io().files().stat(path.into(), follow);
        wait_for(worker, call, &path, async {
            let found = found.await?;
            let modified_ms = found.mtime().saturating_mul(1000).saturating_add(found.mtime_nsec() / 1_000_000);
            Ok((found.mode().into(), found.len() as i64, modified_ms))
        })
    }

    #[native("fs.real_path", finish = finish_future)]
    fn real_path(worker: &mut Worker, call: &NativeCall, path: Name<'_>) -> AsyncResult<Utf8> {
        let resolving = worker.io().files().real_path(path.into());
        wait_for(worker, call, &path, async { Utf8::new(resolving.await?) })
    }

    #[native("fs.File.seek", finish = finish_future)]
    fn seek(worker: &mut Worker, call: &NativeCall, file: &Handle<Reader<File>>, offset: i64) -> AsyncResult<()> {
        wait_on(worker, call, file, |file| async move { file.seek(offset).await })
    }

    #[native("fs.File.reader", step = false)]
    fn reader(file: &Handle<Reader<File>>) -> Handle<AnyReader> {
        Handle::new(AnyReader::part_of(file.clone(), |file| &**file))
    }

    #[native("fs.File.close", step = true)]
    fn close(file: &Handle<Reader<File>>) {
        file.close();
    }
);
