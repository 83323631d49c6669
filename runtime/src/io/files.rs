//! Files and folders, with standard input as a file. Every call is made on the pool.

use std::ffi::CString;
use std::fmt::{self, Display};
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use parking_lot::Mutex;

use super::pool::{Job, blocking};
use super::reader::{self, ByteSource, Reader};
use super::streams::retry_until_ready;
use super::{endpoint, errors};
use crate::failure::Fallible;
use crate::memory::{StackSize, on_extra_stack};
use crate::value::{MAX_BYTES, Text, reserve_within_limit};

/// Each read that fills its chunk doubles the next, between these. Larger ones save trips to the pool and cost memory.
const CHUNK_BYTES: (usize, usize) = (16 << 10, 512 << 10);

/// An open file that is read from start to end.
pub struct File {
    name: String,
    state: Mutex<Option<Open>>,
}

struct Open {
    source: Arc<Mutex<Box<dyn Read + Send>>>,
    chunk_bytes: usize,
    /// It outlives a read that is cancelled, and the next read takes its bytes.
    job: Option<Job<Vec<u8>>>,
    /// Of the last read that had to wait, for `close`.
    waker: Option<Waker>,
}

impl File {
    pub(super) fn reader(name: String, source: Box<dyn Read + Send>) -> Reader<File> {
        let open = Open { source: Arc::new(Mutex::new(source)), chunk_bytes: CHUNK_BYTES.0, job: None, waker: None };
        Reader::new(File { name, state: Mutex::new(Some(open)) })
    }
}

impl Display for File {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl ByteSource for File {
    const IS_FILE: bool = true;

    fn poll_fill(&self, context: &mut Context, bytes: &mut Vec<u8>) -> Poll<io::Result<usize>> {
        let mut state = self.state.lock();
        let open = state.as_mut().ok_or_else(endpoint::closed)?;
        open.waker = Some(context.waker().clone());
        let job = open.job.get_or_insert_with(|| {
            let (source, size) = (open.source.clone(), open.chunk_bytes);
            blocking(move || {
                let mut chunk = vec![0; size];
                let count = retry_until_ready(|| source.lock().read(&mut chunk))?;
                chunk.truncate(count);
                Ok(chunk)
            })
        });
        let chunk = ready!(Pin::new(job).poll(context));
        (open.job, open.waker) = (None, None);
        let chunk = chunk?;
        open.chunk_bytes = (2 * chunk.len()).clamp(CHUNK_BYTES.0, CHUNK_BYTES.1);
        reader::append(bytes, &chunk);
        Poll::Ready(Ok(chunk.len()))
    }

    fn close(&self) {
        let open = self.state.lock().take();
        open.and_then(|open| open.waker).into_iter().for_each(Waker::wake);
    }
}

async fn on_path<T: Send + 'static>(
    operation: &str,
    path: &str,
    call: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Fallible<T> {
    let owned = path.to_owned();
    blocking(move || call(owned.as_ref())).await.map_err(|error| errors::cannot(operation, path, &error))
}

pub async fn open(path: String) -> Fallible<Reader<File>> {
    let file = on_path("open", &path, |path| {
        let file = fs::File::open(path)?;
        if file.metadata()?.is_dir() { Err(ErrorKind::IsADirectory.into()) } else { Ok(file) }
    });
    let file = Box::new(file.await?);
    Ok(File::reader(path, file))
}

pub async fn read_bytes(path: String) -> Fallible<Text> {
    Text::new(on_path("read", &path, read_whole).await?)
}

pub async fn read_text(path: String) -> Fallible<Text> {
    let bytes = on_path("read", &path, read_whole).await?;
    Text::new(reader::as_text(&bytes).map_err(|error| errors::cannot("read", &path, &error))?)
}

/// A device or a pipe has no size to go by, so the limit is also applied to what comes.
fn read_whole(path: &Path) -> io::Result<Vec<u8>> {
    let (file, limit) = (fs::File::open(path)?, MAX_BYTES as u64);
    let size = file.metadata()?.len();
    if size > limit {
        return Err(reader::too_large());
    }
    let mut bytes = Vec::with_capacity(size as usize);
    // Each round fills the buffer, and grows it only if there is a further byte.
    loop {
        let capacity = bytes.capacity().min(MAX_BYTES) - bytes.len();
        (&file).take(capacity as u64).read_to_end(&mut bytes)?;
        let mut next = [0];
        if bytes.len() < bytes.capacity().min(MAX_BYTES) || retry_until_ready(|| (&file).read(&mut next))? == 0 {
            return Ok(bytes);
        } else if bytes.len() == MAX_BYTES {
            return Err(reader::too_large());
        }
        let more = CHUNK_BYTES.0.min(MAX_BYTES - bytes.len());
        reserve_within_limit(&mut bytes, more);
        bytes.extend(next);
    }
}

pub async fn write(path: String, bytes: Vec<u8>) -> Fallible<()> {
    on_path("write", &path, |path| fs::write(path, bytes)).await
}

pub async fn append(path: String, bytes: Vec<u8>) -> Fallible<()> {
    on_path("append to", &path, move |path| OpenOptions::new().append(true).create(true).open(path)?.write_all(&bytes))
        .await
}

/// `None` if nothing is there.
pub async fn metadata(path: String) -> Fallible<Option<fs::Metadata>> {
    on_path("look at", &path, |path| match fs::metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        found => found.map(Some),
    })
    .await
}

pub async fn size(path: String) -> Fallible<i64> {
    on_path("look at", &path, |path| Ok(fs::metadata(path)?.len() as i64)).await
}

pub async fn list(path: String) -> Fallible<Vec<String>> {
    on_path("list", &path, |path| {
        let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        names.sort_unstable();
        Ok(names)
    })
    .await
}

pub async fn make_dir(path: String) -> Fallible<()> {
    on_path("make the folder", &path, |path| fs::create_dir_all(path)).await
}

pub async fn make_temp_dir() -> Fallible<Text> {
    let parent = std::env::temp_dir().to_string_lossy().into_owned();
    let made = on_path("make a folder in", &parent, |parent| {
        let mut name =
            CString::new(parent.join("kl-XXXXXX").into_os_string().into_encoded_bytes())?.into_bytes_with_nul();
        // SAFETY: the name ends with a zero, and `mkdtemp` changes only the six bytes before that.
        if unsafe { libc::mkdtemp(name.as_mut_ptr().cast()) }.is_null() {
            return Err(io::Error::last_os_error());
        }
        name.pop();
        Ok(name)
    });
    Text::new(made.await?)
}

pub async fn remove(path: String) -> Fallible<()> {
    on_path("remove", &path, |path| if is_real_folder(path)? { fs::remove_dir(path) } else { fs::remove_file(path) })
        .await
}

pub async fn remove_all(path: String) -> Fallible<()> {
    // The standard library recurses, and the stack of a thread of the pool is small.
    let remove_tree = |path: &Path| on_extra_stack(StackSize::choose().bytes(), || fs::remove_dir_all(path))?;
    let remove = move |path: &Path| if is_real_folder(path)? { remove_tree(path) } else { fs::remove_file(path) };
    on_path("remove", &path, remove).await
}

/// A link to a folder is not one.
fn is_real_folder(path: &Path) -> io::Result<bool> {
    Ok(fs::symlink_metadata(path)?.is_dir())
}

pub async fn rename(from: String, to: String) -> Fallible<()> {
    let operation = format!("rename {from} to");
    on_path(&operation, &to, |to| fs::rename(from, to)).await
}
