//! A result that is declared as `string`. Strings are read without a check, so a native must show that its own is UTF-8.

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::value::{Text, Word};

use crate::abi::binding::{ExpectedType, IntoWords};

pub(super) struct Utf8(Text);

impl Utf8 {
    #[inline]
    pub(super) fn new(string: impl AsRef<str>) -> Fallible<Utf8> {
        Text::new(string.as_ref()).map(Utf8)
    }

    pub(super) fn repeat(string: &str, times: usize) -> Fallible<Utf8> {
        Text::repeat(string.as_bytes(), times).map(Utf8)
    }

    pub(super) fn checked(bytes: Text) -> Fallible<Utf8> {
        match std::str::from_utf8(bytes.as_bytes()) {
            Ok(_) => Ok(Utf8(bytes)),
            Err(error) => {
                Err(Failure::new("value", format!("the bytes are not UTF-8, from offset {}", error.valid_up_to())))
            }
        }
    }

    /// # Safety
    /// The bytes are UTF-8.
    #[inline]
    pub(super) unsafe fn unchecked(bytes: Text) -> Utf8 {
        Utf8(bytes)
    }
}

impl IntoWords for Utf8 {
    const EXPECTED: ExpectedType = ExpectedType::String;

    #[inline(always)]
    unsafe fn put(self, to: *mut Word, room: usize) -> usize {
        // SAFETY: a string is one text, and so needs the same room.
        unsafe { self.0.put(to, room) }
    }
}
