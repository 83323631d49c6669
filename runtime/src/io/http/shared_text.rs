//! Lends a script's bytes to hyper, so that a body which goes to many connections is in memory once.

use bytes::Bytes;

use crate::value::{Text, object};

/// A body up to this size is copied. More would cost memory for each connection, and less would mark more texts as
/// shared, which makes their counts atomic.
const COPIED_BYTES: usize = 4 << 10;

/// A text that is marked as shared. Like any script value, it may be dropped only on a worker.
struct SharedText(Text);

// SAFETY: the text is marked, so any worker may change its count, and its bytes cannot change while this holds it. It
// stays on workers: only a `Session`, which is a handle, and the future of a request hold a body. Neither a job of the
// pool nor an idle connection of the client does, since those outlive their tasks.
unsafe impl Send for SharedText {}

impl SharedText {
    fn new(text: &Text) -> SharedText {
        let word = text.clone().into_word();
        // SAFETY: the word is that of a text which we hold, and that hold passes to the `Text` that is read from it.
        unsafe {
            object::share(word);
            SharedText(std::ptr::read(Text::borrow(&word)))
        }
    }
}

impl AsRef<[u8]> for SharedText {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

/// The result may hold a script value, so it must be dropped on a worker.
pub(super) fn body_bytes(text: &Text) -> Bytes {
    if text.as_bytes().len() <= COPIED_BYTES {
        Bytes::copy_from_slice(text.as_bytes())
    } else {
        Bytes::from_owner(SharedText::new(text))
    }
}
