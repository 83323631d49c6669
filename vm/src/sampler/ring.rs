//! The ring by which samples get from one worker's signal handler to the collector, without a lock.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use super::frame::{Frame, MOST_FRAMES};

/// This holds the deepest samples of five periods of the collector, at the highest rate.
const WORDS: usize = 1 << 15;

/// A sample is its time in nanoseconds, the number of its frames, and those frames.
const HEADER_WORDS: usize = 2;

/// Takes the next frame of a sample, and says whether there is room for another.
pub(super) type AddFrame<'a> = &'a mut dyn FnMut(Frame) -> ControlFlow<()>;

/// One thread pushes, and one at a time empties.
pub(super) struct Ring {
    words: Box<[AtomicU64]>,
    /// How many words have ever been written, and how many read.
    written: AtomicUsize,
    read: AtomicUsize,
    lost_nanoseconds: AtomicU64,
}

impl Ring {
    pub(super) fn new() -> Ring {
        let words = (0..WORDS).map(|_| AtomicU64::new(0)).collect();
        Ring { words, written: AtomicUsize::new(0), read: AtomicUsize::new(0), lost_nanoseconds: AtomicU64::new(0) }
    }

    fn word(&self, position: usize) -> &AtomicU64 {
        &self.words[position % WORDS]
    }

    /// Adds a sample, whose frames `walk` gives from the innermost.
    pub(super) fn push(&self, time: Duration, walk: impl FnOnce(AddFrame<'_>) -> ControlFlow<()>) {
        let (start, nanoseconds) = (self.written.load(Relaxed), time.as_nanos() as u64);
        if start - self.read.load(Acquire) + HEADER_WORDS + MOST_FRAMES + 1 > WORDS {
            self.lost_nanoseconds.fetch_add(nanoseconds, Relaxed);
            return;
        }
        let mut count = 0;
        _ = walk(&mut |frame| {
            let is_beyond = count == MOST_FRAMES;
            let frame = if is_beyond { Frame::Omitted } else { frame };
            self.word(start + HEADER_WORDS + count).store(frame.to_word(), Relaxed);
            count += 1;
            if is_beyond { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        self.word(start).store(nanoseconds, Relaxed);
        self.word(start + 1).store(count as u64, Relaxed);
        self.written.store(start + HEADER_WORDS + count, Release);
    }

    /// Passes each sample to `take`, and returns the time of those that have found no room.
    pub(super) fn empty(&self, mut take: impl FnMut(Duration, Vec<Frame>)) -> Duration {
        let (mut start, written) = (self.read.load(Relaxed), self.written.load(Acquire));
        while start < written {
            let [nanoseconds, count] = [start, start + 1].map(|position| self.word(position).load(Relaxed));
            let frames = start + HEADER_WORDS..start + HEADER_WORDS + count as usize;
            start = frames.end;
            let frames = frames.map(|position| Frame::from_word(self.word(position).load(Relaxed)));
            take(Duration::from_nanos(nanoseconds), frames.collect());
        }
        self.read.store(written, Release);
        Duration::from_nanos(self.lost_nanoseconds.swap(0, Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_ring_keeps_whole_samples_and_the_time_of_the_others() {
        const PUSHES: u32 = 200;
        let (ring, time) = (Ring::new(), Duration::from_millis(1));
        let expected = Vec::from_iter((0..MOST_FRAMES).map(Frame::Code).chain([Frame::Omitted]));
        for _ in 0..3 {
            for _ in 0..PUSHES {
                ring.push(time, |add| (0..).map(Frame::Code).try_for_each(add));
            }
            let mut kept = Duration::ZERO;
            let lost = ring.empty(|time, frames| {
                assert_eq!(frames, expected);
                kept += time;
            });
            assert!(!kept.is_zero() && !lost.is_zero());
            assert_eq!(kept + lost, time * PUSHES);
        }
    }
}
