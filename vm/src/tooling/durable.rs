//! Compiles a script for a durable run, from its files or from the copy in a store, and starts or looks at such a run.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kl_compiler::durable::Durability as Instrumentation;
use kl_compiler::{LibraryFile, Loader, NewStack, Passes, Request, Roots};
use kl_runtime::durable::{Launch, LoadError, Snapshot, SourceFile, Store};
use kl_runtime::scheduler::{Durability, Options, Run, StartError, TaskStatus};

use super::{Bytecode, Entry, Script};
use crate::CompileError;
use crate::durable::Saveable;
use crate::library::{Files, MODULES, PRELUDE, request};
use crate::natives::gate_of;

/// Where the source of a durable program comes from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    File(&'a Path),
    Stored(&'a Launch),
}

pub(super) fn instrumentation(is_resumed: bool) -> Instrumentation {
    Instrumentation { gate: gate_of, is_resumed }
}

/// A loader that keeps a copy of all that it reads, or that reads only such a copy.
struct Copies {
    files: RefCell<Vec<SourceFile>>,
    is_complete: bool,
}

impl Copies {
    fn with_file<T>(&self, path: &Path, read: impl FnOnce(&mut SourceFile) -> io::Result<T>) -> io::Result<T> {
        let (mut files, name) = (self.files.borrow_mut(), path.as_os_str().as_bytes());
        if let Some(known) = files.iter_mut().find(|file| file.path == name) {
            return read(known);
        } else if self.is_complete {
            return Err(io::ErrorKind::NotFound.into());
        }
        // A pipe can be read, and has no real path.
        let identity = Files.identify(path).map(|it| it.as_os_str().as_bytes().into()).unwrap_or_default();
        read(files.push_mut(SourceFile { path: name.into(), identity, text: None }))
    }
}

impl Loader for Copies {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.with_file(path, |file| match &file.text {
            Some(text) => Ok(text.clone()),
            None if self.is_complete => Err(io::ErrorKind::NotFound.into()),
            None => Ok(file.text.insert(Files.read(path)?).clone()),
        })
    }

    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        self.with_file(path, |file| match &file.identity[..] {
            [] if self.is_complete => Err(io::ErrorKind::NotFound.into()),
            [] => Files.identify(path),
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

impl Bytecode {
    /// Also returns a launch that has the source, and neither arguments nor a working folder.
    pub fn durable(
        source: Source<'_>,
        is_resumed: bool,
        passes: Passes,
        new_stack: NewStack,
    ) -> Result<(Bytecode, Launch), CompileError> {
        let bytes = |path: &Path| path.as_os_str().as_bytes().to_vec();
        let launch = match source {
            Source::File(path) => {
                let script_path = bytes(&std::path::absolute(path).unwrap_or_else(|_| path.into()));
                Launch { root: bytes(path), script_path, ..Launch::default() }
            }
            Source::Stored(launch) => launch.clone(),
        };
        let loader = Copies { files: launch.files.clone().into(), is_complete: matches!(source, Source::Stored(_)) };
        let root = Path::new(OsStr::from_bytes(&launch.root));
        let request = Request {
            durable: Some(instrumentation(is_resumed)),
            passes,
            ..request(root, &loader, Roots::Main, new_stack)
        };
        let program = kl_compiler::compile(&request).map_err(CompileError::of)?.program;
        Ok((Bytecode(program), Launch { files: loader.files.take(), ..launch }))
    }
}

impl Script {
    /// Says whether this source could resume a checkpoint, and describes at most this many of its tasks.
    pub fn look_at(&self, snapshot: &Snapshot, most_tasks: usize) -> Result<Vec<TaskStatus>, StartError> {
        Run::look_at(self.0.clone(), Arc::new(Saveable(self.0.clone())), snapshot, most_tasks)
    }

    /// Returns why a text is no message for a mailbox of a stored type, if it is none.
    pub fn misfit(&self, snapshot: &Snapshot, mailbox_type: u32, json: &str) -> Result<Option<String>, LoadError> {
        Saveable(self.0.clone()).misfit(snapshot, mailbox_type, json)
    }
}

impl Entry<'_> {
    /// Only a simulated run goes without a store.
    pub fn new_durable_run(
        self,
        options: Options,
        launch: Launch,
        store: Option<Store>,
        snapshot: Option<&Snapshot>,
    ) -> Result<Run, StartError> {
        let executable = &self.script.0;
        let durability = Durability { program: Arc::new(Saveable(executable.clone())), launch, store, snapshot };
        Run::durable(executable.clone(), executable.start_state(self.function, Vec::new()), options, durability)
    }
}
