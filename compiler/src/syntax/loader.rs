//! Where source text comes from. The compiler does no I/O of its own.

use std::io;
use std::path::{Path, PathBuf};

pub trait Loader {
    /// The bytes of a file. Past [`crate::MAX_SOURCE_BYTES`], one more is enough to show that it is too large.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;
    /// One path for all the ways to name a file, so that it is loaded once and a cycle is seen. It has no
    /// symbolic links in it. A file that is missing has none, and nor has a pipe.
    fn identify(&self, path: &Path) -> io::Result<PathBuf>;
    /// The files whose items, as one scope, every file sees.
    fn prelude(&self) -> &[LibraryFile];
    /// The files of the standard modules, which `import name;` can name. Those of one module are next to each other.
    fn modules(&self) -> &[LibraryFile];
    /// The modules that a host offers. Outside the library, each one shadows a standard module of the same name.
    fn host_modules(&self) -> &[HostModule] {
        &[]
    }
    /// Whether a script's files may import this standard module. The library and host modules may import any.
    fn is_allowed(&self, _module: &str) -> bool {
        true
    }
    /// Whether the root file holds statements among its items, which are then the body of a pausable `main`.
    fn root_has_statements(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug)]
pub struct LibraryFile {
    /// The name without an extension: `time`, or `http/client` for one of several files that make a module.
    pub name: &'static str,
    pub text: &'static str,
}

impl LibraryFile {
    /// Returns the files of each module.
    pub fn modules(files: &[LibraryFile]) -> impl Iterator<Item = &[LibraryFile]> {
        files.chunk_by(|first, second| first.module() == second.module())
    }

    /// Returns the name of each module.
    pub fn module_names(files: &[LibraryFile]) -> impl Iterator<Item = &'static str> {
        LibraryFile::modules(files).map(|files| files[0].module())
    }

    pub(crate) fn module(&self) -> &'static str {
        self.name.split_once('/').map_or(self.name, |(module, _)| module)
    }
}

/// A module in kl source text, whose functions without a body are written in Rust by the host.
#[derive(Clone, Debug)]
pub struct HostModule {
    /// The name by which a script imports the module.
    pub name: String,
    pub text: String,
}
