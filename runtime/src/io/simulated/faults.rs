//! Which faults a faulty network makes. Each is the answer to a question about one connection, so a list of answers
//! replays a run. Only the draws of a seed use the [`Profile`], which keeps the faults within their bounds.
//!
//! Each seed switches some kinds of fault off and gives the others a rate of their own, as in swarm testing. A run with
//! every kind at once would seldom get far enough to meet a bug that needs one kind at a late step.
//!
//! | Question | An answer other than 0 is |
//! |---|---|
//! | `Delay` | the microseconds that a packet takes |
//! | `ShortRead`, `ShortWrite` | the most bytes that the call moves |
//! | `Refusal` | a refusal, whatever the number |
//! | `Reset` | 1 for a reset ahead of the bytes of a write, or more for one behind them |
//! | `LostReply` | the milliseconds of silence before the reset |
//! | `Partition` | the milliseconds for which nothing arrives |

use std::sync::Arc;
use std::time::Duration;

use super::asker::Asker;
use crate::choices::{Choices, Question};
use crate::io::address::Address;
use crate::rng::Rng;

const MS: u64 = 1_000_000;

/// The most refusals, resets and lost replies in one run. Each costs a client one attempt, and `retry` makes three.
pub(in crate::io) const MAX_BREAKS: u32 = 2;

const MAX_PARTITIONS: u32 = 2;

/// The longest partition, and the longest silence after a lost reply. A longer one would outlast more timeouts, and so
/// would fail more clients that retry as they should.
const MAX_OUTAGE_MS: u64 = 1000;

/// A partition may cost a client several attempts, so it begins at least this far from any break or other partition.
const CALM_NS: u64 = 5000 * MS;

/// The longest delay of a packet. A connect, a request and its reply then fit in a timeout of 100 ms.
pub(in crate::io) const MAX_DELAY_US: u64 = 25_000;

/// A kind of fault strikes at one chance in 2, 4, 8 … or 2 to this power. The low rates let the few breaks and partitions
/// of a run fall late in a long one.
pub(in crate::io) const MAX_HARMLESS_RATE_BITS: u64 = 4;
pub(in crate::io) const MAX_HARMFUL_RATE_BITS: u64 = 10;

/// Half of all short reads and writes move at most this many bytes, which splits a header or a length.
const FEW_BYTES: u64 = 8;

pub(super) struct Faults(Asker<Profile>);

/// When a reset strikes a write.
#[derive(PartialEq)]
pub(super) enum ResetPoint {
    BeforeBytes,
    AfterBytes,
}

/// The habits of one seed, and what is left of its allowance.
struct Profile {
    delay: Rate,
    short_read: Rate,
    short_write: Rate,
    refusal: Rate,
    reset: Rate,
    lost_reply: Rate,
    partition: Rate,
    max_delay_us: u64,
    breaks: u32,
    last_break_at: Option<u64>,
    partitions: u32,
    last_partition: Option<Partition>,
}

/// One chance in this many, or none.
#[derive(Clone, Copy)]
pub(in crate::io) struct Rate(Option<u64>);

struct Partition {
    start: u64,
    end: u64,
    scope: Scope,
}

/// The connections that a partition cuts. A client has no address of its own, so only chance can cut off a node's
/// outgoing connections along with its incoming ones.
enum Scope {
    Server(Address),
    /// About half of all connections, which this number picks.
    Half(u64),
    All,
}

impl Faults {
    pub(super) fn new(choices: Option<Arc<Choices>>) -> Faults {
        Faults(Asker::new(choices, Profile::draw))
    }

    pub(super) fn delay(&mut self, connection: u64) -> Option<Duration> {
        let draw = |profile: &mut Profile, rng: &mut Rng| {
            profile.delay.strikes(rng).then(|| 1 + rng.below(profile.max_delay_us))
        };
        self.0.ask(Question::Delay, connection, draw).map(Duration::from_micros)
    }

    /// Returns how many of `count` bytes a read or a write moves, if that is not all. The length of a TLS handshake varies
    /// with its signature, so no draw depends on the length of encrypted bytes.
    pub(super) fn shorten(
        &mut self,
        question: Question,
        connection: u64,
        count: usize,
        is_encrypted: bool,
    ) -> Option<usize> {
        if count < 2 {
            return None;
        }
        let draw = |profile: &mut Profile, rng: &mut Rng| {
            let rate = if question == Question::ShortRead { profile.short_read } else { profile.short_write };
            rate.strikes(rng).then(|| {
                let most = if is_encrypted || rng.below(2) == 0 { FEW_BYTES } else { u64::MAX };
                1 + rng.below(most.min(count as u64 - 1))
            })
        };
        self.0.ask(question, connection, draw).filter(|&most| most < count as u64).map(|most| most as usize)
    }

    pub(super) fn refuses(&mut self, connection: u64, now: u64) -> bool {
        let draw = |profile: &mut Profile, rng: &mut Rng| profile.breaks(profile.refusal, now, rng).then_some(1);
        self.0.ask(Question::Refusal, connection, draw).is_some()
    }

    pub(super) fn reset(&mut self, connection: u64, now: u64) -> Option<ResetPoint> {
        let draw =
            |profile: &mut Profile, rng: &mut Rng| profile.breaks(profile.reset, now, rng).then(|| 1 + rng.below(2));
        let answer = self.0.ask(Question::Reset, connection, draw)?;
        Some(if answer == 1 { ResetPoint::BeforeBytes } else { ResetPoint::AfterBytes })
    }

    /// Returns how long the client hears nothing, if the reply that begins now is lost.
    pub(super) fn lost_reply(&mut self, connection: u64, now: u64) -> Option<Duration> {
        let draw = |profile: &mut Profile, rng: &mut Rng| {
            let is_lost = profile.breaks(profile.lost_reply, now, rng);
            is_lost.then(|| if rng.below(2) == 0 { 1 } else { 1 + rng.below(MAX_OUTAGE_MS) })
        };
        self.0.ask(Question::LostReply, connection, draw).map(Duration::from_millis)
    }

    /// Returns how long a connection that is about to send is cut. One partition gives such an answer to each
    /// connection in its scope, so shrinking can find those that matter.
    pub(super) fn partition(&mut self, connection: u64, server: &Address, now: u64) -> Option<Duration> {
        let draw = |profile: &mut Profile, rng: &mut Rng| {
            profile.consider_partition(server, now, rng);
            let partition = profile.last_partition.as_ref()?;
            partition.scope.includes(connection, server).then(|| partition.end.saturating_sub(now) / MS)
        };
        self.0.ask(Question::Partition, connection, draw).map(Duration::from_millis)
    }

    /// Drops what is known of a connection that is gone.
    pub(super) fn forget(&self, connection: u64) {
        use Question::*;
        self.0.forget(&[Delay, ShortRead, ShortWrite, Refusal, Reset, LostReply, Partition], connection);
    }
}

impl Profile {
    fn draw(rng: &mut Rng) -> Profile {
        Profile {
            delay: Rate::draw(rng, MAX_HARMLESS_RATE_BITS),
            short_read: Rate::draw(rng, MAX_HARMLESS_RATE_BITS),
            short_write: Rate::draw(rng, MAX_HARMLESS_RATE_BITS),
            refusal: Rate::draw(rng, MAX_HARMFUL_RATE_BITS),
            reset: Rate::draw(rng, MAX_HARMFUL_RATE_BITS),
            lost_reply: Rate::draw(rng, MAX_HARMFUL_RATE_BITS),
            partition: Rate::draw(rng, MAX_HARMFUL_RATE_BITS),
            max_delay_us: MAX_DELAY_US >> (2 * rng.below(3)),
            breaks: 0,
            last_break_at: None,
            partitions: 0,
            last_partition: None,
        }
    }

    /// Returns whether a connection breaks now, and counts it if so.
    fn breaks(&mut self, rate: Rate, now: u64, rng: &mut Rng) -> bool {
        let breaks = self.breaks < MAX_BREAKS && self.is_long_after_partition(now) && rate.strikes(rng);
        if breaks {
            self.breaks += 1;
            self.last_break_at = Some(now);
        }
        breaks
    }

    fn consider_partition(&mut self, server: &Address, now: u64, rng: &mut Rng) {
        let is_calm = self.is_long_after_partition(now) && self.last_break_at.is_none_or(|time| now - time >= CALM_NS);
        if self.partitions < MAX_PARTITIONS && is_calm && self.partition.strikes(rng) {
            let scope = match rng.below(5) {
                0 | 1 => Scope::Server(server.clone()),
                2 | 3 => Scope::Half(rng.bits()),
                _ => Scope::All,
            };
            self.partitions += 1;
            self.last_partition = Some(Partition { start: now, end: now + (1 + rng.below(MAX_OUTAGE_MS)) * MS, scope });
        }
    }

    fn is_long_after_partition(&self, now: u64) -> bool {
        self.last_partition.as_ref().is_none_or(|partition| now - partition.start >= CALM_NS)
    }
}

impl Rate {
    pub(in crate::io) fn draw(rng: &mut Rng, max_bits: u64) -> Rate {
        let is_on = rng.below(2) == 0;
        Rate(is_on.then(|| 2 << rng.below(max_bits)))
    }

    pub(in crate::io) fn strikes(self, rng: &mut Rng) -> bool {
        self.0.is_some_and(|chances| rng.below(chances) == 0)
    }
}

impl Scope {
    fn includes(&self, connection: u64, server: &Address) -> bool {
        match self {
            Scope::Server(address) => address == server,
            Scope::Half(salt) => Rng::seeded(salt ^ connection).below(2) == 0,
            Scope::All => true,
        }
    }
}
