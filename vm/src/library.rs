//! Where the compiler's source text comes from: the file system, and the library that is built into the binary.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use kl_compiler::{LibraryFile, Loader, MAX_SOURCE_BYTES};

macro_rules! library {
    ($folder:literal: $($name:ident)*) => {
        &[$(LibraryFile {
            name: stringify!($name),
            text: include_str!(concat!("../library/", $folder, stringify!($name), ".kl")),
        }),*]
    };
}

const PRELUDE: &[LibraryFile] = library!("prelude/": core generator list lock mailbox map number task text);
const MODULES: &[LibraryFile] = library!("": fs http io json math net os random regex time);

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
