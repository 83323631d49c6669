//! A loader that keeps a copy of all that it reads, so that a program can be compiled again without its files.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use kl_compiler::{LibraryFile, Loader};
use kl_runtime::durable::SourceFile;

use crate::library::{MODULES, PRELUDE};

pub(super) struct RecordingLoader<'a> {
    files: RefCell<Vec<SourceFile>>,
    /// The loader for what has not been copied yet. Without one, such a file is missing.
    originals: Option<&'a dyn Loader>,
}

impl<'a> RecordingLoader<'a> {
    pub(super) fn recording(originals: &'a dyn Loader) -> RecordingLoader<'a> {
        RecordingLoader { files: RefCell::default(), originals: Some(originals) }
    }

    pub(super) fn replaying(files: Vec<SourceFile>) -> RecordingLoader<'a> {
        RecordingLoader { files: files.into(), originals: None }
    }

    pub(super) fn into_files(self) -> Vec<SourceFile> {
        self.files.into_inner()
    }

    fn originals(&self) -> io::Result<&dyn Loader> {
        self.originals.ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn with_file<T>(&self, path: &Path, read: impl FnOnce(&mut SourceFile) -> io::Result<T>) -> io::Result<T> {
        let (mut files, name) = (self.files.borrow_mut(), path.as_os_str().as_bytes());
        if let Some(known) = files.iter_mut().find(|file| file.path == name) {
            return read(known);
        }
        // A pipe can be read, and has no real path.
        let identity = self.originals()?.identify(path).map(|it| it.as_os_str().as_bytes().into()).unwrap_or_default();
        read(files.push_mut(SourceFile { path: name.into(), identity, text: None }))
    }
}

impl Loader for RecordingLoader<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.with_file(path, |file| match &file.text {
            Some(text) => Ok(text.clone()),
            None => Ok(file.text.insert(self.originals()?.read(path)?).clone()),
        })
    }

    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        self.with_file(path, |file| match &file.identity[..] {
            [] => self.originals()?.identify(path),
            identity => Ok(OsStr::from_bytes(identity).into()),
        })
    }

    fn prelude(&self) -> &[LibraryFile] {
        PRELUDE
    }

    fn modules(&self) -> &[LibraryFile] {
        MODULES
    }
}
