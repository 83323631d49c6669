//! The natives of the module `crypto`.

use kl_runtime::data::{Algorithm, Hasher};
use kl_runtime::failure::{Error, Failure, Fallible};
use kl_runtime::scheduler::Worker;
use kl_runtime::value::{Handle, Text};
use ring::digest::{self, SHA1_FOR_LEGACY_USE_ONLY as SHA1, SHA256, SHA512};
use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};
use subtle::ConstantTimeEq;

use crate::abi::{Context, HandleType, Utf8, natives};

impl HandleType for Hasher {
    const NAME: &str = "Hasher";
}

fn new_hasher(context: &Context<'_>, algorithm: Algorithm) -> Handle<Hasher> {
    Handle::new(Hasher::new(algorithm, context.environment.is_durable))
}

/// A simulated run draws from its seed, so that it can be replayed.
fn fill_randomly(worker: &mut Worker, bytes: &mut [u8]) -> Fallible<()> {
    if worker.simulated().is_some() {
        for chunk in bytes.chunks_mut(size_of::<u64>()) {
            chunk.copy_from_slice(&worker.random().to_le_bytes()[..chunk.len()]);
        }
        return Ok(());
    }
    SystemRandom::new().fill(bytes).map_err(|_| {
        let message = "cannot get random bytes: the system has refused".into();
        Error { kind: "io".into(), code: "other".into(), message }.into()
    })
}

natives!(
    #[native("crypto.sha1")]
    fn sha1(data: &[u8]) -> Fallible<Text> {
        Text::new(digest::digest(&SHA1, data))
    }

    #[native("crypto.sha256")]
    fn sha256(data: &[u8]) -> Fallible<Text> {
        Text::new(digest::digest(&SHA256, data))
    }

    #[native("crypto.sha512")]
    fn sha512(data: &[u8]) -> Fallible<Text> {
        Text::new(digest::digest(&SHA512, data))
    }

    #[native("crypto.hmac_sha256")]
    fn hmac_sha256(key: &[u8], data: &[u8]) -> Fallible<Text> {
        Text::new(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), data))
    }

    #[native("crypto.equal")]
    fn equal(a: &[u8], b: &[u8]) -> bool {
        a.ct_eq(b).into()
    }

    #[native("crypto.random_bytes", step = false)]
    fn random_bytes(worker: &mut Worker, count: i64) -> Fallible<Text> {
        let negative = |_| Failure::new("value", format!("cannot make {count} random bytes: the number is negative"));
        let mut bytes = Text::repeat(&[0], usize::try_from(count).map_err(negative)?)?;
        fill_randomly(worker, bytes.as_bytes_mut())?;
        Ok(bytes)
    }

    #[native("crypto.uuid", step = false)]
    fn uuid(worker: &mut Worker) -> Fallible<Utf8> {
        let mut bytes = [0; 16];
        fill_randomly(worker, &mut bytes)?;
        // RFC 9562 puts the version and the variant in these bits.
        bytes[6] = bytes[6] & 0x0f | 0x40;
        bytes[8] = bytes[8] & 0x3f | 0x80;
        let hex = format!("{:032x}", u128::from_be_bytes(bytes));
        Utf8::new([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
    }

    #[native("crypto.Hasher.sha1", step = false)]
    fn sha1_hasher(context: &mut Context<'_>) -> Handle<Hasher> {
        new_hasher(context, Algorithm::Sha1)
    }

    #[native("crypto.Hasher.sha256", step = false)]
    fn sha256_hasher(context: &mut Context<'_>) -> Handle<Hasher> {
        new_hasher(context, Algorithm::Sha256)
    }

    #[native("crypto.Hasher.sha512", step = false)]
    fn sha512_hasher(context: &mut Context<'_>) -> Handle<Hasher> {
        new_hasher(context, Algorithm::Sha512)
    }

    #[native("crypto.Hasher.update", step = true)]
    fn update(hasher: &Handle<Hasher>, data: &[u8]) {
        hasher.update(data);
    }

    #[native("crypto.Hasher.finish", step = true)]
    fn finish(hasher: &Handle<Hasher>) -> Fallible<Text> {
        Text::new(hasher.finish())
    }
);
