//! The executable memory of one program, in which pieces of code stand one after another until it is dropped.
//!
//! No page is ever writable and executable at once, and none stops being executable, since other workers may be
//! running in it. So a page is never changed. A copy of it gets the new code, is made executable, and takes its place.

use std::io;
use std::sync::{Mutex, PoisonError};

use super::pages::{Pages, page_bytes};

/// Address space is reserved this much at a time. More would keep more calls near their targets, and need more room.
const REGION_BYTES: usize = 1 << 20;
/// Each piece starts a cache line, which is as much as its constants need.
pub(super) const ALIGNMENT: usize = 64;

#[derive(Default)]
pub(super) struct CodeArena(Mutex<Regions>);

#[derive(Default)]
struct Regions {
    /// The last region is the one that is being filled, which the three addresses describe.
    all: Vec<Pages>,
    start: usize,
    /// Where the next piece goes. All from `start` up to here is readable.
    next: usize,
    end: usize,
}

impl CodeArena {
    /// Fails if the system lets this process make no executable memory.
    pub(super) fn probe(&self) -> io::Result<()> {
        self.add(1, |_| vec![0]).map(drop)
    }

    /// Adds a piece of code, and returns its address. `code_at` gets that address, and returns at most `most_bytes`.
    pub(super) fn add(&self, most_bytes: usize, code_at: impl FnOnce(usize) -> Vec<u8>) -> io::Result<usize> {
        let mut regions = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if regions.end - regions.next < most_bytes {
            regions.begin_region(most_bytes.max(REGION_BYTES))?;
        }
        let address = regions.next;
        regions.rewrite(address - address % page_bytes(), &code_at(address))?;
        Ok(address)
    }
}

impl Regions {
    fn begin_region(&mut self, bytes: usize) -> io::Result<()> {
        // Each page that was replaced is a mapping of its own, and a process may have only some 65,000. One copy of
        // the whole region makes them one again.
        if self.next > self.start {
            self.rewrite(self.start, &[])?;
        }
        let region = Pages::new(bytes, libc::PROT_NONE)?;
        let start = region.start().expose_provenance();
        self.start = start;
        self.next = start;
        self.end = start + region.bytes();
        self.all.push(region);
        Ok(())
    }

    /// Replaces the pages from the one at `first` on with a copy that has `code` added.
    fn rewrite(&mut self, first: usize, code: &[u8]) -> io::Result<()> {
        assert!(code.len() <= self.end - self.next);
        let (old, kept) = (std::ptr::with_exposed_provenance_mut(first), self.next - first);
        let mut copy = Pages::new(kept + code.len(), libc::PROT_READ | libc::PROT_WRITE)?;
        // SAFETY: the region is readable up to `next`, and the copy is new and has room for both parts.
        unsafe {
            copy.start().copy_from_nonoverlapping(old, kept);
            copy.start().add(kept).copy_from_nonoverlapping(code.as_ptr(), code.len());
        }
        copy.protect(copy.bytes(), libc::PROT_READ | libc::PROT_EXEC)?;
        // SAFETY: the copy ends within the region, and has all the code that was in the pages that it replaces.
        unsafe { copy.replace(old) }?;
        self.next += code.len().next_multiple_of(ALIGNMENT);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::*};

    use super::*;

    fn mappings_with(addresses: &[usize]) -> usize {
        let holds_one = |line: &&str| {
            let (start, end) = line.split_once(' ').unwrap().0.split_once('-').unwrap();
            let [start, end] = [start, end].map(|text| usize::from_str_radix(text, 16).unwrap());
            addresses.iter().any(|address| (start..end).contains(address))
        };
        std::fs::read_to_string("/proc/self/maps").unwrap().lines().filter(holds_one).count()
    }

    #[test]
    fn pieces_share_pages_and_mappings_and_stay_readable_while_more_are_added() {
        const COUNT: usize = 4000;
        let arena = CodeArena::default();
        let piece = || arena.add(1000, |address| address.to_ne_bytes().repeat(125)).unwrap();
        // SAFETY: each piece is readable while the arena lives, and is aligned for the word that it starts with.
        let is_intact =
            |address| unsafe { std::ptr::with_exposed_provenance::<usize>(address).read_volatile() == address };
        let latest = AtomicUsize::new(piece());
        let addresses: Vec<usize> = std::thread::scope(|scope| {
            scope.spawn(|| {
                while let address @ 1.. = latest.load(Acquire) {
                    assert!(is_intact(address));
                }
            });
            let addresses = (0..COUNT).map(|_| piece()).inspect(|&address| latest.store(address, Release)).collect();
            latest.store(0, Release);
            addresses
        });
        assert!(addresses.iter().copied().all(is_intact));
        assert!(addresses.windows(2).filter(|pair| pair[1] != pair[0] + 1024).count() <= 4);
        assert!(mappings_with(&addresses) <= 4 + REGION_BYTES / page_bytes());
    }
}
