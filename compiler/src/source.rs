//! Source files, and places in them.

/// A range of bytes. All files of a program share one space of offsets, so a span also names its file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}
