//! The rows of a stream of CSV. What the parser has consumed stays in it, so a read that is cancelled loses nothing.

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::reader::{AnyReader, Buffer};
use crate::data::csv::{Options, Parser};
use crate::failure::Fallible;
use crate::value::{ConstantSlots, Handle, ShapeRef, Value};

pub struct Rows {
    pub reader: Handle<AnyReader>,
    pub(crate) shape: ShapeRef,
    progress: Mutex<Progress>,
}

struct Progress {
    parser: Parser,
    place: RowsPlace,
    /// How many of the rows that have been taken the parser has yet to come to, after a resume.
    to_skip: u64,
}

/// A parser cannot be saved, so a resumed run reads the stream again up to here. **This is part of the stored format.**
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RowsPlace {
    separator: String,
    decimal: String,
    /// The reader's position before the first row, if it has one.
    start: Option<u64>,
    taken: u64,
    has_ended: bool,
}

impl Rows {
    /// `shape` is that of one row.
    pub fn new(reader: Handle<AnyReader>, shape: ShapeRef, separator: &str, decimal: &str) -> Fallible<Rows> {
        let (separator, decimal, start) = (separator.into(), decimal.into(), reader.position());
        Rows::at(reader, shape, RowsPlace { separator, decimal, start, taken: 0, has_ended: false })
    }

    fn at(reader: Handle<AnyReader>, shape: ShapeRef, place: RowsPlace) -> Fallible<Rows> {
        let mut parser = Parser::new(shape, Options::new(&place.separator, &place.decimal)?);
        if place.has_ended {
            parser.end();
        }
        Ok(Rows { reader, shape, progress: Mutex::new(Progress { parser, to_skip: place.taken, place }) })
    }

    pub(crate) fn place(&self) -> RowsPlace {
        let progress = self.progress.lock();
        RowsPlace { has_ended: progress.parser.has_ended(), ..progress.place.clone() }
    }

    pub(crate) fn restore(reader: Handle<AnyReader>, shape: ShapeRef, place: RowsPlace) -> Fallible<Rows> {
        if let Some(start) = place.start.filter(|_| !place.has_ended) {
            reader.start_at(start);
        }
        Rows::at(reader, shape, place)
    }

    /// Returns the next row if the reader's buffer has it.
    pub fn take(&self, constants: Option<&ConstantSlots>) -> Fallible<Option<Value>> {
        // A reader that has failed or is busy is left to `fill`, which reports that or waits.
        _ = self.reader.try_scan(|buffer| self.advance(buffer));
        let mut progress = self.progress.lock();
        let row = progress.parser.take(constants, &mut Vec::new());
        progress.place.taken += u64::from(!matches!(row, Ok(None)));
        row
    }

    /// Waits until there is something to take, and returns false at the end.
    pub async fn fill(&self) -> Fallible<bool> {
        if !self.has_ended() {
            // A stream that has failed would fail again at each later call.
            self.reader.scan(|buffer| self.advance(buffer)).await.inspect_err(|_| self.progress.lock().parser.end())?;
        }
        Ok(!self.has_ended())
    }

    fn has_ended(&self) -> bool {
        self.progress.lock().parser.has_ended()
    }

    /// Passes the buffered bytes to the parser. Returns `None` if it needs more.
    fn advance(&self, buffer: &mut Buffer) -> Option<()> {
        let Progress { parser, to_skip, .. } = &mut *self.progress.lock();
        let mut input = buffer.unread();
        let mut has_result = parser.advance(&mut input, buffer.has_ended());
        while has_result && *to_skip > 0 {
            *to_skip -= 1;
            _ = parser.take(None, &mut Vec::new());
            has_result = parser.advance(&mut input, buffer.has_ended());
        }
        let consumed = buffer.unread().len() - input.len();
        buffer.consume(consumed);
        has_result.then_some(())
    }
}
