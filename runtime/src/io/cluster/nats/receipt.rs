//! Reads the subject on which a job is acknowledged. The client reads it only from a whole message, and a resumed program has
//! kept nothing else of that.

use std::io;

use crate::io::errors;

pub(super) struct Receipt<'r> {
    /// How often the server has given the job out.
    pub(super) deliveries: i64,
    sequence: &'r str,
    stored_at: &'r str,
}

impl<'r> Receipt<'r> {
    /// The subject is `$JS.ACK.stream.consumer.deliveries.sequence.consumer_sequence.stored_at.pending`. Its longer form
    /// has a domain and an account before the stream, and may have more at its end.
    pub(super) fn read(subject: &'r str) -> io::Result<Receipt<'r>> {
        let is_long = subject.bytes().filter(|&byte| byte == b'.').count() > 8;
        let read = || {
            let mut tokens = subject.strip_prefix("$JS.ACK.")?.split('.').skip(if is_long { 4 } else { 2 });
            Some(Receipt {
                deliveries: tokens.next()?.parse().ok()?,
                sequence: tokens.next()?,
                stored_at: tokens.nth(1)?,
            })
        };
        read().ok_or_else(|| errors::with_code("protocol", "the job has not come from JetStream"))
    }

    /// This is the same in each delivery of a job, and differs for a stream that has been created again.
    pub(super) fn job_id(&self) -> String {
        format!("{}-{}", self.sequence, self.stored_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_are_read() {
        for subject in
            ["$JS.ACK.s.c.3.17.40.999.0", "$JS.ACK._.hash.s.c.3.17.40.999.0", "$JS.ACK.d.hash.s.c.3.17.40.999.0.x"]
        {
            let receipt = Receipt::read(subject).unwrap();
            assert_eq!((receipt.deliveries, receipt.job_id()), (3, "17-999".into()));
        }
        assert!(["", "_INBOX.a.b", "$JS.ACK.s.c.3.17"].iter().all(|subject| Receipt::read(subject).is_err()));
    }
}
