//! The *saved mark*: how a durable run learns which of its saved objects have changed, at no cost to any other run.
//!
//! An object that has a row in the store carries the number of that row in the high bits of its count. So it never seems
//! to have one reference, and a write to it takes the path that would copy it. That path calls [`claim`] first. If the
//! object does have only one reference, it loses its mark and is changed in place, and the next checkpoint saves it anew.
//! A large list or map keeps its mark, and notes the pages that change. So does a handle, for which [`note`] is called.
//!
//! The mark is no reference: an object is freed when it would have been without it. The rows of all the runs in a process
//! are numbered in one table, since a write to a value has no run at hand.

#![expect(unsafe_code, reason = "the mark is kept in the count of a raw object")]

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use parking_lot::Mutex;

use super::{Handle, ShapeRef, Value, ValueRef, Word, object};

/// The number of an object's row, from 1.
pub type RowId = u32;

const ROW_SHIFT: u32 = 38;

/// A count whose size is at least this belongs to a saved object. No memory could hold so many references.
pub const LEAST_SAVED_COUNT: i64 = 1 << ROW_SHIFT;

/// The most rows that the runs of a process can have at once.
pub const MAX_ROWS: RowId = (1 << (63 - ROW_SHIFT)) - 1;

/// The items of a page. More make fewer rows, and more bytes to write for each change.
pub const PAGE_ITEMS: i64 = 64;

/// What is about to happen to an object.
#[derive(Clone, Copy)]
pub(crate) enum Change {
    /// The object is not paged, or a note has said where the write lands.
    Noted,
    Item(usize),
    /// The items from this index on change.
    From(usize),
    /// This many items leave at the front, or come there if it is negative.
    Shift(i64),
}

/// The changes to a paged object since it was last saved. An item keeps its *position* when those before it leave.
#[derive(Default)]
pub(crate) struct PageChanges {
    /// The position of the first item.
    pub(crate) first: i64,
    pub(crate) pages: BTreeSet<i64>,
    /// All the items from this position on have changed.
    pub(crate) from: Option<i64>,
    /// After so many more writes, saving the whole object costs less than noting each.
    writes_left: usize,
}

struct Entry {
    /// The object and its shape, until it is freed or loses its mark.
    object: Option<(Word, ShapeRef)>,
    run: u64,
    is_changed: bool,
    pages: Option<Box<PageChanges>>,
}

struct Table {
    /// The entry of each row, at its number less one.
    entries: Vec<Option<Entry>>,
    vacant: Vec<RowId>,
    /// The changed rows of each run.
    changed: BTreeMap<u64, Vec<RowId>>,
    last_run: u64,
}

static TABLE: Mutex<Table> =
    Mutex::new(Table { entries: Vec::new(), vacant: Vec::new(), changed: BTreeMap::new(), last_run: 0 });

impl Table {
    fn entry(&mut self, row: RowId) -> Option<&mut Entry> {
        self.entries.get_mut(row as usize - 1)?.as_mut()
    }

    fn note(&mut self, row: RowId, change: Change) {
        let Some(entry) = self.entry(row) else { return };
        if let Some(changes) = &mut entry.pages {
            changes.add(change);
        }
        let run = entry.run;
        if !std::mem::replace(&mut entry.is_changed, true) {
            self.changed.entry(run).or_default().push(row);
        }
    }

    fn unmark(&mut self, row: RowId) {
        if let Some((word, _)) = self.entry(row).and_then(|entry| entry.object.take()) {
            // SAFETY: an entry names its object only while that is live.
            unsafe { add_to_size(word, -(i64::from(row) << ROW_SHIFT)) };
        }
    }
}

impl PageChanges {
    pub(crate) fn everything() -> PageChanges {
        PageChanges { from: Some(i64::MIN), ..PageChanges::default() }
    }

    fn add(&mut self, change: Change) {
        match change {
            Change::Noted => {}
            Change::Item(index) => _ = self.pages.insert(self.first.wrapping_add(index as i64).div_euclid(PAGE_ITEMS)),
            Change::From(index) => self.from = Some(self.from.unwrap_or(i64::MAX).min(self.first + index as i64)),
            Change::Shift(items) => {
                self.first += items;
                if items < 0 {
                    self.add(Change::Item(0));
                }
            }
        }
    }
}

/// # Safety
/// `word` points to a live object that is no constant.
unsafe fn add_to_size(word: Word, change: i64) {
    // SAFETY: the object is live for the length of this call.
    let count = unsafe { object::count(word) };
    count.fetch_add(change * count.load(Relaxed).signum(), AcqRel);
}

#[inline]
fn row_in(count: i64) -> Option<RowId> {
    Some((count.unsigned_abs() >> ROW_SHIFT) as RowId).filter(|&row| row != 0)
}

/// Returns a count without its row.
#[inline]
pub(super) fn references_in(count: i64) -> i64 {
    count % LEAST_SAVED_COUNT
}

/// # Safety
/// `word` points to a live object.
#[inline]
unsafe fn row_of(word: Word) -> Option<RowId> {
    // SAFETY: the object is live for the length of this call.
    row_in(unsafe { object::count(word) }.load(Relaxed))
}

/// Returns whether the object is saved and has one reference, whose owner may then change it in place.
///
/// # Safety
/// `word` points to a live list, map or record.
#[inline]
pub(super) unsafe fn claim(word: Word, change: Change) -> bool {
    #[cold]
    fn claim_row(row: RowId, change: Change) {
        let mut table = TABLE.lock();
        match table.entry(row).and_then(|entry| entry.pages.as_mut()) {
            Some(changes) if changes.writes_left > 0 => {
                changes.writes_left -= 1;
                table.note(row, change);
            }
            _ => table.unmark(row),
        }
    }
    // SAFETY: the object is live for the length of this call.
    let count = unsafe { object::count(word) }.load(Acquire);
    let row = row_in(count).filter(|_| references_in(count).abs() == 1);
    row.map(|row| claim_row(row, change)).is_some()
}

/// Notes a change to an object, if that is saved.
///
/// # Safety
/// `word` points to a live object.
#[inline]
pub(super) unsafe fn note(word: Word, change: impl FnOnce() -> Change) {
    // SAFETY: the object is live for the length of this call.
    let count = unsafe { object::count(word) }.load(Relaxed);
    if object::is_wide(count)
        && let Some(row) = row_in(count)
    {
        note_row(row, change());
    }
}

#[cold]
pub(crate) fn note_row(row: RowId, change: Change) {
    TABLE.lock().note(row, change);
}

/// Follows an object that has been reallocated.
///
/// # Safety
/// `word` points to a live object.
#[inline]
pub(super) unsafe fn note_move(word: Word) {
    // SAFETY: the object is live for the length of this call.
    if let Some(row) = unsafe { row_of(word) }
        && let Some(Entry { object: Some((address, _)), .. }) = TABLE.lock().entry(row)
    {
        *address = word;
    }
}

/// Returns whether a saved object, whose count was `before`, has just lost its last reference. Its entry then forgets it.
#[cold]
pub(super) fn was_last_reference(before: i64) -> bool {
    let row = row_in(before).filter(|_| references_in(before).abs() == 1);
    if let Some(row) = row
        && let Some(entry) = TABLE.lock().entry(row)
    {
        entry.object = None;
    }
    row.is_some()
}

impl<T> Handle<T> {
    /// Has the next checkpoint save the handle again, if an earlier one has saved it.
    #[inline]
    pub fn note_change(&self) {
        // SAFETY: the reference that `self` owns keeps the object live.
        unsafe { note(self.word(), || Change::Noted) }
    }
}

/// What a checkpoint needs to know of the object that a value is.
#[derive(Clone, Copy)]
pub(crate) struct Counted {
    pub(crate) address: Word,
    /// A constant has none.
    pub(crate) references: u64,
    pub(crate) row: Option<RowId>,
}

impl ValueRef<'_> {
    /// Returns `None` unless the value is one word that points to an object.
    pub(crate) fn object(self) -> Option<Counted> {
        let (&[address], [_]) = (self.words(), &*self.shape().counted) else { return None };
        // SAFETY: the word is counted and is an address, so the value's owner keeps an object alive there.
        let count = object::is_object(address).then(|| unsafe { object::count(address) }.load(Relaxed))?;
        Some(Counted { address, references: references_in(count).unsigned_abs(), row: row_in(count) })
    }

    /// Does [`Handle::note_change`] for a value that is any handle.
    #[inline]
    pub fn note_change(self) {
        if let Some(Counted { row: Some(row), .. }) = self.object() {
            note_row(row, Change::Noted);
        }
    }
}

/// The rows of one run. Its methods may be called only while no task of that run is in a turn.
pub(crate) struct Marks(u64);

impl Marks {
    pub(crate) fn new() -> Marks {
        let mut table = TABLE.lock();
        table.last_run += 1;
        Marks(table.last_run)
    }

    /// Gives an object a row, unless there is none left. A constant gets no mark, since it never changes.
    pub(crate) fn add(&self, value: ValueRef<'_>) -> Option<RowId> {
        let mut table = TABLE.lock();
        if table.vacant.is_empty() && table.entries.len() < MAX_ROWS as usize {
            table.entries.push(None);
            let row = table.entries.len() as RowId;
            table.vacant.push(row);
        }
        let row = table.vacant.pop()?;
        let object = value.object().filter(|object| object.references > 0 && object.row.is_none());
        if let Some(object) = object {
            // SAFETY: the value's owner keeps the object live, and a count above zero is not that of a constant.
            unsafe { add_to_size(object.address, i64::from(row) << ROW_SHIFT) };
        }
        let object = object.map(|object| (object.address, value.shape()));
        table.entries[row as usize - 1] = Some(Entry { object, run: self.0, is_changed: false, pages: None });
        Some(row)
    }

    /// Has a row's object keep its mark when it changes, from a state of `len` items that start at the position `first`.
    pub(crate) fn follow_pages(&self, row: RowId, first: i64, len: usize) {
        if let Some(entry) = TABLE.lock().entry(row) {
            entry.pages = Some(Box::new(PageChanges { first, writes_left: len, ..PageChanges::default() }));
        }
    }

    /// Returns a reference to a row's object, unless that has been freed or has lost its mark.
    pub(crate) fn value(&self, row: RowId) -> Option<Value> {
        let (word, shape) = TABLE.lock().entry(row).filter(|entry| entry.run == self.0)?.object?;
        // SAFETY: the entry names a live object, which was a value of this shape when it was marked. No task is in a turn,
        // so nothing frees the object meanwhile.
        Some(unsafe { ValueRef::new(shape, &word) }.to_owned())
    }

    /// Returns the rows that have changed since the last call.
    pub(crate) fn take_changed(&self) -> Vec<(RowId, Option<Box<PageChanges>>)> {
        let mut table = TABLE.lock();
        let rows = table.changed.remove(&self.0).unwrap_or_default();
        let take = |row| {
            let entry = table.entry(row).filter(|entry| entry.run == self.0 && entry.is_changed)?;
            entry.is_changed = false;
            Some((row, entry.pages.take()))
        };
        rows.into_iter().filter_map(take).collect()
    }

    /// Frees the number of a row, and takes the mark off its object.
    pub(crate) fn remove(&self, row: RowId) {
        let mut table = TABLE.lock();
        if table.entry(row).is_some_and(|entry| entry.run == self.0) {
            table.unmark(row);
            table.entries[row as usize - 1] = None;
            table.vacant.push(row);
        }
    }
}

impl Drop for Marks {
    fn drop(&mut self) {
        TABLE.lock().changed.remove(&self.0);
    }
}
