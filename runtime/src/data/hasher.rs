//! A digest that takes its data in parts.

use parking_lot::Mutex;
use ring::digest::{self, SHA1_FOR_LEGACY_USE_ONLY as SHA1, SHA256, SHA512};
use serde::{Deserialize, Serialize};
use sha2::digest::Digest;
use sha2::digest::common::hazmat::SerializableState;

/// The order of its variants is part of the stored format.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Algorithm {
    Sha1,
    Sha256,
    Sha512,
}

pub struct Hasher(Mutex<Box<State>>);

/// Ring is the faster on some processors, but does not show its state. So a durable run uses other crates.
#[derive(Clone)]
enum State {
    Ring(digest::Context),
    Sha1(sha1::Sha1),
    Sha256(sha2::Sha256),
    Sha512(sha2::Sha512),
}

impl Hasher {
    pub fn new(algorithm: Algorithm, may_be_saved: bool) -> Hasher {
        Hasher::of(match (algorithm, may_be_saved) {
            (Algorithm::Sha1, false) => State::Ring(digest::Context::new(&SHA1)),
            (Algorithm::Sha256, false) => State::Ring(digest::Context::new(&SHA256)),
            (Algorithm::Sha512, false) => State::Ring(digest::Context::new(&SHA512)),
            (Algorithm::Sha1, true) => State::Sha1(Digest::new()),
            (Algorithm::Sha256, true) => State::Sha256(Digest::new()),
            (Algorithm::Sha512, true) => State::Sha512(Digest::new()),
        })
    }

    fn of(state: State) -> Hasher {
        Hasher(Mutex::new(Box::new(state)))
    }

    pub fn update(&self, data: &[u8]) {
        match &mut **self.0.lock() {
            State::Ring(context) => context.update(data),
            State::Sha1(hasher) => hasher.update(data),
            State::Sha256(hasher) => hasher.update(data),
            State::Sha512(hasher) => hasher.update(data),
        }
    }

    /// Returns the digest of the data so far.
    pub fn finish(&self) -> Vec<u8> {
        match State::clone(&self.0.lock()) {
            State::Ring(context) => context.finish().as_ref().into(),
            State::Sha1(hasher) => hasher.finalize().to_vec(),
            State::Sha256(hasher) => hasher.finalize().to_vec(),
            State::Sha512(hasher) => hasher.finalize().to_vec(),
        }
    }

    /// The bytes are in the format of version 0.11 of those crates, which is part of the stored format.
    pub(crate) fn save(&self) -> (Algorithm, Vec<u8>) {
        match &**self.0.lock() {
            State::Ring(_) => unreachable!("a durable run makes hashers that can be saved"),
            State::Sha1(hasher) => (Algorithm::Sha1, hasher.serialize().to_vec()),
            State::Sha256(hasher) => (Algorithm::Sha256, hasher.serialize().to_vec()),
            State::Sha512(hasher) => (Algorithm::Sha512, hasher.serialize().to_vec()),
        }
    }

    pub(crate) fn restore(algorithm: Algorithm, state: &[u8]) -> Option<Hasher> {
        fn read<T: SerializableState>(state: &[u8]) -> Option<T> {
            T::deserialize(state.try_into().ok()?).ok()
        }
        Some(Hasher::of(match algorithm {
            Algorithm::Sha1 => State::Sha1(read(state)?),
            Algorithm::Sha256 => State::Sha256(read(state)?),
            Algorithm::Sha512 => State::Sha512(read(state)?),
        }))
    }
}
