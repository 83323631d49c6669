//! Notices a stray quote that has taken the rows below it into its cell.
//!
//! The crate lets any later quote close such a cell. That quote mostly opens a cell of its own, so text follows it.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quoting {
    CellStart,
    Unquoted,
    Open {
        spans_lines: bool,
    },
    /// The last byte was a quote that closes the cell, unless another follows.
    Closing {
        spans_lines: bool,
    },
    /// Only spaces have followed the closing quote of a cell that spans lines.
    Closed,
}

impl Quoting {
    /// Returns the state after these bytes, or `None` if text follows the closing quote of a cell that spans lines.
    pub(super) fn after(self, bytes: &[u8], separator: u8) -> Option<Quoting> {
        bytes.iter().try_fold(self, |state, &byte| {
            Some(match (state, byte) {
                (Quoting::Open { spans_lines }, b'"') => Quoting::Closing { spans_lines },
                (Quoting::Open { .. }, b'\r' | b'\n') => Quoting::Open { spans_lines: true },
                (Quoting::Open { .. }, _) => state,
                _ if [separator, b'\r', b'\n'].contains(&byte) => Quoting::CellStart,
                (Quoting::CellStart, b'"') => Quoting::Open { spans_lines: false },
                (Quoting::Closing { spans_lines }, b'"') => Quoting::Open { spans_lines },
                (Quoting::Closing { spans_lines: true } | Quoting::Closed, b' ') => Quoting::Closed,
                (Quoting::Closing { spans_lines: true } | Quoting::Closed, _) => return None,
                _ => Quoting::Unquoted,
            })
        })
    }
}
