//! Splits bytes into rows of cells as they arrive, and counts the rows as a spreadsheet does.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use super::quoting::Quoting;

/// A quote that is never closed would otherwise take a whole stream into one cell.
const MAX_ROW_BYTES: usize = 64 << 20;

/// The widest spreadsheets have a quarter of this.
const MAX_CELLS: usize = 1 << 16;

pub(super) struct Records {
    pub(super) separator: u8,
    reader: Reader,
    /// The cells of the current row, one after another, and then room for more.
    bytes: Vec<u8>,
    byte_count: usize,
    /// The offset after each cell, and then room for more.
    ends: Vec<usize>,
    cell_count: usize,
    /// The number of the current row, from 1. Empty lines count too.
    row: usize,
    is_inside_row: bool,
    /// True if the last byte was a CR that ended a line, so that an LF after it ends no other.
    follows_cr: bool,
    /// Whether the spaces after a separator are no part of the next cell.
    pub(super) skips_spaces: bool,
    follows_separator: bool,
    quoting: Quoting,
}

impl Records {
    pub(super) fn new(separator: u8) -> Records {
        let mut reader = ReaderBuilder::new().delimiter(separator).build();
        // The crate would drop a byte order mark from its first input, and take nothing but the mark for the end.
        reader.read_record(b"\n", &mut [0], &mut [0]);
        let bytes = vec![0; 256];
        let ends = vec![0; 16];
        Records {
            separator,
            reader,
            bytes,
            byte_count: 0,
            ends,
            cell_count: 0,
            row: 0,
            is_inside_row: false,
            follows_cr: false,
            skips_spaces: false,
            follows_separator: false,
            quoting: Quoting::CellStart,
        }
    }

    /// Consumes input up to the end of the next row, and returns whether that has come. No row follows an error.
    pub(super) fn read(&mut self, input: &mut &[u8], is_last: bool) -> Result<bool, String> {
        if !self.is_inside_row && !self.start_row(input) {
            return Ok(false);
        }
        if self.continue_row(input)? {
            return Ok(true);
        }
        // The crate accepts a quote that is open at the end. A line break shows one, since it then ends no row.
        if is_last && !self.continue_row(&mut &b"\n"[..])? {
            return Err(self.fault("a quote is opened and never closed"));
        }
        Ok(is_last)
    }

    /// Passes over empty lines, and returns whether a row begins.
    fn start_row(&mut self, input: &mut &[u8]) -> bool {
        while let [byte @ (b'\r' | b'\n'), rest @ ..] = *input {
            self.row += usize::from(!(*byte == b'\n' && self.follows_cr));
            self.follows_cr = *byte == b'\r';
            *input = rest;
        }
        if !input.is_empty() {
            self.row += 1;
            self.byte_count = 0;
            self.cell_count = 0;
            self.is_inside_row = true;
        }
        self.is_inside_row
    }

    fn continue_row(&mut self, input: &mut &[u8]) -> Result<bool, String> {
        while let piece @ [_, ..] = self.next_piece(input) {
            let (result, consumed, written, cells) =
                self.reader.read_record(piece, &mut self.bytes[self.byte_count..], &mut self.ends[self.cell_count..]);
            self.follows_cr = piece[..consumed].ends_with(b"\r");
            self.follows_separator = cells > 0 && piece[..consumed].ends_with(&[self.separator]);
            self.check_quoting(&piece[..consumed], result == ReadRecordResult::Record)?;
            *input = &input[consumed..];
            self.byte_count += written;
            self.cell_count += cells;
            if self.byte_count > MAX_ROW_BYTES {
                return Err(self.fault("it is longer than the limit of 64 MiB; is a quote never closed?"));
            }
            if self.cell_count > MAX_CELLS {
                return Err(self.fault(format_args!("it has more than the limit of {MAX_CELLS} cells")));
            }
            match result {
                ReadRecordResult::Record => {
                    self.is_inside_row = false;
                    return Ok(true);
                }
                ReadRecordResult::OutputFull => self.bytes.resize((2 * self.bytes.len()).min(MAX_ROW_BYTES + 1), 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize((2 * self.ends.len()).min(MAX_CELLS + 1), 0),
                ReadRecordResult::InputEmpty | ReadRecordResult::End => {}
            }
        }
        Ok(false)
    }

    #[inline]
    fn check_quoting(&mut self, consumed: &[u8], ends_row: bool) -> Result<(), String> {
        // Most rows come whole and have one line, so that no cell of them spans lines.
        let has_one_line = || memchr::memchr2(b'\r', b'\n', consumed).is_none_or(|at| at + 1 == consumed.len());
        if ends_row && self.quoting == Quoting::CellStart && has_one_line() {
            return Ok(());
        }
        let stray = || self.fault("a quote is opened, and the next one is in the middle of a cell on a later line");
        self.quoting = self.quoting.after(consumed, self.separator).ok_or_else(stray)?;
        Ok(())
    }

    /// Returns the input that the crate is to see next. It cannot skip spaces, so it is then given a cell at a time.
    fn next_piece<'i>(&self, input: &mut &'i [u8]) -> &'i [u8] {
        if !self.skips_spaces {
            return input;
        }
        while let (true, [b' ', rest @ ..]) = (self.follows_separator, *input) {
            *input = rest;
        }
        &input[..memchr::memchr3(self.separator, b'\r', b'\n', input).map_or(input.len(), |at| at + 1)]
    }

    pub(super) fn row(&self) -> usize {
        self.row
    }

    /// Returns the number of cells in the current row.
    pub(super) fn len(&self) -> usize {
        self.cell_count
    }

    /// Returns whether the cells of the current row hold only white space.
    pub(super) fn is_blank(&self) -> bool {
        self.bytes[..self.byte_count].iter().all(u8::is_ascii_whitespace)
    }

    /// Returns the number of quotes that are left inside the cells of the current row.
    pub(super) fn count_quotes(&self) -> usize {
        memchr::memchr_iter(b'"', &self.bytes[..self.byte_count]).count()
    }

    pub(super) fn cells(&self) -> Result<Cells<'_>, String> {
        let ends = &self.ends[..self.cell_count];
        match std::str::from_utf8(&self.bytes[..self.byte_count]) {
            Ok(text) if ends.iter().all(|&end| text.is_char_boundary(end)) => Ok(Cells { text, ends }),
            _ => Err(self.fault("it is not UTF-8; save the file as \"CSV UTF-8\"")),
        }
    }

    /// Returns the message for what is wrong with the current row.
    #[cold]
    pub(super) fn fault(&self, cause: impl std::fmt::Display) -> String {
        format!("cannot decode CSV in row {}: {cause}", self.row)
    }
}

/// The texts of one row.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    text: &'a str,
    ends: &'a [usize],
}

impl<'a> Cells<'a> {
    pub(super) fn get(self, column: usize) -> Option<&'a str> {
        let end = *self.ends.get(column)?;
        let start = column.checked_sub(1).map_or(0, |before| self.ends[before]);
        Some(&self.text[start..end])
    }

    pub(super) fn iter(self) -> impl Iterator<Item = &'a str> {
        (0..self.ends.len()).filter_map(move |column| self.get(column))
    }
}
