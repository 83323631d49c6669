//! The operations on files and folders. Each makes its system calls in one call that it offers to the blocking pool.

mod contents;
mod syncing;
mod temporary;
mod tree;

use std::fs::{self, DirBuilder, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use self::syncing::sync_folder_of;
use self::temporary::Temporary;
use super::file::{File, Input};
use super::file_sink::FileSink;
use super::glob::{Search, Selector};
use super::journal::{Journal, JournalSink};
use super::named_pipe::{self, NamedPipe};
use super::pipe::PipeSink;
use super::poller::Sources;
use super::pool::{Cancellation, Pool};
use super::reader::{self, Reader};
use super::unclosed::Unclosed;
use super::writer::Writer;
use super::{errors, names};
use crate::failure::Fallible;
use crate::memory::{StackSize, on_extra_stack};
use crate::value::Text;

/// A run's access to files. Each operation consumes it, so that the operation's future borrows nothing.
pub struct FileSystem {
    pool: Pool,
    sources: Arc<Sources>,
    unclosed: Arc<Unclosed>,
    /// A durable run has a journal. Each change that it makes is on the disk before its operation returns.
    journal: Option<Arc<Journal>>,
}

impl FileSystem {
    pub(super) fn new(
        pool: Pool,
        sources: Arc<Sources>,
        unclosed: Arc<Unclosed>,
        journal: Option<Arc<Journal>>,
    ) -> FileSystem {
        FileSystem { pool, sources, unclosed, journal }
    }

    async fn on_path<T: Send + 'static>(
        &self,
        operation: &str,
        path: &str,
        call: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Fallible<T> {
        let owned = names::to_system(path);
        let is_pipe_or_device =
            || fs::metadata(names::to_system(path)).is_ok_and(|found| !found.is_file() && !found.is_dir());
        let job = self.pool.offer_or_make(is_pipe_or_device, move || call(owned.as_ref()));
        job.await.map_err(|error| errors::cannot(operation, path, &error))
    }

    /// Does what [`FileSystem::on_path`] does, for a call that changes what is at the path.
    async fn change<T: Send + 'static>(
        &self,
        operation: &str,
        path: &str,
        call: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Fallible<T> {
        let sync = self.syncer();
        self.on_path(operation, path, move |path| call(path).and_then(|result| sync(path).map(|()| result))).await
    }

    fn syncer(&self) -> fn(&Path) -> io::Result<()> {
        if self.journal.is_some() { syncing::sync } else { |_| Ok(()) }
    }

    /// Opens a file again after a resume. This blocks.
    pub(crate) fn reopen(self, path: &str) -> Fallible<Reader<File>> {
        let input =
            regular(path).and_then(|path| Input::open(&path)).map_err(|error| errors::cannot("open", path, &error))?;
        Ok(File::reader(self.pool, path.into(), input))
    }

    /// Does the same for a file that a writer has given `length` bytes, of which the file has had `written`.
    pub(crate) fn reopen_to_write(self, path: &str, appends: bool, length: u64, written: u64) -> Fallible<Writer> {
        let file = regular(path).and_then(|path| OpenOptions::new().write(true).append(appends).open(path));
        let is_whole = |file: &fs::File| appends || file.metadata().is_ok_and(|found| found.len() >= written);
        let cut = || errors::with_code("invalid", "it is shorter than what has been written to it");
        let file = file.and_then(|file| Some(file).filter(is_whole).ok_or_else(cut));
        let file = file.map_err(|error| errors::cannot("open", path, &error))?;
        let journal = self.journal.expect("only a durable run is resumed");
        Ok(Writer::new(JournalSink::new(journal, &self.unclosed, path.into(), file, appends, length)))
    }

    pub async fn open(self, path: String) -> Fallible<Reader<File>> {
        let open = |path: &Path| if named_pipe::is_at(path) { Ok(None) } else { Input::open(path).map(Some) };
        if let Some(input) = self.on_path("open", &path, open).await? {
            return Ok(File::reader(self.pool, path, input));
        }
        let pipe = NamedPipe::open(&self.pool, &self.sources, names::to_system(&path).into()).await;
        let pipe = pipe.map_err(|error| errors::cannot("open", &path, &error))?;
        Ok(File::pipe_reader(self.pool, path, pipe))
    }

    pub async fn read_bytes(self, path: String) -> Fallible<Text> {
        Text::new(self.on_path("read", &path, contents::read_whole).await?)
    }

    pub async fn read_text(self, path: String) -> Fallible<Text> {
        let bytes = self.on_path("read", &path, contents::read_whole).await?;
        Text::new(reader::as_text(&bytes).map_err(|error| errors::cannot("read", &path, &error))?)
    }

    pub async fn create(self, path: String, append: bool, mode: u32) -> Fallible<Writer> {
        let opening = self.change("create", &path, move |path| {
            if named_pipe::is_at(path) {
                return Ok(None);
            }
            let file = open_to_write(path, append, mode)?;
            let may_stall = !file.metadata()?.is_file();
            Ok(Some((may_stall.then(|| file.try_clone()).transpose()?, file)))
        });
        let Some((stream, file)) = opening.await? else {
            let pipe = named_pipe::open_to_write(&self.pool, names::to_system(&path).into()).await;
            let sink = pipe.and_then(|pipe| PipeSink::new(&self.sources, path.clone(), pipe.into()));
            return sink.map(Writer::new).map_err(|error| errors::cannot("create", &path, &error));
        };
        if let Some(journal) = self.journal.filter(|_| stream.is_none()) {
            return Ok(Writer::new(JournalSink::new(journal, &self.unclosed, path, file, append, 0)));
        }
        // A terminal too waits for its reader, which a buffer that is written at the end of a run must not.
        Ok(match stream.map(|stream| PipeSink::new(&self.sources, path.clone(), stream.into())) {
            Some(Ok(sink)) => Writer::new(sink),
            _ => Writer::new(FileSink::new(path, file, self.pool, &self.unclosed)),
        })
    }

    pub async fn write(self, path: String, bytes: Vec<u8>, mode: u32) -> Fallible<()> {
        self.change("write", &path, move |path| open_to_write(path, false, mode)?.write_all(&bytes)).await
    }

    pub async fn write_atomic(self, path: String, bytes: Vec<u8>, mode: u32) -> Fallible<()> {
        self.on_path("write", &path, move |path| contents::replace(path, &bytes, mode)).await
    }

    pub async fn copy(self, from: String, to: String) -> Fallible<()> {
        let (source, target) = (names::to_system(&from), names::to_system(&to));
        let temporary = Temporary::default();
        let _removed_at_a_cancel = temporary.clone();
        let sync = self.syncer();
        let copying = self.pool.run_cancellable(move |wanted| {
            contents::copy(source.as_ref(), target.as_ref(), temporary, wanted).and_then(|()| sync(target.as_ref()))
        });
        copying.await.map_err(|error| errors::cannot(&format!("copy {from} to"), &to, &error))
    }

    pub async fn chmod(self, path: String, mode: u32) -> Fallible<()> {
        self.change("change the mode of", &path, move |path| fs::set_permissions(path, Permissions::from_mode(mode)))
            .await
    }

    pub async fn set_modified(self, path: String, unix_ms: i64) -> Fallible<()> {
        self.change("set the time of", &path, move |path| crate::sys::set_modified(path, unix_ms)).await
    }

    pub async fn symlink(self, target: String, link: String) -> Fallible<()> {
        self.change("make the link", &link, move |link| std::os::unix::fs::symlink(names::to_system(&target), link))
            .await
    }

    pub async fn hard_link(self, target: String, link: String) -> Fallible<()> {
        let operation = format!("link {target} as");
        self.change(&operation, &link, move |link| fs::hard_link(names::to_system(&target), link)).await
    }

    pub async fn read_link(self, path: String) -> Fallible<String> {
        self.on_path("read the link", &path, |path| match fs::read_link(path) {
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => {
                Err(errors::with_code("invalid", "it is not a link"))
            }
            target => target.map(names::to_script),
        })
        .await
    }

    pub async fn walk(self, dir: String, exclude: Vec<String>) -> Fallible<Vec<String>> {
        let mut selectors = Vec::new();
        for pattern in &exclude {
            selectors.extend(Selector::for_exclusion(pattern)?);
        }
        let root = dir.clone();
        self.search(&dir, move |wanted| tree::walk(&root, &selectors, wanted)).await
    }

    pub async fn glob(self, pattern: String) -> Fallible<Vec<String>> {
        let search = Search::new(&pattern)?;
        self.search(&pattern, move |wanted| tree::glob(&search, wanted)).await
    }

    async fn search(
        &self,
        subject: &str,
        find: impl FnOnce(&Cancellation) -> tree::Found + Send + 'static,
    ) -> Fallible<Vec<String>> {
        let found = self.pool.run_cancellable(move |wanted| Ok(find(wanted))).await;
        let found = found.unwrap_or_else(|error| Err((subject.into(), error)));
        found.map_err(|(folder, error)| errors::cannot("list", folder, &error))
    }

    pub async fn append(self, path: String, bytes: Vec<u8>) -> Fallible<()> {
        self.change("append to", &path, move |path| open_to_write(path, true, 0o666)?.write_all(&bytes)).await
    }

    /// Returns `None` if nothing is at the path.
    pub async fn metadata(self, path: String) -> Fallible<Option<fs::Metadata>> {
        self.on_path("look at", &path, |path| match fs::metadata(path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            found => found.map(Some),
        })
        .await
    }

    pub async fn stat(self, path: String, follow: bool) -> Fallible<fs::Metadata> {
        self.on_path("look at", &path, move |path| if follow { fs::metadata(path) } else { fs::symlink_metadata(path) })
            .await
    }

    pub async fn real_path(self, path: String) -> Fallible<String> {
        self.on_path("resolve", &path, |path| fs::canonicalize(path).map(names::to_script)).await
    }

    pub async fn size(self, path: String) -> Fallible<i64> {
        self.on_path("look at", &path, |path| Ok(fs::metadata(path)?.len() as i64)).await
    }

    pub async fn list(self, path: String) -> Fallible<Vec<String>> {
        self.on_path("list", &path, |path| {
            let names = fs::read_dir(path)?.map(|entry| Ok(names::to_script(entry?.file_name())));
            let mut names = names.collect::<io::Result<Vec<_>>>()?;
            names.sort_unstable();
            Ok(names)
        })
        .await
    }

    pub async fn make_dir(self, path: String) -> Fallible<()> {
        let sync = self.syncer();
        let make = move |path: &Path| fs::create_dir_all(path).and_then(|()| path.ancestors().try_for_each(sync));
        self.on_path("make the folder", &path, make).await
    }

    pub async fn make_temp_dir(self) -> Fallible<Text> {
        let parent = names::to_script(std::env::temp_dir());
        let make =
            |parent: &Path| temporary::make_unique(parent, "kl-", |path| DirBuilder::new().mode(0o700).create(path));
        let (folder, ()) = self.change("make a folder in", &parent, make).await?;
        Text::new(names::to_script(folder))
    }

    pub async fn remove(self, path: String) -> Fallible<()> {
        self.change("remove", &path, |path| remove(path, |folder| fs::remove_dir(folder))).await
    }

    pub async fn remove_all(self, path: String) -> Fallible<()> {
        // The standard library recurses, and the stack of a thread of the pool is small.
        let remove_tree = |path: &Path| on_extra_stack(StackSize::choose().bytes(), || fs::remove_dir_all(path))?;
        self.change("remove", &path, move |path| remove(path, remove_tree)).await
    }

    pub async fn rename(self, from: String, to: String) -> Fallible<()> {
        let operation = format!("rename {from} to");
        let (from, sync) = (names::to_system(&from), self.syncer());
        self.change(&operation, &to, move |to| fs::rename(&from, to).and_then(|()| sync(from.as_ref()))).await
    }
}

pub fn working_folder() -> Fallible<String> {
    std::env::current_dir().map(names::to_script).map_err(|error| errors::cannot("find", "the working folder", &error))
}

/// Refuses a path that is no file on a disk, since opening a pipe could wait for ever.
fn regular(path: &str) -> io::Result<PathBuf> {
    let path = PathBuf::from(names::to_system(path));
    if fs::metadata(&path)?.is_file() { Ok(path) } else { Err(errors::with_code("invalid", "it is no longer a file")) }
}

/// Opens a file, which is made with this mode if there is none.
fn open_to_write(path: &Path, append: bool, mode: u32) -> io::Result<fs::File> {
    OpenOptions::new().write(true).create(true).append(append).truncate(!append).mode(mode).open(path)
}

/// Removes a file or a link, and leaves a folder to `remove_folder`.
fn remove(path: &Path, remove_folder: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    // The system would follow a link that has `/` or `/.` after it.
    let bare = path.components().as_path();
    let kind = fs::symlink_metadata(bare)?.file_type();
    if kind.is_dir() { remove_folder(path) } else { fs::remove_file(if kind.is_symlink() { bare } else { path }) }
}
