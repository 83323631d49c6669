//! What passes between a script and a broker.

use std::time::Duration;

use bytes::Bytes;

/// For how long a queue drops a repeated id. It is the default of a server, which keeps those ids in memory.
pub(super) const DUPLICATE_WINDOW: Duration = Duration::from_secs(120);

/// A published message, a request, a reply or a job.
#[derive(Clone, Default)]
pub struct Message {
    pub payload: Bytes,
    /// The subject for the reply to a request, or the receipt by which a job is settled. Any other message has none.
    pub reply_to: String,
    /// Which attempt at a job this is, from 1.
    pub attempt: i64,
    /// Only a reply that tells of an error has this. It is the summary from the header, and the payload may say more.
    pub error: Option<String>,
}

/// What a worker has decided about a job.
pub enum Verdict {
    Done,
    /// The job is given out again after this delay.
    Retry(Duration),
    Failed(FailedJob),
}

#[derive(Clone)]
pub struct FailedJob {
    pub payload: Bytes,
    /// The JSON of the last error.
    pub error: String,
}
