//! Where the compilation of a script starts: in a file, or in the code of `vm -e`.

use std::io;
use std::path::{Path, PathBuf};

use kl_compiler::{LibraryFile, Loader};

use crate::library::{Files, MODULES, PRELUDE};

/// What messages call code that has no file. Its imports are relative to the working folder.
const CODE_PATH: &str = "<code>";

#[derive(Clone, Copy)]
pub enum Root<'a> {
    File(&'a Path),
    /// Statements, which are the body of a pausable `main`, with any items among them.
    Code(&'a [u8]),
}

impl<'a> Root<'a> {
    pub fn path(self) -> &'a Path {
        match self {
            Root::File(path) => path,
            Root::Code(_) => Path::new(CODE_PATH),
        }
    }
}

impl Loader for Root<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        match *self {
            Root::Code(code) if path == self.path() => Ok(code.into()),
            _ => Files.read(path),
        }
    }

    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        Files.identify(path)
    }

    fn prelude(&self) -> &[LibraryFile] {
        PRELUDE
    }

    fn modules(&self) -> &[LibraryFile] {
        MODULES
    }

    fn root_has_statements(&self) -> bool {
        matches!(self, Root::Code(_))
    }
}
