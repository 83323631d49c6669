//! Where an embedded program's source text comes from.

use std::io;
use std::path::{Component, Path, PathBuf};

use kl_compiler::{HostModule, LibraryFile, Loader};

use crate::library::{Files, MODULES, PRELUDE};

pub(super) type ReadFile = dyn Fn(&Path) -> io::Result<String> + Send + Sync;

/// What a path can name, apart from a root that was given as text.
#[derive(Clone, Copy)]
pub(super) enum FileSource<'a> {
    Nothing,
    FileSystem,
    Host(&'a ReadFile),
}

pub(super) struct HostLoader<'a> {
    /// The name and the text of a root that was given as text.
    pub(super) root: Option<(&'a Path, &'a str)>,
    pub(super) files: FileSource<'a>,
    pub(super) modules: Vec<HostModule>,
    /// The standard modules that a script may import, if not all.
    pub(super) allowed: Option<&'a [String]>,
}

impl Loader for HostLoader<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        if let Some((name, text)) = self.root
            && normalise(name) == normalise(path)
        {
            return Ok(text.into());
        }
        match self.files {
            FileSource::Nothing => Err(io::Error::other("the host lets this script import no files")),
            FileSource::FileSystem => Files.read(path),
            FileSource::Host(read) => read(&normalise(path)).map(String::into_bytes),
        }
    }

    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        match self.files {
            FileSource::FileSystem => Files.identify(path),
            FileSource::Nothing | FileSource::Host(_) => Ok(normalise(path)),
        }
    }

    fn prelude(&self) -> &[LibraryFile] {
        PRELUDE
    }

    fn modules(&self) -> &[LibraryFile] {
        MODULES
    }

    fn host_modules(&self) -> &[HostModule] {
        &self.modules
    }

    fn is_allowed(&self, module: &str) -> bool {
        self.allowed.is_none_or(|allowed| allowed.iter().any(|name| name == module))
    }
}

/// Removes each `.` from a path, and each `..` with the name before it. Only a relative path keeps any `..`, at its start.
fn normalise(path: &Path) -> PathBuf {
    let mut parts = Vec::new();
    for part in path.components() {
        match (part, parts.last()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.into_iter().collect()
}
