//! Gives the compiler's analysis for editors the standard library, and the files that are not saved.

use std::collections::BTreeMap;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

pub use kl_compiler::ide::{
    Analysis, Bindings, Call, Completion, Depth, Description, FileRange, Focus, Heading, Kind, PauseSite, Problem,
    Reference, Symbol, normalise, outline,
};
use kl_compiler::{LibraryFile, Loader, NewStack, Roots};

use crate::library::{Files, MODULES, PRELUDE, request};

/// The path of a script that imports every standard module, and has nothing else.
pub const WHOLE_LIBRARY: &str = "<standard modules>";

/// The folder that messages name for the library's files.
pub const LIBRARY_FOLDER: &str = "<library>";

/// The file system, with some texts in place of their files. Those files need not exist.
#[derive(Clone, Default)]
pub struct Overlay(BTreeMap<PathBuf, Arc<str>>);

impl Overlay {
    pub fn insert(&mut self, path: &Path, text: Arc<str>) {
        self.0.insert(identity(path), text);
    }

    /// Returns the normalised text of a file, if it has one.
    pub fn text(&self, path: &Path) -> Option<String> {
        Some(normalise(&String::from_utf8(self.read(path).ok()?).ok()?))
    }

    /// Checks a program, and lends the result to `ask`. It fails only if the root cannot be read.
    pub fn analyse<R>(
        &self,
        root: &Path,
        focus: Focus<'_>,
        new_stack: NewStack,
        ask: impl FnOnce(&Analysis<'_>) -> R,
    ) -> Result<R, String> {
        kl_compiler::ide::analyse(&request(root, self, Roots::All { also: None }, new_stack), focus, ask)
    }
}

impl Loader for Overlay {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        if path == Path::new(WHOLE_LIBRARY) {
            return Ok(String::from_iter(module_names().map(|name| format!("import {name};\n"))).into());
        }
        match self.0.get(&identity(path)) {
            Some(text) => Ok(text.as_bytes().into()),
            // To read a pipe or a terminal would hang the editor's server, or take its messages.
            None if path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir()) => {
                Err(io::Error::other("it is not a regular file"))
            }
            None => Files.read(path),
        }
    }

    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        let identity = identity(path);
        if self.0.contains_key(&identity) { Ok(identity) } else { Files.identify(path) }
    }

    fn prelude(&self) -> &[LibraryFile] {
        PRELUDE
    }

    fn modules(&self) -> &[LibraryFile] {
        MODULES
    }
}

/// Returns the canonical path of a file, or the one that it will have once it is saved.
pub fn identity(path: &Path) -> PathBuf {
    let path = &std::path::absolute(path).unwrap_or_else(|_| path.into());
    let found = path.ancestors().find_map(|part| Some((part.canonicalize().ok()?, path.strip_prefix(part).ok()?)));
    let (mut identity, missing) = found.unwrap_or((PathBuf::new(), path));
    for part in missing.components() {
        match part {
            Component::ParentDir => _ = identity.pop(),
            _ => identity.push(part),
        }
    }
    identity
}

pub fn module_names() -> impl Iterator<Item = &'static str> {
    LibraryFile::module_names(MODULES)
}

/// Returns the text of each file of the library.
pub fn library_texts() -> impl Iterator<Item = &'static str> {
    PRELUDE.iter().chain(MODULES).map(|file| file.text)
}
