//! The sampler behind `--profile`, which notes where each worker is as it uses processor time.
//!
//! ```text
//! timer ─signal→ walk of the activations and the compiled frames ─ring→ collector's thread ─code map→ tally
//! ```
//!
//! All that comes before the ring runs in a signal handler, so it takes no lock, allocates nothing and cannot panic. The
//! sampler knows code only by sites and addresses, and nothing of the engines.

mod activation;
mod code_map;
mod frame;
mod ring;
mod tally;
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), path = "no_timer.rs")]
mod timer;
mod walk;

use std::cell::Cell;
use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use kl_runtime::memory::start_helper_thread;
use parking_lot::Mutex;

pub(crate) use self::activation::{Activation, offset};
pub(crate) use self::code_map::CodeMap;
pub(crate) use self::frame::Frame;
use self::ring::Ring;
use self::tally::Tally;
pub use self::timer::process_time;
use self::timer::{thread_time, with_timer};
use self::walk::Registers;

/// How often the rings are emptied. A longer period would wake an idle process less often, and need larger rings.
const COLLECTING_PERIOD: Duration = Duration::from_millis(25);

pub(crate) struct Sampler {
    pub(crate) code_map: Arc<CodeMap>,
    collected: Mutex<Collected>,
    /// The processor time of the process before the sampler began.
    began: Duration,
}

#[derive(Default)]
struct Collected {
    /// The ring of each worker that is alive.
    rings: Vec<Arc<Ring>>,
    tally: Tally,
    /// The time that workers have used after their last samples.
    unsampled: Duration,
    /// The time that the collector's thread has used.
    collecting: Duration,
}

/// All that has been sampled.
pub(crate) struct Samples {
    pub(crate) tally: Tally,
    /// The time of the threads that are no workers, which is measured as a whole.
    pub(crate) other_threads: Duration,
}

impl Sampler {
    /// Takes the process's handler of `SIGPROF`, so only the binary may call this.
    pub(crate) fn start() -> io::Result<Arc<Sampler>> {
        timer::install()?;
        let sampler =
            Arc::new(Sampler { code_map: Arc::default(), collected: Mutex::default(), began: process_time() });
        let weak = Arc::downgrade(&sampler);
        start_helper_thread(c"profile", move || collect(&weak))?;
        Ok(sampler)
    }

    /// Samples the calling thread while it works. If the system has no timer left, it counts as one of the other threads.
    pub(crate) fn sample(&self, work: impl FnOnce()) {
        let ring = Arc::new(Ring::new());
        self.collected.lock().rings.push(ring.clone());
        let last_sample = Cell::new(thread_time());
        // The system signals only at its own ticks, so each sample stands for the time that has really been used.
        let take_sample = |registers: &Registers| {
            let now = thread_time();
            ring.push(now.saturating_sub(last_sample.replace(now)), |add| walk::walk(registers, &self.code_map, add));
        };
        let had_timer = with_timer(&take_sample, work);
        let mut collected = self.collected.lock();
        collected.empty_rings(&self.code_map);
        collected.rings.retain(|other| !Arc::ptr_eq(other, &ring));
        if had_timer {
            collected.unsampled += thread_time() - last_sample.get();
        }
    }

    /// Takes the samples so far.
    pub(crate) fn finish(&self) -> Samples {
        let mut collected = self.collected.lock();
        let used = process_time() - self.began;
        collected.empty_rings(&self.code_map);
        let tally = std::mem::take(&mut collected.tally);
        let sampled: Duration = tally.stacks.values().sum();
        Samples { tally, other_threads: used.saturating_sub(sampled + collected.unsampled + collected.collecting) }
    }
}

impl Collected {
    fn empty_rings(&mut self, code_map: &CodeMap) {
        for ring in &self.rings {
            let lost = ring.empty(|time, frames| self.tally.add(code_map.resolve(frames), time));
            if !lost.is_zero() {
                self.tally.add(vec![Frame::Lost], lost);
            }
        }
    }
}

fn collect(sampler: &Weak<Sampler>) {
    loop {
        std::thread::sleep(COLLECTING_PERIOD);
        let Some(sampler) = sampler.upgrade() else { return };
        let mut collected = sampler.collected.lock();
        collected.empty_rings(&sampler.code_map);
        collected.collecting = thread_time();
    }
}
