//! Keeps what one entry has learned of the file system, so that the entry means the same each time it is loaded.

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::syntax::{LibraryFile, Loader};

type Answers<T> = RefCell<HashMap<PathBuf, io::Result<T>>>;

/// A loader that asks another once about each path.
pub(super) struct CachingLoader {
    loader: &'static (dyn Loader + Sync),
    contents: Answers<Vec<u8>>,
    identities: Answers<PathBuf>,
}

impl CachingLoader {
    pub(super) fn of(loader: &'static (dyn Loader + Sync)) -> CachingLoader {
        CachingLoader { loader, contents: Answers::default(), identities: Answers::default() }
    }
}

fn ask_once<T: Clone>(answers: &Answers<T>, path: &Path, ask: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    match answers.borrow_mut().entry(path.into()).or_insert_with(ask) {
        Ok(answer) => Ok(answer.clone()),
        Err(error) => Err(io::Error::new(error.kind(), error.to_string())),
    }
}

impl Loader for CachingLoader {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        ask_once(&self.contents, path, || self.loader.read(path))
    }

    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        ask_once(&self.identities, path, || self.loader.identify(path))
    }

    fn prelude(&self) -> &[LibraryFile] {
        self.loader.prelude()
    }

    fn modules(&self) -> &[LibraryFile] {
        self.loader.modules()
    }
}
