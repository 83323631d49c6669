//! A bundle: the source of a script and of all that it imports, as `vm build` puts it into an executable.
//!
//! Its paths are relative to the script's folder. So it does not say where it was made, and is the same from anywhere.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use kl_compiler::{LibraryFile, Loader, NewStack, Roots};
use kl_runtime::durable::SourceFile;

use super::Bytecode;
use super::recording_loader::RecordingLoader;
use crate::CompileError;
use crate::library::{Files, MODULES, PRELUDE, request};

pub struct Bundle {
    root: PathBuf,
    files: Vec<SourceFile>,
}

impl Bundle {
    /// Fails unless the script compiles and has a `main`. Also returns the paths of the files that it has read.
    pub fn of(script: &Path, new_stack: NewStack) -> Result<(Bundle, Vec<PathBuf>), CompileError> {
        let (folder, root) = match (script.parent(), script.file_name()) {
            (Some(folder), Some(name)) if script.is_file() => (folder, Path::new(name)),
            _ => (Path::new(""), script),
        };
        let originals = FilesFrom(folder);
        let loader = RecordingLoader::recording(&originals);
        if let Err(error) = compile(root, &loader, new_stack) {
            // The builder needs the paths from the working folder, as `vm FILE` shows them.
            let as_named = (root != script).then(|| compile(script, &Files, new_stack).err());
            return Err(as_named.flatten().unwrap_or(error));
        }
        let files = loader.into_files();
        let read = files.iter().filter(|file| file.text.is_some());
        let paths = read.map(|file| folder.join(OsStr::from_bytes(&file.path))).collect();
        Ok((Bundle { root: root.into(), files }, paths))
    }

    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(&(self.root.as_os_str().as_bytes(), &self.files)).expect("a vector takes any bytes")
    }

    pub fn decode(bytes: &[u8]) -> Option<Bundle> {
        let (root, files): (Vec<u8>, _) = postcard::from_bytes(bytes).ok()?;
        Some(Bundle { root: OsStr::from_bytes(&root).into(), files })
    }

    /// Compiles the script for a real run of its `main`, and reads no file.
    pub fn compile(self, new_stack: NewStack) -> Result<Bytecode, CompileError> {
        compile(&self.root, &RecordingLoader::replaying(self.files), new_stack)
    }
}

fn compile(root: &Path, loader: &dyn Loader, new_stack: NewStack) -> Result<Bytecode, CompileError> {
    let compiled = kl_compiler::compile(&request(root, loader, Roots::Main, new_stack));
    Ok(Bytecode(compiled.map_err(CompileError::of)?.program))
}

/// The file system as it is seen from a folder.
struct FilesFrom<'a>(&'a Path);

impl Loader for FilesFrom<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        Files.read(&self.0.join(path))
    }

    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(relative(&Files.identify(&self.0.join(path))?, &Files.identify(&self.0.join("."))?))
    }

    fn prelude(&self) -> &[LibraryFile] {
        PRELUDE
    }

    fn modules(&self) -> &[LibraryFile] {
        MODULES
    }
}

/// Returns the way from a folder to a path, which are both canonical. It starts with `.`, so that it is never empty.
fn relative(path: &Path, folder: &Path) -> PathBuf {
    let shared = path.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    [Component::CurDir].into_iter().chain(up).chain(path.components().skip(shared)).collect()
}
