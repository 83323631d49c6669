//! Compiles a script for a durable run, from its files or from the copy in a store, and starts or looks at such a run.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use kl_compiler::durable::Durability as Instrumentation;
use kl_compiler::{NewStack, Passes, Request, Roots};
use kl_runtime::durable::{Launch, LoadError, Snapshot, Store};
use kl_runtime::scheduler::{Durability, Options, Run, StartError, TaskStatus};

use super::recording_loader::RecordingLoader;
use super::{Bytecode, EntryPoint, Script};
use crate::CompileError;
use crate::durable::Saveable;
use crate::library::{Files, request};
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
        let loader = match source {
            Source::File(_) => RecordingLoader::recording(&Files),
            Source::Stored(launch) => RecordingLoader::replaying(launch.files.clone()),
        };
        let root = Path::new(OsStr::from_bytes(&launch.root));
        let request = Request {
            durable: Some(instrumentation(is_resumed)),
            passes,
            ..request(root, &loader, Roots::Main, new_stack)
        };
        let program = kl_compiler::compile(&request).map_err(CompileError::of)?.program;
        Ok((Bytecode(program), Launch { files: loader.into_files(), ..launch }))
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

impl EntryPoint<'_> {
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
