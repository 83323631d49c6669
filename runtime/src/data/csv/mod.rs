//! CSV as spreadsheets save it. The csv crates split and join the cells.
//!
//! A text goes through `records.rs`, which splits it into rows, `header.rs`, which finds the header and the separator,
//! and `table.rs`, which makes each row a value. `parser.rs` leads it through those as it arrives.

mod header;
mod numbers;
mod parser;
mod quoting;
mod records;
mod separator;
mod table;
mod write;

pub use parser::{Options, Parser};
pub use write::encode;

use crate::failure::{Failure, Fallible};
use crate::nesting::quoted;
use crate::value::{ConstantSlots, List, ShapeKind, ShapeRef};

/// The separators that a text may have if the script names none. Where two fit as well, the earlier counts.
const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];

/// Reads a whole text into a list of this shape.
pub fn decode(text: &str, shape: ShapeRef, options: Options, constants: Option<&ConstantSlots>) -> Fallible<List> {
    let &ShapeKind::List { item, .. } = shape.kind() else { unreachable!("{} is not a list", shape.name) };
    let mut input = text.as_bytes();
    let mut parser = Parser::new(item, options);
    let mut rows = List::new(shape, 0)?;
    let mut keys = Vec::new();
    loop {
        parser.advance(&mut input, true);
        match parser.take(constants, &mut keys)? {
            Some(row) => rows.push(row)?,
            None => return Ok(rows),
        }
    }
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
