//! The executable memory of one program, in which pieces of code stand one after another until it is dropped.
//!
//! No page is ever writable and executable at once, and none stops being executable, since other workers may be
//! running in it. So a page is never changed. A copy of it gets the new code, is made executable, and takes its place.
#![expect(unsafe_code, reason = "executable pages are mapped and replaced by system calls")]

use std::io;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use libc::c_int;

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
    /// The address of the next piece. Every byte from `start` up to here is readable.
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
        let old = std::ptr::with_exposed_provenance_mut(first);
        let kept = self.next - first;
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

/// A private mapping, which is unmapped when it is dropped.
struct Pages {
    start: *mut u8,
    bytes: usize,
}

// SAFETY: a mapping belongs to the process and not to a thread, and this value is its only owner.
unsafe impl Send for Pages {}

fn page_bytes() -> usize {
    // SAFETY: `sysconf` takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

impl Pages {
    /// Maps zeroed pages, enough for this many bytes.
    fn new(bytes: usize, protection: c_int) -> io::Result<Pages> {
        let bytes = bytes.next_multiple_of(page_bytes());
        // SAFETY: without `MAP_FIXED`, the system chooses addresses that are not in use.
        let start =
            unsafe { libc::mmap(null_mut(), bytes, protection, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0) };
        if start == libc::MAP_FAILED {
            Err(io::Error::last_os_error())
        } else {
            Ok(Pages { start: start.cast(), bytes })
        }
    }

    fn start(&self) -> *mut u8 {
        self.start
    }

    fn bytes(&self) -> usize {
        self.bytes
    }

    /// Changes the protection of the pages that hold the first `bytes`.
    fn protect(&mut self, bytes: usize, protection: c_int) -> io::Result<()> {
        // SAFETY: the range is within this mapping, and no reference points into that.
        let status = unsafe { libc::mprotect(self.start.cast(), bytes.min(self.bytes), protection) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    /// Puts these pages in the place of those at `target`, whose owner then owns them. Another thread that touches the
    /// place meanwhile waits in its page fault, since the system holds the lock of the address space for the whole
    /// move.
    ///
    /// # Safety
    /// The caller owns the pages at `target`, and every byte of them that is in use has the same value here.
    #[cfg(target_os = "linux")]
    unsafe fn replace(self, target: *mut u8) -> io::Result<()> {
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: this mapping is given up, and whoever uses the target finds the same bytes there.
        if unsafe { libc::mremap(self.start.cast(), self.bytes, self.bytes, flags, target) } == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        std::mem::forget(self);
        Ok(())
    }

    /// Fails, since other systems cannot move pages. The interpreter runs scripts there.
    ///
    /// # Safety
    /// This version has no requirement, and is `unsafe` only to match the one for Linux.
    #[cfg(not(target_os = "linux"))]
    unsafe fn replace(self, _: *mut u8) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this value owns the mapping. Code in it runs only under a borrow of the JIT, which owns this value.
        unsafe { libc::munmap(self.start.cast(), self.bytes) };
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
            let mut addresses = Vec::new();
            for _ in 0..COUNT {
                let address = piece();
                latest.store(address, Release);
                addresses.push(address);
            }
            latest.store(0, Release);
            addresses
        });
        assert!(addresses.iter().copied().all(is_intact));
        assert!(addresses.windows(2).filter(|pair| pair[1] != pair[0] + 1024).count() <= 4);
        assert!(mappings_with(&addresses) <= 4 + REGION_BYTES / page_bytes());
    }
}
