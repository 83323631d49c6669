//! Turns what has changed since the last checkpoint into a commit. No task may be in a turn meanwhile.
//!
//! A task, a handle, and an object that is large or has several holders each get a *row*. Any other value is saved inline,
//! in the row that holds it. The saver counts the references between rows, and removes a row that has none left.

mod handles;
mod resources;
mod tasks;
mod values;

use std::mem::take;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

pub(super) use self::values::{pages_of, positions_in};
use super::format::*;
use super::snapshot::{checksum, with_checksum};
use super::{Commit, Schema};
use crate::task::Task;
use crate::value::saved::{Marks, PageChanges, RowId};
use crate::value::{Handle, Shape, Value, ValueRef, Word};

pub(crate) struct Saver {
    schema: Box<dyn Schema>,
    marks: Marks,
    rows: HashMap<RowId, SavedRow>,
    records: HashMap<Key, SavedRecord>,
    /// A constant object has no count to mark, so its row is found by its address.
    constant_rows: HashMap<Word, RowId>,
    /// The rows that can change with no note, such as files. Each checkpoint looks at them all.
    polled: HashSet<RowId>,
    inboxes: usize,
    total: Total,
    /// This is set once there is no number left for a row.
    is_full: bool,
    draft: Draft,
}

#[derive(Default)]
struct SavedRow {
    references: u32,
    /// An unfinished task has a reference of its own.
    is_root: bool,
    /// The positions of the items that are in pages.
    positions: Range<i64>,
    pages: Range<i64>,
    constant: Option<Word>,
}

struct SavedRecord {
    checksum: u64,
    children: Box<[RowId]>,
}

/// The checkpoint that is being made.
#[derive(Default)]
struct Draft {
    commit: Commit,
    /// The rows that have yet to be saved.
    pending: Vec<(RowId, Value, Option<Box<PageChanges>>)>,
    /// The rows that the record which is being encoded refers to.
    children: Vec<RowId>,
    /// The references that are gone. They are counted off last, since a row may only have moved.
    released: Vec<RowId>,
    /// Where the present item starts in its buffer, and how deep inside it the encoder is.
    item_start: usize,
    depth: u32,
}

/// What a checkpoint starts from, besides the rows that have changed.
pub(crate) struct Roots<'a> {
    pub(crate) head: Head,
    pub(crate) launch: &'a Launch,
    /// The unfinished tasks that have no row yet.
    pub(crate) new_tasks: Vec<Handle<Task>>,
    pub(crate) notes: &'a HashMap<i64, TaskNotes>,
    /// Only the first checkpoint looks at the constants.
    pub(crate) constants: Vec<(&'a str, Option<ValueRef<'a>>)>,
    pub(crate) inboxes: &'a [(String, Value)],
}

/// The program has more objects with rows than there are numbers for.
pub(crate) struct TooManyRows;

impl Saver {
    pub(crate) fn new(schema: Box<dyn Schema>) -> Saver {
        Saver {
            schema,
            marks: Marks::new(),
            rows: HashMap::default(),
            records: HashMap::default(),
            constant_rows: HashMap::default(),
            polled: HashSet::default(),
            inboxes: 0,
            total: Total::default(),
            is_full: false,
            draft: Draft::default(),
        }
    }

    /// The first commit of a saver replaces all that a store has, since the numbers in its catalog are its own.
    pub(crate) fn is_new(&self) -> bool {
        self.records.is_empty()
    }

    pub(crate) fn checkpoint(&mut self, roots: Roots<'_>) -> Result<Commit, TooManyRows> {
        self.find_changes();
        if self.is_new() {
            self.draft.commit.replaces_all = true;
            self.write(LAUNCH, to_bytes(roots.launch));
            self.save_constants(&roots.constants);
        }
        for (name, mailbox) in &roots.inboxes[self.inboxes..] {
            let inbox = SavedInbox { name: name.clone(), mailbox: self.typed(mailbox.borrow()) };
            self.write(FIRST_INBOX - self.inboxes as Key, to_bytes(&inbox));
            self.inboxes += 1;
        }
        for task in &roots.new_tasks {
            let row = self.handle_row(task);
            self.draft.children.clear();
            self.rows.entry(row).or_default().is_root = true;
        }
        while let Some((row, value, changes)) = self.draft.pending.pop() {
            let record = self.row(row, value.borrow(), changes.as_deref(), roots.notes);
            self.write(row_key(row), to_bytes(&record));
        }
        if self.is_full {
            return Err(TooManyRows);
        }
        self.remove_unreferenced();
        if let Some(catalog) = self.schema.take_catalog() {
            self.write(CATALOG, catalog);
        }
        self.draft.commit.put(HEAD, to_bytes(&Head { total: self.total, ..roots.head }));
        Ok(take(&mut self.draft.commit))
    }

    fn find_changes(&mut self) {
        let mut changed = self.marks.take_changed();
        let mut polled = take(&mut self.polled);
        for (row, _) in &changed {
            polled.remove(row);
        }
        changed.extend(polled.into_iter().map(|row| (row, None)));
        for (row, changes) in changed {
            match self.marks.value(row) {
                Some(value) => self.draft.pending.push((row, value, changes)),
                None => self.uproot(row),
            }
        }
    }

    fn save_constants(&mut self, constants: &[(&str, Option<ValueRef<'_>>)]) {
        let (mut saved, mut ranks) = (Vec::new(), HashMap::<&str, u32>::default());
        for &(name, value) in constants {
            let rank = *ranks.entry(name).and_modify(|rank| *rank += 1).or_default();
            if let Some(value) = value.filter(|&value| self.holds_changeable_handle(value)) {
                saved.push(SavedConstant { name: name.into(), rank, value: self.typed(value) });
            }
        }
        self.write(CONSTANTS, to_bytes(&saved));
    }

    /// Returns the row of a value that is an object, and counts it as a child of the record that is being encoded.
    fn row_of(&mut self, value: ValueRef<'_>) -> RowId {
        let object = value.object().expect("only an object has a row");
        let constant = (object.references == 0).then_some(object.address);
        let known = object.row.or_else(|| self.constant_rows.get(&constant?).copied());
        let Some(row) = known.or_else(|| self.add_row(value, constant)) else {
            self.is_full = true;
            return 0;
        };
        self.rows.entry(row).or_default().references += 1;
        self.draft.children.push(row);
        row
    }

    fn add_row(&mut self, value: ValueRef<'_>, constant: Option<Word>) -> Option<RowId> {
        let row = self.marks.add(value)?;
        self.constant_rows.extend(constant.map(|address| (address, row)));
        self.rows.insert(row, SavedRow { constant, ..SavedRow::default() });
        self.draft.pending.push((row, value.to_owned(), None));
        Some(row)
    }

    fn handle_row<T>(&mut self, handle: &Handle<T>) -> RowId {
        self.row_of(Value::handle(Shape::any_handle(), handle.clone()).borrow())
    }

    /// Takes away the reference that a task has had while it was unfinished.
    fn uproot(&mut self, row: RowId) {
        if self.rows.get_mut(&row).is_some_and(|saved| take(&mut saved.is_root)) {
            self.draft.released.push(row);
        }
    }

    /// Adds the record that has just been encoded to the commit, unless the store has the very same.
    fn write(&mut self, key: Key, bytes: Vec<u8>) {
        let checksum = checksum(key, &bytes);
        let children = self.draft.children.drain(..).collect();
        let old = self.records.insert(key, SavedRecord { checksum, children });
        self.total.add(checksum);
        if old.as_ref().is_none_or(|old| old.checksum != checksum) {
            self.draft.commit.writes.insert(key, Some(with_checksum(bytes, checksum)));
        }
        self.forget(old);
    }

    fn erase(&mut self, key: Key) {
        let old = self.records.remove(&key);
        self.draft.commit.writes.insert(key, None);
        self.forget(old);
    }

    fn forget(&mut self, record: Option<SavedRecord>) {
        if let Some(record) = record {
            self.total.remove(record.checksum);
            self.draft.released.extend(record.children);
        }
    }

    fn remove_unreferenced(&mut self) {
        while let Some(row) = self.draft.released.pop() {
            let saved = self.rows.get_mut(&row).expect("a row stays while it has a reference");
            saved.references -= 1;
            if saved.references > 0 {
                continue;
            }
            let SavedRow { pages, constant, .. } = take(saved);
            self.rows.remove(&row);
            self.polled.remove(&row);
            self.marks.remove(row);
            if let Some(address) = constant {
                self.constant_rows.remove(&address);
            }
            for key in pages.map(|page| page_key(row, page)).chain([row_key(row)]) {
                self.erase(key);
            }
        }
    }
}

impl Drop for Saver {
    fn drop(&mut self) {
        for &row in self.rows.keys() {
            self.marks.remove(row);
        }
    }
}
