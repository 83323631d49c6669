//! A script's bytes as a source for a reader.

use std::fmt::{self, Display};
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};

use super::reader::{ByteSource, SourceTraits, append};
use crate::value::{SharedText, Text, Value};

/// The bytes enter the reader's buffer in chunks of this size. Larger ones save calls, and cost memory.
const CHUNK_BYTES: usize = 64 << 10;

pub struct Memory {
    data: SharedText,
    /// The number of bytes that the reader has been given. It changes only under the lock of the reader's buffer.
    offset: AtomicUsize,
}

impl Memory {
    pub fn new(data: &Text) -> Memory {
        Memory { data: SharedText::new(data), offset: AtomicUsize::new(0) }
    }

    pub(crate) fn data(&self) -> Value {
        self.data.to_value()
    }
}

impl Display for Memory {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("memory")
    }
}

impl ByteSource for Memory {
    fn traits(&self) -> SourceTraits {
        SourceTraits { may_have_mark: true, ..SourceTraits::default() }
    }

    fn poll_fill(&self, _: &mut Context, bytes: &mut Vec<u8>) -> Poll<io::Result<usize>> {
        let rest = &self.data.as_ref()[self.offset.load(Relaxed)..];
        let count = rest.len().min(CHUNK_BYTES);
        append(bytes, &rest[..count]);
        self.offset.fetch_add(count, Relaxed);
        Poll::Ready(Ok(count))
    }

    fn offset(&self) -> Option<u64> {
        Some(self.offset.load(Relaxed) as u64)
    }

    fn start_at(&self, offset: u64) {
        self.offset.store(self.data.as_ref().len().min(offset as usize), Relaxed);
    }

    fn close(&self) {}
}
