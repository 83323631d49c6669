//! Encodes values, and the pages of long sequences. A value's type is known from where it stands.

use std::collections::BTreeSet;
use std::mem::{replace, take};
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use regex::Regex;
use serde::Serialize;

use super::Saver;
use crate::durable::format::*;
use crate::io::http::Certificate;
use crate::memory::with_spare_stack;
use crate::value::saved::{PAGE_ITEMS, PageChanges, RowId};
use crate::value::{Caught, Fields, Handle, Map, ShapeKind, ValueRef, View};

// An object inside an item is written again with that item, and one that has a row costs a record. These trade the two.
const MOST_INLINE_DEPTH: u32 = 16;
const MOST_ITEM_BYTES: usize = 1024;
const MOST_INLINE_TEXT_BYTES: usize = 256;
/// A text this short is copied for each of its holders.
const MOST_COPIED_TEXT_BYTES: usize = 32;

pub(super) fn put(out: &mut Vec<u8>, number: impl Serialize) {
    postcard::to_io(&number, out).expect("a vector takes all that is written to it");
}

fn lead(out: &mut Vec<u8>, lead: Lead) {
    put(out, lead.to_number());
}

pub(crate) fn pages_of(positions: &Range<i64>) -> Range<i64> {
    if positions.is_empty() {
        return 0..0;
    }
    positions.start.div_euclid(PAGE_ITEMS)..(positions.end - 1).div_euclid(PAGE_ITEMS) + 1
}

/// Returns those of a sequence's positions that are in one page.
pub(crate) fn positions_in(page: i64, all: &Range<i64>) -> Range<i64> {
    (page * PAGE_ITEMS).max(all.start)..((page + 1) * PAGE_ITEMS).min(all.end)
}

impl Saver {
    pub(super) fn typed(&mut self, value: ValueRef<'_>) -> Typed {
        Typed { ty: self.schema.type_number(value.shape()), bytes: self.encode(value) }
    }

    pub(super) fn encode(&mut self, value: ValueRef<'_>) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.item(value, &mut bytes);
        bytes
    }

    pub(super) fn item(&mut self, value: ValueRef<'_>, out: &mut Vec<u8>) {
        self.draft.item_start = out.len();
        self.value(value, out);
    }

    fn value(&mut self, value: ValueRef<'_>, out: &mut Vec<u8>) {
        match value.view() {
            View::Int(int) => put(out, int),
            View::Float(float) => put(out, float),
            View::Bool(truth) => put(out, truth),
            View::Placeholder => lead(out, Lead::Placeholder),
            view if self.needs_row(value, &view, out.len()) => lead(out, Lead::Row(self.row_of(value))),
            view => {
                self.draft.depth += 1;
                with_spare_stack(|| self.inline(value, view, out));
                self.draft.depth -= 1;
            }
        }
    }

    fn needs_row(&self, value: ValueRef<'_>, view: &View<'_>, written: usize) -> bool {
        let is_unboxed = matches!(view, View::Aggregate { aggregate, .. } if !aggregate.boxed);
        let Some(object) = value.object().filter(|_| !is_unboxed) else { return false };
        let (size, most_copied, most_inline) = match view {
            View::String(text) => (text.len(), MOST_COPIED_TEXT_BYTES, MOST_INLINE_TEXT_BYTES),
            View::Bytes(text) => (text.len(), MOST_COPIED_TEXT_BYTES, MOST_INLINE_TEXT_BYTES),
            View::List(list) => (list.len(), 0, PAGE_ITEMS as usize),
            View::Map(map) => (map.positions(), 0, PAGE_ITEMS as usize),
            View::Aggregate { .. } => (1, 0, 1),
            // A closure has an identity, as a handle does.
            _ => return true,
        };
        let has_room = self.draft.depth < MOST_INLINE_DEPTH && written - self.draft.item_start < MOST_ITEM_BYTES;
        size > most_copied && (object.row.is_some() || object.references > 1 || size > most_inline || !has_room)
    }

    fn inline(&mut self, value: ValueRef<'_>, view: View<'_>, out: &mut Vec<u8>) {
        match view {
            View::String(text) => self.inline(value, View::Bytes(text.as_bytes()), out),
            View::Bytes(text) => {
                lead(out, Lead::Inline(text.len() as u64));
                out.extend_from_slice(text);
            }
            View::List(list) => {
                lead(out, Lead::Inline(list.len() as u64));
                for item in list.iter() {
                    self.value(item, out);
                }
            }
            View::Map(map) => {
                lead(out, Lead::Inline(map.positions() as u64));
                for position in 0..map.positions() {
                    self.entry(map, position, out);
                }
            }
            View::Aggregate { tag, fields, .. } => {
                lead(out, Lead::Inline(tag));
                for field in fields.chain(value.hidden_fields()) {
                    self.value(field, out);
                }
            }
            _ => {
                let function = value.function().expect("a placeholder has been ruled out");
                lead(out, Lead::Inline(function.into()));
                let captures = self.captures(value, function);
                put(out, captures.is_some());
                for capture in captures.into_iter().flatten() {
                    self.value(capture, out);
                }
            }
        }
    }

    fn captures<'a>(&mut self, value: ValueRef<'a>, function: u32) -> Option<Fields<'a>> {
        self.schema.function(function).filter(|_| value.object().is_some()).map(|record| value.captures(record))
    }

    /// A hole is kept, since a paused `for` knows its place in a map by position.
    fn entry(&mut self, map: &Map, position: usize, out: &mut Vec<u8>) {
        put(out, !map.is_hole(position));
        if !map.is_hole(position) {
            let (key, value) = map.entry(position);
            self.value(key, out);
            self.value(value, out);
        }
    }

    /// Saves the pages of a row, and returns its first record.
    pub(super) fn row(
        &mut self,
        row: RowId,
        value: ValueRef<'_>,
        changes: Option<&PageChanges>,
        notes: &HashMap<i64, TaskNotes>,
    ) -> Row {
        match value.view() {
            View::String(text) => self.text(row, text.as_bytes()),
            View::Bytes(text) => self.text(row, text),
            View::List(list) => self.items(row, list.len(), changes, &mut |this, index, out| {
                this.value(list.get(index).expect("the index is in range"), out);
            }),
            View::Map(map) => self.items(row, map.positions(), changes, &mut |this, at, out| this.entry(map, at, out)),
            View::Identity(_) if !value.shape().is_function() => self.handle(row, value, notes),
            view => {
                let mut bytes = Vec::new();
                self.draft.item_start = 0;
                self.inline(value, view, &mut bytes);
                Row::Value(bytes)
            }
        }
    }

    fn text(&mut self, row: RowId, text: &[u8]) -> Row {
        if text.len() <= TEXT_PAGE_BYTES {
            return Row::Text { len: text.len(), bytes: text.into() };
        }
        for (bytes, page) in text.chunks(TEXT_PAGE_BYTES).zip(0..) {
            self.write(page_key(row, page), bytes.into());
            self.rows.entry(row).or_default().pages = 0..page + 1;
        }
        Row::Text { len: text.len(), bytes: Vec::new() }
    }

    fn items(&mut self, row: RowId, len: usize, changes: Option<&PageChanges>, item: EncodeItem<'_>) -> Row {
        let first = changes.map_or(0, |changes| changes.first);
        if len > PAGE_ITEMS as usize {
            self.marks.follow_pages(row, first, len);
        }
        let is_known = changes.is_some() || self.rows[&row].pages.is_empty();
        let everything = PageChanges::everything();
        Row::Items(self.sequence(row, first, len, if is_known { changes } else { Some(&everything) }, item))
    }

    /// Saves each page that has changed, or that has gained or lost an item at an end of the sequence.
    pub(super) fn sequence(
        &mut self,
        row: RowId,
        first: i64,
        len: usize,
        changes: Option<&PageChanges>,
        item: EncodeItem<'_>,
    ) -> Sequence {
        let all = first..first + len as i64;
        let positions = if len > PAGE_ITEMS as usize { all.clone() } else { 0..0 };
        let saved = self.rows.entry(row).or_default();
        let pages = pages_of(&positions);
        let old_pages = replace(&mut saved.pages, pages.clone());
        let old = replace(&mut saved.positions, positions.clone());
        let gone = [old_pages.start..old_pages.end.min(pages.start), old_pages.start.max(pages.end)..old_pages.end];
        for page in gone.into_iter().flatten() {
            self.erase(page_key(row, page));
        }
        let mut encode = |this: &mut Saver, positions: Range<i64>| {
            let mut bytes = Vec::new();
            for position in positions {
                this.draft.item_start = bytes.len();
                item(this, (position - first) as usize, &mut bytes);
            }
            bytes
        };
        let own_children = take(&mut self.draft.children);
        for page in changed_pages(&old, &positions, changes) {
            let bytes = encode(self, positions_in(page, &all));
            self.write(page_key(row, page), bytes);
        }
        self.draft.children = own_children;
        Sequence { first, len, items: if positions.is_empty() { encode(self, all) } else { Vec::new() } }
    }

    /// Whether a value reaches a handle that would not be as good if it were made again.
    pub(super) fn holds_changeable_handle(&mut self, value: ValueRef<'_>) -> bool {
        let (mut pending, mut seen) = (vec![value], HashSet::default());
        while let Some(value) = pending.pop() {
            let is_new = |object: crate::value::saved::Counted| object.references > 0 && seen.insert(object.address);
            let is_unboxed = matches!(value.kind(), ShapeKind::Aggregate(aggregate) if !aggregate.boxed);
            if !is_unboxed && !value.object().is_some_and(is_new) {
                continue;
            }
            match value.view() {
                View::List(list) if !list.item().counted.is_empty() => pending.extend(list.iter()),
                View::Map(map) => pending.extend(map.iter().flat_map(|(key, value)| [key, value])),
                View::Aggregate { fields, .. } => pending.extend(fields),
                View::Identity(_) if value.shape().is_function() => {
                    pending.extend(value.function().and_then(|it| self.captures(value, it)).into_iter().flatten());
                }
                View::Identity(_) if !is_unchangeable(value) => return true,
                _ => {}
            }
        }
        false
    }
}

/// Encodes the item with this index.
pub(super) type EncodeItem<'a> = &'a mut dyn FnMut(&mut Saver, usize, &mut Vec<u8>);

fn is_unchangeable(handle: ValueRef<'_>) -> bool {
    Handle::<Regex>::from_value(handle).is_some()
        || Handle::<Caught>::from_value(handle).is_some()
        || Handle::<Certificate>::from_value(handle).is_some()
}

fn changed_pages(old: &Range<i64>, new: &Range<i64>, changes: Option<&PageChanges>) -> BTreeSet<i64> {
    let pages = pages_of(new);
    if old.is_empty() {
        return pages.collect();
    }
    let mut changed = BTreeSet::new();
    let mut add = |positions: Range<i64>| {
        let wanted = pages_of(&positions);
        changed.extend(wanted.start.max(pages.start)..wanted.end.min(pages.end));
    };
    add(old.start.min(new.start)..old.start.max(new.start));
    add(old.end.min(new.end)..old.end.max(new.end));
    if let Some(changes) = changes {
        add(changes.from.map_or(0..0, |from| from.max(new.start)..new.end));
        changed.extend(changes.pages.range(pages));
    }
    changed
}
