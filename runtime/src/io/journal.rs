//! The journal of a durable run: what it has printed or written to files, held back until a checkpoint has those bytes.
//!
//! A checkpoint stores each piece with its place in its file, so writing the pieces again after a crash changes nothing.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::file_system::sync_folder_of;
use super::streams::Destination;
use super::unclosed::{Backlog, Registration, Unclosed};
use super::writer::ByteSink;
use super::{errors, names, whereabouts};
use crate::failure::{Failure, Fallible};

/// With this many bytes held back, a checkpoint is due and a writer waits. More would make fewer and longer commits.
pub(crate) const FULL_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Journal {
    held: Mutex<Held>,
    /// The bytes that no checkpoint has taken yet.
    bytes: AtomicUsize,
    /// The pieces for files that have yet to be written, whether or not a checkpoint has taken them.
    file_pieces: AtomicUsize,
    /// Why the last `fs.append` of a task has failed, by the task's id.
    failed_appends: Mutex<HashMap<i64, io::Error>>,
}

#[derive(Default)]
struct Held {
    pieces: Vec<Piece>,
    waiters: Vec<Waker>,
}

/// A run of bytes, with the file that it is for if a writer has that open.
pub(crate) struct Piece {
    pub(crate) entry: JournalEntry,
    file: Option<Arc<JournalFile>>,
}

/// A piece as it is stored. **This is part of the stored format.**
#[derive(Serialize, Deserialize)]
pub(crate) struct JournalEntry {
    pub(crate) target: Target,
    pub(crate) bytes: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Target {
    Out,
    Error,
    /// The bytes go to this offset.
    File {
        path: String,
        offset: u64,
    },
    /// The bytes go to the end, which was at this offset. `task` is the one that has called `fs.append`, if no writer has.
    End {
        path: String,
        offset: u64,
        task: Option<i64>,
    },
}

/// A file that a writer has open.
pub(crate) struct JournalFile {
    pub(crate) path: String,
    pub(crate) appends: bool,
    /// How many bytes the writer has been given.
    pub(crate) length: AtomicU64,
    file: fs::File,
    /// The first failure, and whether a script has been told of it. Nothing is written after it.
    failure: Mutex<Option<(io::Error, bool)>>,
}

impl Journal {
    pub(crate) fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Whether some file lacks bytes that the program has written to it.
    pub(crate) fn has_file_pieces(&self) -> bool {
        self.file_pieces.load(Relaxed) > 0
    }

    pub(super) fn add_output(&self, destination: Destination, parts: [&[u8]; 2]) {
        let target = || if destination == Destination::Out { Target::Out } else { Target::Error };
        let continues = |last: &Piece| std::mem::discriminant(&last.entry.target) == std::mem::discriminant(&target());
        self.add(continues, target, None, parts);
    }

    pub(crate) fn add_append(&self, task: i64, path: &str, bytes: &[u8]) {
        self.add(|_| false, || Target::End { path: path.into(), offset: 0, task: Some(task) }, None, [bytes, b""]);
    }

    /// Returns the outcome of a task's `fs.append`, once its checkpoint has been committed.
    pub(crate) fn finish_append(&self, task: i64, path: &str) -> Fallible<()> {
        self.failed_appends.lock().remove(&task).map_or(Ok(()), |error| Err(errors::cannot("append to", path, &error)))
    }

    fn add_to_file(&self, file: &Arc<JournalFile>, bytes: &[u8]) {
        let (path, offset) = (|| file.path.clone(), file.length.fetch_add(bytes.len() as u64, Relaxed));
        let target = || {
            if file.appends {
                Target::End { path: path(), offset: 0, task: None }
            } else {
                Target::File { path: path(), offset }
            }
        };
        self.add(
            |last| last.file.as_ref().is_some_and(|other| Arc::ptr_eq(file, other)),
            target,
            Some(file),
            [bytes, b""],
        );
    }

    fn add(
        &self,
        continues: impl FnOnce(&Piece) -> bool,
        target: impl FnOnce() -> Target,
        file: Option<&Arc<JournalFile>>,
        parts: [&[u8]; 2],
    ) {
        let pieces = &mut self.held.lock().pieces;
        if !pieces.last().is_some_and(continues) {
            let entry = JournalEntry { target: target(), bytes: Vec::new() };
            self.file_pieces.fetch_add(entry.path().is_some().into(), Relaxed);
            pieces.push(Piece { entry, file: file.cloned() });
        }
        let bytes = &mut pieces.last_mut().expect("a piece has just been added").entry.bytes;
        for part in parts {
            bytes.extend_from_slice(part);
            self.bytes.fetch_add(part.len(), Relaxed);
        }
    }

    /// Waits while the journal is full.
    pub(crate) fn poll_room(&self, context: &mut Context) -> Poll<()> {
        let mut held = self.held.lock();
        if self.bytes() < FULL_BYTES {
            return Poll::Ready(());
        }
        held.waiters.push(context.waker().clone());
        Poll::Pending
    }

    /// Returns all that has been held back, which must then be passed to [`Journal::write`] or [`Journal::discard`].
    pub(crate) fn take(&self) -> Vec<Piece> {
        let mut held = self.held.lock();
        self.bytes.store(0, Relaxed);
        let Held { pieces, waiters } = std::mem::take(&mut *held);
        drop(held);
        for waker in waiters {
            waker.wake();
        }
        pieces
    }

    pub(crate) fn discard(&self, pieces: &[Piece]) {
        self.file_pieces.fetch_sub(pieces.iter().filter(|piece| piece.entry.path().is_some()).count(), Relaxed);
    }

    /// Writes the pieces of a checkpoint that has been committed, and syncs their files. This blocks. The result says
    /// whether each has arrived. It is an error if one has not, and no task can be told.
    pub(crate) fn write(&self, pieces: &[Piece], print: impl Fn(Destination, &[u8])) -> Fallible<bool> {
        let (mut appended, mut opened) = (HashMap::new(), Vec::<&Arc<JournalFile>>::new());
        let mut outcome = Ok(true);
        for Piece { entry, file } in pieces {
            match (&entry.target, file) {
                (Target::Out, _) => print(Destination::Out, &entry.bytes),
                (Target::Error, _) => print(Destination::Error, &entry.bytes),
                (_, Some(file)) => {
                    file.attempt(|file| entry.write_to(file));
                    if !opened.iter().any(|other| Arc::ptr_eq(file, other)) {
                        opened.push(file);
                    }
                }
                (Target::End { path, task, .. }, None) => {
                    let (file, tasks) = appended.entry(path).or_insert_with(|| (open_to_append(path), Vec::new()));
                    if let Ok(Err(error)) = file.as_ref().map(|file| entry.write_to(file)) {
                        *file = Err(error);
                    }
                    tasks.extend(*task);
                }
                (Target::File { .. }, None) => unreachable!("only a writer writes at an offset"),
            }
        }
        for (file, tasks) in appended.into_values() {
            if let Err(error) = file.and_then(|file| file.sync_data()) {
                self.failed_appends.lock().extend(tasks.into_iter().map(|task| (task, errors::duplicate(&error))));
                outcome = Ok(false);
            }
        }
        for file in opened {
            file.attempt(fs::File::sync_data);
            if let Some((error, _)) = &*file.failure.lock() {
                let holders = pieces.iter().filter(|piece| piece.file.as_ref().is_some_and(|it| Arc::ptr_eq(it, file)));
                let is_dropped = Arc::strong_count(file) == holders.count();
                outcome = outcome.and(if is_dropped {
                    Err(errors::cannot("write to", &file.path, error))
                } else {
                    Ok(false)
                });
            }
        }
        self.discard(pieces);
        outcome
    }

    /// Writes what a stored checkpoint holds, unless its file has it already. This blocks.
    pub(crate) fn repeat(&self, entries: &[JournalEntry], print: impl Fn(Destination, &[u8])) -> Fallible<()> {
        for entry in entries {
            match (&entry.target, entry.repeat()) {
                (Target::Out, _) => print(Destination::Out, &entry.bytes),
                (Target::Error, _) => print(Destination::Error, &entry.bytes),
                (_, Ok(())) => {}
                (&Target::End { task: Some(task), .. }, Err(error)) => {
                    _ = self.failed_appends.lock().insert(task, error)
                }
                // The program may have removed or renamed the file since, as an effect of the same checkpoint.
                (_, Err(error)) if error.kind() == ErrorKind::NotFound => {}
                (Target::File { path, .. } | Target::End { path, .. }, Err(error)) => {
                    return Err(errors::cannot("write to", path, &error));
                }
            }
        }
        Ok(())
    }
}

/// Notes in which file, and where in that, each piece is going to land. All earlier pieces must have been written.
pub(crate) fn find_ends(pieces: &mut [Piece]) {
    let mut ends = HashMap::new();
    for Piece { entry: JournalEntry { target, bytes }, file } in pieces {
        // A file that has been removed gets an empty path, which a resume does not find.
        if let (Target::File { path, .. } | Target::End { path, .. }, Some(file)) = (&mut *target, file) {
            *path = file.present_path().unwrap_or_default();
        }
        if let Target::End { path, offset, .. } = target {
            let size = || fs::metadata(names::to_system(path)).map_or(0, |found| found.len());
            let end = ends.entry(path.clone()).or_insert_with(size);
            *offset = *end;
            *end += bytes.len() as u64;
        }
    }
}

fn open_to_append(path: &str) -> io::Result<fs::File> {
    let path = names::to_system(path);
    let file = OpenOptions::new().append(true).create(true).open(&path)?;
    if file.metadata()?.len() == 0 {
        sync_folder_of(path.as_ref())?;
    }
    Ok(file)
}

impl JournalEntry {
    pub(crate) fn is_output(&self) -> bool {
        self.path().is_none()
    }

    fn path(&self) -> Option<&str> {
        match &self.target {
            Target::Out | Target::Error => None,
            Target::File { path, .. } | Target::End { path, .. } => Some(path),
        }
    }

    fn write_to(&self, mut file: &fs::File) -> io::Result<()> {
        match self.target {
            Target::File { offset, .. } => file.write_all_at(&self.bytes, offset),
            _ => file.write_all(&self.bytes),
        }
    }

    fn repeat(&self) -> io::Result<()> {
        let (mut file, offset) = match &self.target {
            Target::Out | Target::Error => return Ok(()),
            Target::File { path, .. } => {
                let file = OpenOptions::new().write(true).open(names::to_system(path))?;
                return self.write_to(&file).and_then(|()| file.sync_data());
            }
            Target::End { path, offset, task: Some(_) } => (open_to_append(path)?, *offset),
            Target::End { path, offset, .. } => {
                (OpenOptions::new().append(true).open(names::to_system(path))?, *offset)
            }
        };
        let mut found = vec![0; file.metadata()?.len().saturating_sub(offset).min(self.bytes.len() as u64) as usize];
        let reader = fs::File::open(names::to_system(self.path().unwrap_or_default()));
        let is_there = reader.and_then(|reader| reader.read_exact_at(&mut found, offset)).is_ok();
        file.write_all(self.bytes.strip_prefix(&found[..]).filter(|_| is_there).unwrap_or(&self.bytes))?;
        file.sync_data()
    }
}

impl JournalFile {
    pub(crate) fn present_path(&self) -> Option<String> {
        whereabouts::path_of(&self.file, &self.path)
    }

    /// Returns how many of the bytes that the writer has been given are in the file already.
    pub(crate) fn written(&self) -> u64 {
        self.file.metadata().map_or(0, |found| found.len()).min(self.length.load(Relaxed))
    }

    fn attempt(&self, call: impl FnOnce(&fs::File) -> io::Result<()>) {
        if self.failure.lock().is_none() {
            let failure = call(&self.file).err();
            *self.failure.lock() = failure.map(|error| (error, false));
        }
    }

    fn check(&self) -> io::Result<()> {
        let Some((error, is_known)) = &mut *self.failure.lock() else { return Ok(()) };
        *is_known = true;
        Err(errors::duplicate(error))
    }
}

/// The sink of a file's writer in a durable run. A flush has nothing left to do, since its gate has waited for the journal.
pub(crate) struct JournalSink {
    _registration: Registration,
    outlet: Arc<Outlet>,
}

struct Outlet {
    journal: Arc<Journal>,
    file: Arc<JournalFile>,
}

impl JournalSink {
    /// The file has `length` bytes of the writer's already.
    pub(super) fn new(
        journal: Arc<Journal>,
        unclosed: &Arc<Unclosed>,
        path: String,
        file: fs::File,
        appends: bool,
        length: u64,
    ) -> JournalSink {
        let file = Arc::new(JournalFile { path, appends, length: length.into(), file, failure: Mutex::default() });
        let outlet = Arc::new(Outlet { journal, file });
        JournalSink { _registration: unclosed.register(outlet.clone()), outlet }
    }

    pub(crate) fn file(&self) -> &JournalFile {
        &self.outlet.file
    }

    /// Returns the error that the next write would throw.
    pub(crate) fn failure(&self) -> Option<Failure> {
        self.file().failure.lock().as_ref().map(|(error, _)| errors::cannot("write to", self, error))
    }
}

impl ByteSink for JournalSink {
    /// All the bytes are taken at once, so a write that starts again after a resume has written none.
    fn poll_write(&self, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.file().check()?;
        self.outlet.journal.poll_room(context).map(|()| self.outlet.push(bytes).map(|()| bytes.len()))
    }

    fn try_buffer(&self, bytes: &[u8]) -> bool {
        let has_room = self.outlet.journal.bytes() < FULL_BYTES && self.file().failure.lock().is_none();
        has_room && self.outlet.push(bytes).is_ok()
    }

    fn poll_flush(&self, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(self.file().check())
    }

    fn poll_close(&self, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }

    fn backlog(&self) -> Option<Arc<dyn Backlog>> {
        Some(self.outlet.clone())
    }

    fn is_journalled(&self) -> bool {
        true
    }
}

impl Backlog for Outlet {
    fn push(&self, bytes: &[u8]) -> io::Result<()> {
        self.journal.add_to_file(&self.file, bytes);
        Ok(())
    }

    fn finish(&self) -> io::Result<()> {
        let is_known = matches!(*self.file.failure.lock(), Some((_, true)));
        if is_known { Ok(()) } else { self.file.check() }
    }
}

impl Display for Outlet {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.file.path)
    }
}

impl Display for JournalSink {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.outlet.fmt(formatter)
    }
}
