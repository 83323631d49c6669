//! Finds the header, and with it the separator: the first row that names every required field.
//!
//! The text is split with each possible separator at once, line by line, so none of it has to be kept.

use super::SEPARATORS;
use super::records::Records;
use crate::data::spelling::loose_name;
use crate::nesting::quoted;
use crate::value::{Field, ShapeKind, ShapeRef};

/// A file whose header is wrong is refused after this many rows, however long it is.
const MAX_ROWS_ABOVE: usize = 1000;

/// Returns whether the cells of a row of this shape go by name.
pub(super) fn is_needed_by(shape: ShapeRef) -> bool {
    shape.struct_fields().is_some() || matches!(shape.kind(), ShapeKind::Map { .. })
}

pub(super) struct Search {
    shape: ShapeRef,
    candidates: Vec<Records>,
    /// The fewest required fields that any row has lacked, and the message about that row.
    nearest: Option<(usize, String)>,
    /// The first fault that has ended a candidate.
    fault: Option<String>,
}

pub(super) enum Progress {
    NeedsInput,
    /// The current row of these records is the header, or the first row if the shape takes no header.
    Found(Box<Records>),
    /// The text has no row with anything in it.
    Empty,
}

/// How well a row serves as the header. Of the separators that make one on the same line, the greatest fit counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    named_fields: usize,
    cells: usize,
}

impl Search {
    pub(super) fn new(shape: ShapeRef, separator: Option<u8>) -> Search {
        let separators = separator.as_ref().map_or(&SEPARATORS[..], std::slice::from_ref);
        Search { shape, candidates: separators.iter().copied().map(Records::new).collect(), nearest: None, fault: None }
    }

    pub(super) fn advance(&mut self, input: &mut &[u8], is_last: bool) -> Result<Progress, String> {
        loop {
            let length = memchr::memchr2(b'\r', b'\n', input).map_or(input.len(), |at| at + 1);
            let (line, rest) = input.split_at(length);
            *input = rest;
            let is_end = is_last && rest.is_empty();
            if let Some(records) = self.read_line(line, is_end) {
                return Ok(Progress::Found(Box::new(records)));
            }
            if is_end || self.candidates.is_empty() {
                let nearest = self.nearest.take().map(|(_, message)| message);
                return nearest.or(self.fault.take()).map_or(Ok(Progress::Empty), Err);
            }
            if rest.is_empty() {
                return Ok(Progress::NeedsInput);
            }
        }
    }

    /// Gives a line to each candidate, and returns the one for which it ends the best header.
    fn read_line(&mut self, line: &[u8], is_end: bool) -> Option<Records> {
        let mut best: Option<(Fit, Records)> = None;
        for mut records in std::mem::take(&mut self.candidates) {
            match self.judge(&mut records, line, is_end) {
                Ok(Some(fit)) if best.as_ref().is_none_or(|(best, _)| fit > *best) => best = Some((fit, records)),
                Ok(_) if records.row() > MAX_ROWS_ABOVE && self.nearest.is_some() => {}
                Ok(_) => self.candidates.push(records),
                Err(fault) => _ = self.fault.get_or_insert(fault),
            }
        }
        best.map(|(_, records)| records)
    }

    fn judge(&mut self, records: &mut Records, mut line: &[u8], is_end: bool) -> Result<Option<Fit>, String> {
        if !records.read(&mut line, is_end)? || records.is_blank() {
            return Ok(None);
        }
        // A file in another encoding is reported as that, and not as one that lacks a header.
        let cells = records.cells().inspect_err(|fault| self.nearest = Some((0, fault.clone())))?;
        // A row of nothing but another candidate's separators is empty.
        if cells.iter().flat_map(str::bytes).all(|byte| SEPARATORS.contains(&byte)) {
            return Ok(None);
        }
        let Some(fields) = self.shape.struct_fields() else {
            return Ok(Some(Fit { named_fields: 0, cells: records.len() }));
        };
        let names: Vec<String> = cells.iter().map(loose_name).collect();
        let (named, unnamed): (Vec<&Field>, _) =
            fields.iter().partition(|field| names.contains(&loose_name(field.data_name())));
        let mut lacking: Vec<&Field> = unnamed.iter().copied().filter(|field| field.is_required()).collect();
        if lacking.is_empty() && (!named.is_empty() || fields.is_empty()) {
            return Ok(Some(Fit { named_fields: named.len(), cells: records.len() }));
        }
        if lacking.is_empty() {
            lacking = unnamed;
        }
        if self.nearest.as_ref().is_none_or(|(fewest, _)| lacking.len() < *fewest) {
            let mut message = self.no_header(records.row(), &lacking);
            let holds_all = |name: &String| lacking.iter().all(|field| name.contains(&loose_name(field.data_name())));
            if lacking.len() > 1 && names.iter().any(holds_all) {
                message += "; one cell holds them all, so pass the `separator` that stands between them";
            }
            self.nearest = Some((lacking.len(), message));
        }
        Ok(None)
    }

    fn no_header(&self, row: usize, lacking: &[&Field]) -> String {
        let names: Vec<String> = lacking.iter().map(|field| quoted(field.data_name())).collect();
        let name = &self.shape.name;
        format!(
            "cannot decode CSV: no row is a header for `{name}`; the nearest, row {row}, lacks {}",
            names.join(", ")
        )
    }
}
