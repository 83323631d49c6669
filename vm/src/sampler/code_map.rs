//! The map from the addresses of compiled code to sites.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use kl_compiler::bytecode::SiteId;
use parking_lot::Mutex;

use super::frame::Frame;

#[derive(Default)]
pub(crate) struct CodeMap {
    /// The site of the code from each address up to the next. A bridge, a guard and the trampoline have none.
    sites: Mutex<BTreeMap<usize, Option<SiteId>>>,
    /// A signal handler searches this list, so it only grows, and needs no lock for reading.
    first_extent: OnceLock<Box<Extent>>,
}

/// Pieces of code that stand one after another.
struct Extent {
    start: usize,
    end: AtomicUsize,
    next: OnceLock<Box<Extent>>,
}

impl CodeMap {
    /// Adds a piece of code before it can run. Each site comes with the offset at which its code starts.
    pub(crate) fn add(&self, piece: Range<usize>, sites: &[(u32, SiteId)]) {
        let mut known = self.sites.lock();
        known.insert(piece.start, None);
        known.extend(sites.iter().map(|&(offset, site)| (piece.start + offset as usize, Some(site))));
        let mut link = &self.first_extent;
        while let Some(extent) = link.get() {
            if extent.end.load(Acquire) == piece.start {
                return extent.end.store(piece.end, Release);
            }
            link = &extent.next;
        }
        link.get_or_init(|| Box::new(Extent { start: piece.start, end: piece.end.into(), next: OnceLock::new() }));
    }

    /// A signal handler may call this.
    pub(super) fn contains(&self, address: usize) -> bool {
        let mut extents = std::iter::successors(self.first_extent.get(), |extent| extent.next.get());
        extents.any(|extent| (extent.start..extent.end.load(Acquire)).contains(&address))
    }

    /// Replaces each address with its site, and drops those that have none.
    pub(super) fn resolve(&self, frames: Vec<Frame>) -> Vec<Frame> {
        let sites = self.sites.lock();
        let resolve = |frame| match frame {
            Frame::Code(address) => sites.range(..=address).next_back()?.1.map(Frame::Site),
            other => Some(other),
        };
        frames.into_iter().filter_map(resolve).collect()
    }
}
