//! The rules for subjects, and for the names and ids of queues.

use std::fmt::{self, Display};
use std::io;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ring::digest::{SHA256, digest};

use crate::io::errors::invalid_value;

/// By default a server closes a connection that sends a protocol line of over 4 KiB, and a line holds two subjects.
const MAX_SUBJECT_BYTES: usize = 1024;

/// A stream's name is that of a folder on the server, and an escaped byte takes three of its 255.
const MAX_QUEUE_NAME_BYTES: usize = 80;

/// The server keeps each id in memory for a while, so a longer one is replaced by its digest.
const MAX_PLAIN_ID_BYTES: usize = 128;

/// A message shows this many characters of a subject or a name.
const SHOWN_CHARS: usize = 100;

const ESCAPED_IN_STREAM_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// The traffic of NATS itself and of the queues has subjects that start with these.
const INTERNAL_PREFIXES: [&str; 4] = ["_INBOX.", "$", "kl.jobs.", "kl.failed."];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wildcards {
    Allowed,
    Refused,
}

pub(super) fn check_subject(subject: &str, wildcards: Wildcards) -> io::Result<()> {
    if subject.len() > MAX_SUBJECT_BYTES {
        return Err(invalid_value(format_args!("a subject has at most {MAX_SUBJECT_BYTES} bytes")));
    }
    check_tokens(subject, wildcards).map_err(|fault| invalid_value(format_args!("a subject {fault}")))
}

pub(super) fn check_queue_name(name: &str) -> io::Result<()> {
    if name.len() > MAX_QUEUE_NAME_BYTES {
        return Err(invalid_value(format_args!("a name has at most {MAX_QUEUE_NAME_BYTES} bytes")));
    }
    check_tokens(name, Wildcards::Refused).map_err(|fault| invalid_value(format_args!("a name {fault}")))
}

/// The error follows "a subject" or "a name" in a message.
fn check_tokens(text: &str, wildcards: Wildcards) -> Result<(), &'static str> {
    if text.is_empty() {
        return Err("cannot be empty");
    } else if text.contains(|character: char| character.is_whitespace() || character.is_control()) {
        return Err("cannot hold a space, a line break or a control character");
    }
    let mut tokens = text.as_bytes().split(|&byte| byte == b'.').peekable();
    while let Some(token) = tokens.next() {
        match token {
            [] => return Err("cannot start or end with a dot, or have two in a row"),
            _ if !token.iter().any(|byte| matches!(byte, b'*' | b'>')) => {}
            _ if wildcards == Wildcards::Refused => return Err("cannot hold `*` or `>` here"),
            b"*" => {}
            b">" if tokens.peek().is_none() => {}
            _ => return Err("can have `*` only as a whole part between dots, and `>` only as its last part"),
        }
    }
    Ok(())
}

pub(super) fn has_wildcard(pattern: &str) -> bool {
    pattern.contains(['*', '>'])
}

/// Whether a subscription to the pattern gets a message on the subject. `*` stands for one token, and `>` for one or more.
pub(super) fn matches(pattern: &str, subject: &str) -> bool {
    let mut tokens = subject.split('.');
    for wanted in pattern.split('.') {
        match (wanted, tokens.next()) {
            (">", Some(_)) => return !is_hidden_from(pattern, subject),
            (_, Some(token)) if wanted == "*" || wanted == token => {}
            _ => return false,
        }
    }
    tokens.next().is_none() && !is_hidden_from(pattern, subject)
}

/// Whether a subject is internal, and the pattern does not ask for such subjects by name. The stand-in has no such traffic, so
/// a subscription to `>` must not get a server's.
pub(super) fn is_hidden_from(pattern: &str, subject: &str) -> bool {
    INTERNAL_PREFIXES.iter().any(|prefix| subject.starts_with(prefix) && !pattern.starts_with(prefix))
}

/// Returns the name of a queue's stream, whose role is `jobs` or `failed`.
pub(super) fn stream_of(queue: &str, role: &str) -> String {
    // NATS 2.9 uses the name of a stream in a format string, where a `%` spoils the receipt of each job.
    let escaped = utf8_percent_encode(queue, ESCAPED_IN_STREAM_NAME).to_string().replace('%', "=");
    format!("kl-{role}-{escaped}")
}

pub(super) fn subject_of(queue: &str, role: &str) -> String {
    format!("kl.{role}.{queue}")
}

/// Returns what stands for a job's id in a header. A plain id stays as it is, so other clients can repeat it.
pub(super) fn header_for_id(id: &str) -> String {
    if id.len() <= MAX_PLAIN_ID_BYTES && id.bytes().all(|byte| byte.is_ascii_graphic()) {
        return id.to_owned();
    }
    digest(&SHA256, id.as_bytes()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Displays a subject or a name in quotes, on one line.
pub(super) struct Quoted<'n>(pub(super) &'n str);

impl Display for Quoted<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.0.char_indices().nth(SHOWN_CHARS) {
            Some((end, _)) => write!(formatter, "{:?}…", &self.0[..end]),
            None => write!(formatter, "{:?}", self.0),
        }
    }
}
