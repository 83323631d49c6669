//! The records of a checkpoint on their way to a store and back, and the checks that they are whole.

use std::collections::BTreeMap;
use std::io::{self, Write};

use ring::digest::{Context, SHA256};
use serde::de::DeserializeOwned;

use super::format::*;
use crate::failure::Fallible;
use crate::io::Destination;
use crate::io::journal::{Journal, JournalEntry};

/// The records of a store, each with its checksum at its end.
pub(crate) type Records = BTreeMap<Key, Vec<u8>>;

const CHECKSUM_BYTES: usize = size_of::<u64>();

/// The changes that lead from one checkpoint to the next.
#[derive(Default)]
pub(crate) struct Commit {
    /// Whether all the earlier records go.
    pub(crate) replaces_all: bool,
    /// A record that goes has `None`.
    pub(crate) writes: BTreeMap<Key, Option<Vec<u8>>>,
}

pub(super) fn checksum(key: Key, bytes: &[u8]) -> u64 {
    let mut digest = Context::new(&SHA256);
    digest.update(&key.to_le_bytes());
    digest.update(bytes);
    u64::from_le_bytes(*digest.finish().as_ref().first_chunk().expect("a digest has 32 bytes"))
}

pub(super) fn with_checksum(mut bytes: Vec<u8>, checksum: u64) -> Vec<u8> {
    bytes.extend(checksum.to_le_bytes());
    bytes
}

/// Returns a record without its checksum, and that checksum, unless the two disagree.
pub(super) fn verified(key: Key, record: &[u8]) -> Option<(&[u8], u64)> {
    let (bytes, stored) = record.split_last_chunk()?;
    Some((bytes, u64::from_le_bytes(*stored))).filter(|&(_, stored)| stored == checksum(key, bytes))
}

impl Total {
    pub(super) fn add(&mut self, checksum: u64) {
        *self = Total { count: self.count + 1, sum: self.sum.wrapping_add(checksum) };
    }

    pub(super) fn remove(&mut self, checksum: u64) {
        *self = Total { count: self.count - 1, sum: self.sum.wrapping_sub(checksum) };
    }
}

impl Commit {
    /// Adds a record, and returns its checksum.
    pub(crate) fn put(&mut self, key: Key, bytes: Vec<u8>) -> u64 {
        let checksum = checksum(key, &bytes);
        self.writes.insert(key, Some(with_checksum(bytes, checksum)));
        checksum
    }

    /// Returns the last commit of a program, which leaves only how it was started and how it has ended.
    pub(crate) fn last(head: Head, launch: &Launch, outcome: &Outcome) -> Commit {
        let mut commit = Commit { replaces_all: true, ..Commit::default() };
        let mut total = Total::default();
        total.add(commit.put(LAUNCH, to_bytes(launch)));
        commit.put(OUTCOME, to_bytes(outcome));
        commit.put(HEAD, to_bytes(&Head { total, ..head }));
        commit
    }

    pub(crate) fn apply_to(self, records: &mut Records) {
        if self.replaces_all {
            records.clear();
        }
        for (key, record) in self.writes {
            match record {
                Some(record) => records.insert(key, record),
                None => records.remove(&key),
            };
        }
    }
}

/// The last checkpoint of a store.
pub struct Snapshot {
    pub launch: Launch,
    /// How the last run has ended, unless it was stopped or still goes on.
    pub outcome: Option<Outcome>,
    /// The output and the writes to files that may not have been made.
    pub(crate) journal: Vec<JournalEntry>,
    pub(crate) head: Head,
    /// How many messages have been sent and not delivered.
    pub queued_messages: usize,
    records: Records,
}

impl Snapshot {
    /// An error says what is wrong. With `has_rows` false, the records are only those whose keys are negative.
    pub(crate) fn new(records: Records, has_rows: bool) -> Result<Snapshot, String> {
        let mut total = Total::default();
        for (&key, record) in &records {
            let (_, checksum) = verified(key, record).ok_or("a record does not match its checksum")?;
            if ![HEAD, JOURNAL, OUTCOME].contains(&key) {
                total.add(checksum);
            }
        }
        let head: Head = read(&records, HEAD)?.ok_or("the head of its checkpoint is missing")?;
        if has_rows && head.total != total {
            return Err("a record of its checkpoint is missing or out of date".into());
        }
        Ok(Snapshot {
            launch: read(&records, LAUNCH)?.ok_or("its source is missing")?,
            outcome: read(&records, OUTCOME)?,
            journal: read(&records, JOURNAL)?.unwrap_or_default(),
            head,
            queued_messages: 0,
            records,
        })
    }

    pub fn number(&self) -> u64 {
        self.head.sequence
    }

    /// Returns when the checkpoint was taken, in milliseconds since 1970.
    pub fn unix_ms(&self) -> i64 {
        self.head.unix_ms
    }

    /// Returns the name of each inbox, with the number of its mailbox's type.
    pub fn inboxes(&self) -> Vec<(String, u32)> {
        self.saved_inboxes().into_iter().flatten().map(|inbox| (inbox.name, inbox.mailbox.ty)).collect()
    }

    pub fn catalog(&self) -> &[u8] {
        self.bytes(CATALOG).unwrap_or_default()
    }

    pub fn has_journal(&self) -> bool {
        !self.journal.is_empty()
    }

    /// Writes the journal of a program that has finished, to its files and to the process's own streams.
    pub fn repeat_journal(&self) -> Fallible<()> {
        Journal::default().repeat(&self.journal, |destination, bytes| {
            let stream: &mut dyn Write =
                if destination == Destination::Out { &mut io::stdout() } else { &mut io::stderr() };
            _ = stream.write_all(bytes).and_then(|()| stream.flush());
        })
    }

    pub(super) fn saved_inboxes(&self) -> Result<Vec<SavedInbox>, String> {
        self.records.range(..=FIRST_INBOX).rev().filter_map(|(&key, _)| self.read(key).transpose()).collect()
    }

    pub(super) fn bytes(&self, key: Key) -> Option<&[u8]> {
        self.records.get(&key).map(|record| without_checksum(record))
    }

    pub(super) fn read<T: DeserializeOwned>(&self, key: Key) -> Result<Option<T>, String> {
        read(&self.records, key)
    }

    /// Returns each row with its first record.
    pub(super) fn rows(&self) -> impl Iterator<Item = (u32, &[u8])> {
        self.records.range(0..).filter_map(|(&key, record)| Some((row_at(key)?, without_checksum(record))))
    }
}

fn without_checksum(record: &[u8]) -> &[u8] {
    &record[..record.len() - CHECKSUM_BYTES]
}

fn read<T: DeserializeOwned>(records: &Records, key: Key) -> Result<Option<T>, String> {
    let decode = |record: &Vec<u8>| postcard::from_bytes(without_checksum(record));
    records.get(&key).map(decode).transpose().map_err(|_| "a record cannot be decoded".into())
}
