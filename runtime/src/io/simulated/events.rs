//! The log of what has happened to connections, from which a failing run is explained.

use std::fmt::{self, Display};

/// How many of a peer's bytes an event shows: recognising a message against the width of a line.
const SHOWN_BYTES: usize = 40;

/// Something that has happened to a connection.
pub(crate) struct NetworkEvent {
    pub(crate) time: u64,
    /// Connections are numbered from 1. Both ends have the same number. A subject or a queue of the cluster has a hash here.
    pub(crate) connection: u64,
    /// The words of a fault are a sentence without its full stop. Any others follow "task 2".
    pub(crate) is_fault: bool,
    pub(crate) words: String,
}

/// The list is `None` unless the events have been asked for.
pub(in crate::io) struct EventLog(Option<Vec<NetworkEvent>>);

impl EventLog {
    pub(in crate::io) fn new(keeps_events: bool) -> EventLog {
        EventLog(keeps_events.then(Vec::new))
    }

    /// Notes what the running task does.
    pub(in crate::io) fn action(&mut self, time: u64, connection: u64, words: impl Display) {
        if let Some(events) = &mut self.0 {
            events.push(NetworkEvent { time, connection, is_fault: false, words: words.to_string() });
        }
    }

    pub(in crate::io) fn fault(&mut self, time: u64, connection: u64, words: impl Display) {
        if let Some(events) = &mut self.0 {
            events.push(NetworkEvent { time, connection, is_fault: true, words: words.to_string() });
        }
    }

    pub(in crate::io) fn take(&mut self) -> Vec<NetworkEvent> {
        self.0.as_mut().map(std::mem::take).unwrap_or_default()
    }
}

/// The start of some bytes, escaped for a terminal.
pub(in crate::io) struct Excerpt<'b> {
    pub(super) bytes: &'b [u8],
    /// Encrypted bytes are not shown or counted, since they would differ between two tellings of one run.
    pub(super) is_encrypted: bool,
}

impl Excerpt<'_> {
    pub(in crate::io) fn of(bytes: &[u8]) -> Excerpt<'_> {
        Excerpt { bytes, is_encrypted: false }
    }
}

impl Display for Excerpt<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.bytes {
            _ if self.is_encrypted => formatter.write_str("encrypted bytes"),
            bytes if bytes.len() <= SHOWN_BYTES => write!(formatter, "\"{}\"", bytes.escape_ascii()),
            bytes => write!(formatter, "\"{}…\" ({} bytes)", bytes[..SHOWN_BYTES].escape_ascii(), bytes.len()),
        }
    }
}
