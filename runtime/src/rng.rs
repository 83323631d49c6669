//! The one source of random numbers. The generator is SplitMix64, which is not fit for secrets.

use std::hash::{BuildHasher, RandomState};

pub(crate) struct Rng(u64);

impl Rng {
    pub(crate) fn seeded(seed: u64) -> Rng {
        Rng(seed)
    }

    /// Returns one of a seed's many sequences, which have nothing to do with each other.
    pub(crate) fn stream(seed: u64, number: i64) -> Rng {
        Rng(Rng(Rng(seed).bits() ^ number as u64).bits())
    }

    /// Starts somewhere else each time, because each new state of the standard hasher has its own random keys.
    pub(crate) fn unseeded() -> Rng {
        Rng(RandomState::new().hash_one(()))
    }

    pub(crate) fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mix = |bits: u64, shift: u32, factor: u64| (bits ^ bits >> shift).wrapping_mul(factor);
        mix(mix(mix(self.0, 30, 0xbf58_476d_1ce4_e5b9), 27, 0x94d0_49bb_1331_11eb), 31, 1)
    }

    pub(crate) fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.bits()) * u128::from(bound)) >> 64) as u64
    }
}
