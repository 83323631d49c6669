//! Adds up the time of each stack, in memory that does not grow with the length of a run.

use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::frame::Frame;

/// Once this many frames are kept, a new stack has each of its frames only once. A branching recursion has more stacks
/// than any limit, and few when it is shortened so.
const MOST_FRAMES_OF_WHOLE_STACKS: usize = 500_000;

/// Once this many are kept, a new stack has only its innermost frame, of which there are as many as the program has sites.
const MOST_FRAMES_KEPT: usize = 1_000_000;

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) samples: u64,
    /// Each stack has its innermost frame first, and no address. One without frames is the scheduler's.
    pub(crate) stacks: HashMap<Box<[Frame]>, Duration>,
    frames_kept: usize,
}

impl Tally {
    pub(super) fn add(&mut self, mut stack: Vec<Frame>, time: Duration) {
        self.samples += 1;
        if self.frames_kept >= MOST_FRAMES_OF_WHOLE_STACKS && !self.stacks.contains_key(&*stack) {
            let mut seen = HashSet::default();
            stack.retain(|&frame| seen.insert(frame));
        }
        if self.frames_kept >= MOST_FRAMES_KEPT && stack.len() > 1 && !self.stacks.contains_key(&*stack) {
            stack = vec![stack[0], Frame::Omitted];
        }
        let length = stack.len();
        let total = self.stacks.entry(stack.into()).or_insert_with(|| {
            self.frames_kept += length;
            Duration::ZERO
        });
        *total += time;
    }
}

#[cfg(test)]
mod tests {
    use kl_compiler::bytecode::SiteId;

    use super::*;

    #[test]
    fn ever_new_stacks_take_bounded_room_and_keep_their_innermost_frames() {
        const SAMPLES: u32 = 8_000;
        let (mut tally, time) = (Tally::default(), Duration::from_millis(1));
        let site = |number| Frame::Site(SiteId(number));
        for sample in 0..SAMPLES {
            tally.add([sample % 2].into_iter().chain(sample + 2..sample + 200).map(site).collect(), time);
        }
        let Tally { samples, stacks, .. } = tally;
        assert!(stacks.keys().map(|stack| stack.len()).sum::<usize>() < MOST_FRAMES_KEPT + 300);
        let in_first: Duration = stacks.iter().filter(|(stack, _)| stack[0] == site(0)).map(|(_, time)| time).sum();
        assert_eq!((samples, in_first), (SAMPLES.into(), time * SAMPLES / 2));
    }
}
