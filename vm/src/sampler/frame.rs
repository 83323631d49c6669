//! One frame of a sample, and its form as a word.

use kl_compiler::bytecode::SiteId;

/// A sample keeps this many frames, from the innermost. More would show the roots of deeper recursions, and make each of
/// their samples take longer.
pub(super) const MOST_FRAMES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Frame {
    /// An address within an instruction of compiled code.
    Code(usize),
    Site(SiteId),
    /// The JIT is making machine code for the next frame.
    Compiling,
    /// This stands for outer frames that have been left out.
    Omitted,
    /// This stands for samples that found their ring full.
    Lost,
}

/// No address of a process needs the top bits of a word, so the kind of a frame takes that many.
const KIND_BITS: u32 = 3;

impl Frame {
    pub(super) fn to_word(self) -> u64 {
        let (kind, content) = match self {
            Frame::Code(address) => (0, address as u64),
            Frame::Site(site) => (1, site.0.into()),
            Frame::Compiling => (2, 0),
            Frame::Omitted => (3, 0),
            Frame::Lost => (4, 0),
        };
        content << KIND_BITS | kind
    }

    pub(super) fn from_word(word: u64) -> Frame {
        let content = word >> KIND_BITS;
        match word % (1 << KIND_BITS) {
            0 => Frame::Code(content as usize),
            1 => Frame::Site(SiteId(content as u32)),
            2 => Frame::Compiling,
            3 => Frame::Omitted,
            _ => Frame::Lost,
        }
    }
}
