//! The records of a store, in postcard's encoding.
//!
//! **All of these types are part of the stored format.** A field or a variant may not be changed, moved or removed without
//! a new version of the store and a migration. Types, functions, frames and sites go by their numbers in the catalog.

use serde::{Deserialize, Serialize};

use crate::data::Algorithm;
use crate::io::Lost;
use crate::io::csv_rows::RowsPlace;
use crate::io::sqlite::SavedDatabase;
use crate::task::group::EndKind;
use crate::task::lifecycle::WakeReason;
use crate::task::{DecidedBy, Kind, Role};
use crate::value::saved::RowId;

/// The key of a record. Those of the rows are positive.
pub(crate) type Key = i64;

pub(crate) const HEAD: Key = -1;
pub(crate) const LAUNCH: Key = -2;
pub(crate) const CATALOG: Key = -3;
pub(crate) const CONSTANTS: Key = -4;
/// This record and the next are written apart from the rest, so the head's total leaves them out.
pub(crate) const JOURNAL: Key = -5;
pub(crate) const OUTCOME: Key = -6;
/// The inboxes count down from here.
pub(crate) const FIRST_INBOX: Key = -16;

const PAGE_BITS: u32 = 38;

/// The bytes in a page of a long text.
pub(crate) const TEXT_PAGE_BYTES: usize = 1 << 20;

pub(crate) fn row_key(row: RowId) -> Key {
    Key::from(row) << PAGE_BITS
}

pub(crate) fn page_key(row: RowId, page: i64) -> Key {
    row_key(row) + 1 + page.rem_euclid((1 << PAGE_BITS) - 1)
}

/// Returns the row that a key is the first record of.
pub(crate) fn row_at(key: Key) -> Option<RowId> {
    RowId::try_from(key >> PAGE_BITS).ok().filter(|&row| row_key(row) == key)
}

pub(crate) fn to_bytes(record: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(record).expect("postcard can encode every record")
}

/// What every value that is no number or truth value starts with, as one unsigned number.
pub(crate) enum Lead {
    Placeholder,
    /// The value follows. The number is its tag, its length or its function.
    Inline(u64),
    Row(RowId),
}

impl Lead {
    pub(crate) fn to_number(&self) -> u64 {
        match *self {
            Lead::Placeholder => 0,
            Lead::Inline(number) => 2 * (number + 1),
            Lead::Row(row) => 2 * u64::from(row) + 1,
        }
    }

    pub(crate) fn of(number: u64) -> Lead {
        match (number / 2, number % 2) {
            (0, 0) => Lead::Placeholder,
            (half, 0) => Lead::Inline(half - 1),
            (half, _) => Lead::Row(half.try_into().unwrap_or(0)),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Head {
    /// The number of the checkpoint, from 1.
    pub(crate) sequence: u64,
    /// The run's clock in nanoseconds, and the wall clock at that moment.
    pub(crate) now: u64,
    pub(crate) unix_ms: i64,
    pub(crate) spawned: i64,
    pub(crate) ended: i64,
    pub(crate) resumes: i64,
    /// The id of the last message that has been delivered.
    pub(crate) delivered: i64,
    pub(crate) has_reported_failure: bool,
    pub(crate) is_cancelled: bool,
    /// The position in standard input, if that is a file.
    pub(crate) input: Option<u64>,
    pub(crate) total: Total,
}

/// The number of records, and the sum of their checksums. It shows one that is missing or out of date.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Total {
    pub(crate) count: u64,
    pub(crate) sum: u64,
}

/// How a program was started. A path is the bytes that the system has for it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Launch {
    pub root: Vec<u8>,
    pub files: Vec<SourceFile>,
    pub arguments: Vec<String>,
    pub working_folder: Vec<u8>,
    /// What `os.script_path` returns.
    pub script_path: Vec<u8>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SourceFile {
    /// The path that the compiler has asked for, and the real path of that.
    pub path: Vec<u8>,
    pub identity: Vec<u8>,
    /// A file that is imported by several paths is read by only one of them.
    pub text: Option<Vec<u8>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Outcome {
    Finished { was_cancelled: bool },
    Failed { cause: String },
}

/// What `vm durable send` or `vm durable cancel` has queued.
#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    Send { inbox: String, json: String, unix_ms: i64 },
    Cancel,
}

/// The record [`CONSTANTS`] is a list of these. `rank` earlier constants have the same name.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedConstant {
    pub(crate) name: String,
    pub(crate) rank: u32,
    pub(crate) value: Typed,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedInbox {
    pub(crate) name: String,
    pub(crate) mailbox: Typed,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Typed {
    pub(crate) ty: u32,
    pub(crate) bytes: Vec<u8>,
}

/// The items of a list, a map or a mailbox, from the position `first` on.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sequence {
    pub(crate) first: i64,
    pub(crate) len: usize,
    /// This is empty if there are more items than a page has.
    pub(crate) items: Vec<u8>,
}

/// The first record of a row.
#[derive(Serialize, Deserialize)]
pub(crate) enum Row {
    /// A record or a closure, as it would be inline.
    Value(Vec<u8>),
    /// The bytes are in pages if they would not fit in one.
    Text {
        len: usize,
        bytes: Vec<u8>,
    },
    /// A list or a map.
    Items(Sequence),
    Task(SavedTask),
    Mailbox(SavedMailbox),
    Cell {
        made_at: Option<u32>,
        value: Option<Typed>,
    },
    Countdown(i64),
    Group(SavedGroup),
    Select(SavedSelect),
    Failure(SavedFailure),
    Feed,
    /// A generator that has ended has no frame.
    Generator(Option<SavedFrame>),
    Resource(Resource),
}

/// A handle that holds no task and no value of the script's choosing.
#[derive(Serialize, Deserialize)]
pub(crate) enum Resource {
    Lost(Lost),
    Regex(String),
    Hasher(Algorithm, Vec<u8>),
    /// The address, and its port.
    Listener(String, i64),
    File {
        path: String,
        position: u64,
    },
    Reader(SavedReader),
    Writer(SavedWriter),
    Rows {
        reader: RowId,
        ty: u32,
        place: RowsPlace,
    },
    Database(SavedDatabase),
    Certificate([String; 2]),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum SavedReader {
    Lost(Lost),
    StandardInput,
    File(RowId),
    Memory { data: Vec<u8>, position: u64 },
    Gunzip { inner: RowId, start: u64, position: u64 },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum SavedWriter {
    Lost(Lost),
    Standard { is_error: bool },
    File { path: String, appends: bool, length: u64, written: u64 },
    Gzip(RowId),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedTask {
    pub(crate) id: i64,
    pub(crate) spawned_at: Option<u32>,
    pub(crate) life: Life,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Life {
    Unfinished(Box<Unfinished>),
    Ended { kind: EndKind, order: i64, result: Option<Typed>, failure: Option<Box<SavedFailure>>, is_unhandled: bool },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Unfinished {
    /// The outermost frame comes first.
    pub(crate) frames: Vec<SavedFrame>,
    pub(crate) notes: TaskNotes,
    pub(crate) role: Role,
    pub(crate) shields: u32,
    pub(crate) is_cancelled: bool,
    pub(crate) has_early_resume: bool,
    pub(crate) wait: SavedWait,
    /// What has ended the wait already, and with which message.
    pub(crate) reason: Option<WakeReason>,
    pub(crate) message: Option<Typed>,
    pub(crate) latch: Option<RowId>,
    pub(crate) watchers: Vec<SavedWatcher>,
}

/// What only a durable run knows of a task.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct TaskNotes {
    /// This rises each time that any task pauses or becomes ready. It gives the order of every queue.
    pub(crate) stamp: u64,
    /// What the task's latest gate has left for the call behind it.
    pub(crate) mark: Option<u64>,
    /// The id of the task that runs the `durable.once` which this task is a part of.
    pub(crate) once: Option<i64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedFrame {
    pub(crate) number: u32,
    pub(crate) variables: Vec<Option<Vec<u8>>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum SavedWait {
    Turn,
    Park,
    Sleep {
        deadline: u64,
    },
    Get(RowId),
    Put(RowId, Option<Typed>),
    Join(RowId),
    Select {
        select: RowId,
        deadline: Option<u64>,
        offers: Vec<Typed>,
    },
    /// The task was in a call that reaches the outside, which it must make again.
    Outside {
        subject: Option<String>,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum SavedWatcher {
    Exits { mailbox: RowId, ty: u32 },
    Group(RowId),
}

/// Each item of `messages` is the number of a type, and then a value.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedMailbox {
    pub(crate) kind: Kind,
    pub(crate) capacity: u32,
    pub(crate) is_closed: bool,
    pub(crate) made_at: Option<u32>,
    /// The task that holds a mutex, and the site at which it has taken that.
    pub(crate) holder: Option<(i64, Option<u32>)>,
    pub(crate) producer: Option<i64>,
    pub(crate) feed: Option<RowId>,
    pub(crate) messages: Sequence,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedGroup {
    pub(crate) decided_by: DecidedBy,
    pub(crate) oldest_id: i64,
    pub(crate) decider: Option<(i64, RowId)>,
    pub(crate) failed: Vec<RowId>,
    pub(crate) is_cancelling: bool,
    pub(crate) latches: [Option<RowId>; 2],
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedSelect {
    pub(crate) arms: Vec<(i64, SavedOperation, Option<RowId>)>,
    pub(crate) timeout: Option<(i64, i64)>,
    pub(crate) received: Option<Typed>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum SavedOperation {
    Get,
    Next,
    Put(Option<Typed>),
    Join(RowId),
    Sleep,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedFailure {
    pub(crate) kind: String,
    pub(crate) message: String,
    pub(crate) code: String,
    pub(crate) is_cancel: bool,
    pub(crate) thrown: Option<Typed>,
    pub(crate) trace: Vec<u32>,
}
