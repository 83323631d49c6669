//! An open file or standard input as a source of bytes. Each read is a call on the blocking pool.

use std::fmt::{self, Display};
use std::io::{self, Read};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use parking_lot::Mutex;

use super::endpoint;
use super::pool::{Job, Pool};
use super::reader::{self, ByteSource, Reader};
use super::streams::retry_until_ready;

/// Each read that fills its chunk doubles the next, between these sizes. Larger chunks save trips to the pool, and cost
/// memory.
pub(super) const MIN_CHUNK_BYTES: usize = 16 << 10;
const MAX_CHUNK_BYTES: usize = 512 << 10;

/// An open file that is read from start to end.
pub struct File {
    name: String,
    pool: Pool,
    /// The state is `None` once the file has been closed.
    state: Mutex<Option<OpenState>>,
}

struct OpenState {
    source: Arc<Mutex<Box<dyn Read + Send>>>,
    chunk_bytes: usize,
    /// The call in progress. It outlives a read that is cancelled, and the next read takes its bytes.
    job: Option<Job<Vec<u8>>>,
    /// The waker of the last read that had to wait, which `close` wakes.
    waker: Option<Waker>,
}

impl File {
    pub(super) fn reader(pool: Pool, name: String, source: Box<dyn Read + Send>) -> Reader<File> {
        let source = Arc::new(Mutex::new(source));
        let open = OpenState { source, chunk_bytes: MIN_CHUNK_BYTES, job: None, waker: None };
        Reader::new(File { name, pool, state: Mutex::new(Some(open)) })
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
            let source = open.source.clone();
            let size = open.chunk_bytes;
            self.pool.run(move || {
                let mut chunk = vec![0; size];
                let count = retry_until_ready(|| source.lock().read(&mut chunk))?;
                chunk.truncate(count);
                Ok(chunk)
            })
        });
        let chunk = ready!(Pin::new(job).poll(context));
        open.job = None;
        open.waker = None;
        let chunk = chunk?;
        open.chunk_bytes = (2 * chunk.len()).clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES);
        reader::append(bytes, &chunk);
        Poll::Ready(Ok(chunk.len()))
    }

    fn close(&self) {
        let open = self.state.lock().take();
        if let Some(waker) = open.and_then(|open| open.waker) {
            waker.wake();
        }
    }
}
