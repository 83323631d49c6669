//! Loom runs the real scheduler through every order of a few racing steps. `cargo test -p kl-runtime` runs them all.

mod freeing;
mod sleeping;
mod waiting;

use crate::failure::Site;
use crate::task::{Kind, Mailbox};
use crate::value::Handle;

/// More preemptions find rarer orders, and take exponentially longer. `LOOM_MAX_PREEMPTIONS` overrides it.
const PREEMPTIONS: usize = 3;

fn model(body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(PREEMPTIONS);
    builder.check(body);
}

fn mailbox_of(capacity: usize) -> Handle<Mailbox> {
    Handle::new(Mailbox::new(Kind::Mailbox, capacity, Site::UNKNOWN))
}
