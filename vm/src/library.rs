//! What the VM gives the compiler: the source of the standard library, the natives, and files.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use kl_compiler::{LibraryFile, Loader, MAX_SOURCE_BYTES, NewStack, Passes, Request, Roots};
use kl_runtime::memory;

use crate::natives;

macro_rules! library {
    ($folder:literal: $($name:literal)*) => {
        &[$(LibraryFile { name: $name, text: include_str!(concat!("../library/", $folder, $name, ".kl")) }),*]
    };
}

pub(crate) const PRELUDE: &[LibraryFile] = library!("prelude/":
    "bytes" "cell" "core" "generator" "heap" "list" "lock" "mailbox" "map" "number" "order" "set" "task" "text"
);

pub(crate) const MODULES: &[LibraryFile] = library!("":
    "cluster/intake"
    "cluster/link"
    "cluster/losses"
    "cluster/queue"
    "cluster/replies"
    "cluster/subscription"
    "crypto"
    "csv"
    "durable"
    "flags"
    "fs"
    "http/client"
    "http/cookies"
    "http/files"
    "http/forms"
    "http/headers"
    "http/message"
    "http/request"
    "http/responses"
    "http/server"
    "http/session"
    "http/streaming"
    "http/websocket"
    "io"
    "json"
    "math"
    "net"
    "os"
    "path"
    "random"
    "regex"
    "sqlite"
    "time"
    "toml"
);

/// Returns a request for woven bytecode that is neither simulated nor stoppable.
pub(crate) fn request<'a>(
    root: &'a Path,
    loader: &'a dyn Loader,
    roots: Roots<'a>,
    new_stack: NewStack,
) -> Request<'a> {
    let natives = &natives::describe;
    Request {
        root,
        loader,
        natives,
        new_stack,
        roots,
        weave: true,
        simulate: false,
        stoppable: false,
        durable: None,
        warn: false,
        passes: Passes::ALL,
    }
}

/// Gives the compiler more stack, and treats a refusal as any other lack of memory.
pub(crate) fn new_stack(bytes: usize, run: &mut dyn FnMut()) {
    if memory::on_extra_stack(bytes, run).is_err() {
        memory::exhausted();
    }
}

/// A loader that reads the file system, and allows every standard module.
pub(crate) struct Files;

impl Loader for Files {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        path.canonicalize()
    }

    fn prelude(&self) -> &[LibraryFile] {
        PRELUDE
    }

    fn modules(&self) -> &[LibraryFile] {
        MODULES
    }
}
