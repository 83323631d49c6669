//! The operations on files and folders. Each makes its system calls on the blocking pool.

use std::fs::{self, DirBuilder, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::file::{File, Input, MIN_CHUNK_BYTES};
use super::pool::Pool;
use super::reader::{self, Reader};
use super::streams::retry_until_ready;
use super::{errors, names};
use crate::failure::Fallible;
use crate::memory::{StackSize, on_extra_stack};
use crate::value::{MAX_BYTES, Text, reserve_within_limit};

/// A run's access to files. Each operation consumes it, so that the operation's future borrows nothing.
pub struct FileSystem {
    pool: Pool,
}

impl FileSystem {
    pub(super) fn new(pool: Pool) -> FileSystem {
        FileSystem { pool }
    }

    async fn on_path<T: Send + 'static>(
        &self,
        operation: &str,
        path: &str,
        call: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Fallible<T> {
        let owned = names::to_system(path);
        self.pool.run(move || call(owned.as_ref())).await.map_err(|error| errors::cannot(operation, path, &error))
    }

    pub async fn open(self, path: String) -> Fallible<Reader<File>> {
        let input = self.on_path("open", &path, Input::open).await?;
        Ok(File::reader(self.pool, path, input))
    }

    pub async fn read_bytes(self, path: String) -> Fallible<Text> {
        Text::new(self.on_path("read", &path, read_whole).await?)
    }

    pub async fn read_text(self, path: String) -> Fallible<Text> {
        let bytes = self.on_path("read", &path, read_whole).await?;
        Text::new(reader::as_text(&bytes).map_err(|error| errors::cannot("read", &path, &error))?)
    }

    pub async fn write(self, path: String, bytes: Vec<u8>) -> Fallible<()> {
        self.on_path("write", &path, |path| fs::write(path, bytes)).await
    }

    pub async fn append(self, path: String, bytes: Vec<u8>) -> Fallible<()> {
        self.on_path("append to", &path, move |path| {
            OpenOptions::new().append(true).create(true).open(path)?.write_all(&bytes)
        })
        .await
    }

    /// Returns `None` if nothing is at the path.
    pub async fn metadata(self, path: String) -> Fallible<Option<fs::Metadata>> {
        self.on_path("look at", &path, |path| match fs::metadata(path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            found => found.map(Some),
        })
        .await
    }

    pub async fn stat(self, path: String, follow: bool) -> Fallible<fs::Metadata> {
        self.on_path("look at", &path, move |path| if follow { fs::metadata(path) } else { fs::symlink_metadata(path) })
            .await
    }

    pub async fn real_path(self, path: String) -> Fallible<String> {
        self.on_path("resolve", &path, |path| fs::canonicalize(path).map(names::to_script)).await
    }

    pub async fn size(self, path: String) -> Fallible<i64> {
        self.on_path("look at", &path, |path| Ok(fs::metadata(path)?.len() as i64)).await
    }

    pub async fn list(self, path: String) -> Fallible<Vec<String>> {
        self.on_path("list", &path, |path| {
            let names = fs::read_dir(path)?.map(|entry| Ok(names::to_script(entry?.file_name())));
            let mut names = names.collect::<io::Result<Vec<_>>>()?;
            names.sort_unstable();
            Ok(names)
        })
        .await
    }

    pub async fn make_dir(self, path: String) -> Fallible<()> {
        self.on_path("make the folder", &path, |path| fs::create_dir_all(path)).await
    }

    pub async fn make_temp_dir(self) -> Fallible<Text> {
        let parent = names::to_script(std::env::temp_dir());
        let folder = self.on_path("make a folder in", &parent, make_private_folder).await?;
        Text::new(names::to_script(folder))
    }

    pub async fn remove(self, path: String) -> Fallible<()> {
        self.on_path(
            "remove",
            &path,
            |path| if is_real_folder(path)? { fs::remove_dir(path) } else { fs::remove_file(path) },
        )
        .await
    }

    pub async fn remove_all(self, path: String) -> Fallible<()> {
        // The standard library recurses, and the stack of a thread of the pool is small.
        let remove_tree = |path: &Path| on_extra_stack(StackSize::choose().bytes(), || fs::remove_dir_all(path))?;
        let remove = move |path: &Path| if is_real_folder(path)? { remove_tree(path) } else { fs::remove_file(path) };
        self.on_path("remove", &path, remove).await
    }

    pub async fn rename(self, from: String, to: String) -> Fallible<()> {
        let operation = format!("rename {from} to");
        self.on_path(&operation, &to, move |to| fs::rename(names::to_system(&from), to)).await
    }
}

/// A device or a pipe has no size to go by, so the limit is also applied to the bytes that arrive.
fn read_whole(path: &Path) -> io::Result<Vec<u8>> {
    let file = fs::File::open(path)?;
    let size = file.metadata()?.len();
    if size > MAX_BYTES as u64 {
        return Err(reader::too_large());
    }
    let mut bytes = Vec::with_capacity(size as usize);
    // Each round fills the buffer, and grows it only if there is a further byte.
    loop {
        let spare = bytes.capacity().min(MAX_BYTES) - bytes.len();
        (&file).take(spare as u64).read_to_end(&mut bytes)?;
        let mut next = [0];
        if bytes.len() < bytes.capacity().min(MAX_BYTES) || retry_until_ready(|| (&file).read(&mut next))? == 0 {
            return Ok(bytes);
        } else if bytes.len() == MAX_BYTES {
            return Err(reader::too_large());
        }
        let more = MIN_CHUNK_BYTES.min(MAX_BYTES - bytes.len());
        reserve_within_limit(&mut bytes, more);
        bytes.extend(next);
    }
}

/// A symbolic link to a folder does not count as a folder.
fn is_real_folder(path: &Path) -> io::Result<bool> {
    Ok(fs::symlink_metadata(path)?.is_dir())
}

/// Makes a folder with an unpredictable name, which only its owner may enter.
fn make_private_folder(parent: &Path) -> io::Result<PathBuf> {
    const ALPHABET: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    const NAME_LENGTH: usize = 6;
    /// This many names that are all taken show that the file system refuses every name.
    const MAX_ATTEMPTS: usize = 1000;

    let mut attempts = 0;
    loop {
        // The standard hasher has secret random keys, which differ for each new state.
        let random = RandomState::new();
        let letter = |index| char::from(ALPHABET[random.hash_one(index) as usize % ALPHABET.len()]);
        let path = parent.join(format!("kl-{}", String::from_iter((0..NAME_LENGTH).map(letter))));
        attempts += 1;
        match DirBuilder::new().mode(0o700).create(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && attempts < MAX_ATTEMPTS => {}
            outcome => return outcome.map(|()| path),
        }
    }
}
