//! CSV as spreadsheets save it. The csv crates split and join the cells.
//!
//! A text goes through `records.rs`, which splits it into rows, `header.rs`, which finds the header and the separator,
//! and `table.rs`, which makes each row a value. `parser.rs` leads it through those as it arrives.

mod header;
mod numbers;
mod parser;
mod records;
mod table;
mod write;

pub use parser::{Options, Parser};
pub use write::encode;

use self::records::Records;
use crate::failure::{Failure, Fallible};
use crate::nesting::quoted;
use crate::value::{ConstantSlots, List, ShapeKind, ShapeRef};

/// The separators that a text may have if the script names none. Where two fit as well, the earlier counts.
const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];

/// How much of a text decides its separator if it has no header: certainty against the time to read that three times.
const SAMPLE_BYTES: usize = 64 << 10;

/// Reads a whole text into a list of this shape.
pub fn decode(text: &str, shape: ShapeRef, mut options: Options, constants: Option<&ConstantSlots>) -> Fallible<List> {
    let &ShapeKind::List { item, .. } = shape.kind() else { unreachable!("{} is not a list", shape.name) };
    let mut input = text.as_bytes();
    if options.separator.is_none() && !header::is_needed_by(item) {
        options.separator = Some(most_regular_separator(&input[..input.len().min(SAMPLE_BYTES)]));
    }
    let mut parser = Parser::new(item, options);
    let mut rows = List::new(shape, 0)?;
    loop {
        parser.advance(&mut input, true);
        match parser.take(constants)? {
            Some(row) => rows.push(row)?,
            None => return Ok(rows),
        }
    }
}

/// Returns the separator that gives the most rows one number of cells, which is above one. Commas also stand inside
/// numbers and names, so they lose a tie.
fn most_regular_separator(sample: &[u8]) -> u8 {
    let regular_rows = |separator| {
        let mut records = Records::new(separator);
        let mut input = sample;
        let mut widths = Vec::new();
        while let Ok(true) = records.read(&mut input, true) {
            if records.len() > 1 && !records.is_blank() {
                widths.push(records.len());
            }
        }
        widths.sort_unstable();
        widths.chunk_by(usize::eq).map(<[usize]>::len).max().unwrap_or(0)
    };
    let scored = SEPARATORS.map(|separator| (regular_rows(separator), separator));
    scored.into_iter().filter(|&(rows, _)| rows > 0).max_by_key(|&(rows, _)| rows).map_or(b',', |(_, best)| best)
}

fn parse_separator(text: &str) -> Fallible<u8> {
    match text.as_bytes() {
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => {
            let rule = "a separator is one ASCII character other than a quote or a line break";
            Err(Failure::new("value", format!("{rule}, and {} is not", quoted(text))))
        }
    }
}
