//! Takes a script through the compiler in this process, as `vm check` does.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::{fs, io};

use kl_compiler::bytecode::{Intrinsic, Native};
use kl_compiler::{Diagnostic, LibraryFile, Loader, Request, Roots, Sources};

use crate::process::repository;

static PRELUDE: LazyLock<Vec<LibraryFile>> = LazyLock::new(|| library("vm/library/prelude"));
static MODULES: LazyLock<Vec<LibraryFile>> = LazyLock::new(|| library("vm/library"));

pub(crate) fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// Returns the files in a folder of the library, with those of each module that has a folder of its own.
fn library(folder: &str) -> Vec<LibraryFile> {
    let root = repository().join(folder);
    let paths = entries(&root).into_iter().filter(|path| !path.ends_with("prelude"));
    let file = |path: PathBuf| LibraryFile {
        name: path.strip_prefix(&root).unwrap().with_extension("").display().to_string().leak(),
        text: fs::read_to_string(path).unwrap().leak(),
    };
    paths.flat_map(|path| if path.is_dir() { entries(&path) } else { vec![path] }).map(file).collect()
}

/// A changed text in the place of a script, so that its imports are found.
struct Mutant<'a> {
    path: &'a Path,
    text: &'a [u8],
}

impl Loader for Mutant<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let path = self.identify(path)?;
        if path == self.identify(self.path)? { Ok(self.text.to_vec()) } else { fs::read(path) }
    }

    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        let (path, home) = (path.canonicalize()?, repository().canonicalize()?);
        if path.starts_with(home) { Ok(path) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    fn prelude(&self) -> &[LibraryFile] {
        &PRELUDE
    }

    fn modules(&self) -> &[LibraryFile] {
        &MODULES
    }
}

/// The table of natives is inside the `vm` binary. Nothing runs here, so only what the verifier asks matters.
fn describe(name: &str) -> Option<Native> {
    static NAMES: LazyLock<Mutex<HashSet<&str>>> = LazyLock::new(Mutex::default);
    let mut names = NAMES.lock().unwrap();
    let name = names.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
    names.insert(name);
    let intrinsic = match name {
        "failure.catch" => Some(Intrinsic::Catch),
        "failure.rethrow" => Some(Intrinsic::Rethrow),
        _ => None,
    };
    Some(Native { name, takes: 0, can_fail: true, is_step: false, intrinsic })
}

/// Whether the compiler accepts the text. It panics if the compiler does, or blames itself, or refuses without a word.
pub(crate) fn is_accepted(path: &Path, text: &[u8]) -> bool {
    let render = |diagnostics: &[Diagnostic], sources: &Sources| {
        let shown: String = diagnostics.iter().map(|diagnostic| diagnostic.render(sources, false)).collect();
        assert!(!shown.contains("a fault in the compiler"), "{shown}");
        diagnostics.iter().any(Diagnostic::is_error)
    };
    let (loader, roots) = (&Mutant { path, text }, Roots::All { also: None });
    let request = Request {
        root: path,
        loader,
        natives: &describe,
        new_stack: |bytes, run| stacker::grow(bytes, run),
        roots,
        weave: true,
        simulate: false,
        stoppable: false,
        durable: None,
        warn: true,
        passes: kl_compiler::Passes::ALL,
    };
    let outcome = kl_compiler::compile(&request);
    match &outcome {
        Ok(compiled) => assert!(!render(&compiled.warnings, &compiled.program.sources), "accepted with an error"),
        Err(rejected) => assert!(render(&rejected.diagnostics, &rejected.sources), "refused without an error"),
    }
    outcome.is_ok()
}
