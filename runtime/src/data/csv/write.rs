//! Writes a list of rows as CSV.

use std::convert::Infallible;
use std::io::Write;

use csv::{Terminator, Writer, WriterBuilder};
use foldhash::HashMap;

use super::numbers::looks_grouped;
use crate::data::encode::LimitedBuffer;
use crate::data::{Cell, cells};
use crate::failure::{Failure, Fallible};
use crate::value::{List, ShapeKind, Text};

/// A spreadsheet may run a text that starts with one of these, or with a tab or a CR, as a formula.
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

struct Output {
    writer: Writer<LimitedBuffer>,
    separator: u8,
    guards_formulas: bool,
    /// The text of the cell that is being written.
    scratch: Vec<u8>,
}

pub fn encode(rows: &List, separator: &str, guards_formulas: bool, has_header: bool) -> Fallible<Text> {
    let separator = super::parse_separator(separator)?;
    let mut builder = WriterBuilder::new();
    let writer =
        builder.delimiter(separator).terminator(Terminator::CRLF).flexible(true).from_writer(Default::default());
    let mut output = Output { writer, separator, guards_formulas, scratch: Vec::new() };
    let failure = |cause: &dyn std::fmt::Display| Failure::new("value", format!("cannot encode CSV: {cause}"));
    output.table(rows, has_header).map_err(|error| failure(&error))?;
    Text::new(output.writer.into_inner().map_err(|error| failure(&error))?.into_bytes())
}

/// Returns the name of each column. Those of maps are all their keys, in the order in which they first occur.
fn column_names<'a>(rows: &'a List, fields: Option<&'a [crate::value::Field]>) -> Vec<&'a str> {
    if let Some(fields) = fields {
        return fields.iter().map(|field| field.data_name()).collect();
    }
    let mut seen = foldhash::HashSet::default();
    let mut names = Vec::new();
    for row in rows.iter() {
        let Ok(()) = cells::<Infallible>(row, |name, _| {
            names.extend(name.filter(|&name| seen.insert(name)));
            Ok(())
        });
    }
    names
}

impl Output {
    fn table(&mut self, rows: &List, has_header: bool) -> csv::Result<()> {
        let shape = rows.item();
        let names = column_names(rows, shape.struct_fields());
        if has_header && !names.is_empty() {
            self.row(names.iter().copied().map(Cell::Text))?;
        }
        let is_map = matches!(shape.kind(), ShapeKind::Map { .. });
        let columns: HashMap<&str, usize> = names.iter().copied().zip(0..).collect();
        let mut row = Vec::new();
        for value in rows.iter() {
            row.resize(if is_map { names.len() } else { 0 }, Cell::Null);
            let Ok(()) = cells::<Infallible>(value, |name, part| {
                let cell = Cell::of(part).expect("the checker allows only cells in a row");
                match name.filter(|_| is_map) {
                    Some(name) => row[columns[name]] = cell,
                    None => row.push(cell),
                }
                Ok(())
            });
            self.row(row.drain(..))?;
        }
        Ok(())
    }

    fn row<'a>(&mut self, row: impl Iterator<Item = Cell<'a>>) -> csv::Result<()> {
        for cell in row {
            self.scratch.clear();
            self.spell(cell)?;
            self.writer.write_field(&self.scratch)?;
        }
        self.writer.write_record(None::<&[u8]>)
    }

    fn spell(&mut self, cell: Cell<'_>) -> std::io::Result<()> {
        let to = &mut self.scratch;
        match cell {
            Cell::Null => Ok(()),
            Cell::Bool(truth) => write!(to, "{truth}"),
            Cell::Int(int) => write!(to, "{int}"),
            // Beside semicolons, `1.234` would be read as ambiguous, and `1.2340` is not.
            Cell::Float(float) if self.separator == b';' && looks_grouped(&format!("{float:?}")) => {
                write!(to, "{float:?}0")
            }
            Cell::Float(float) => write!(to, "{float:?}"),
            Cell::Text(text) if self.guards_formulas && may_be_formula(text) => write!(to, "'{text}"),
            Cell::Text(text) => to.write_all(text.as_bytes()),
            Cell::Bytes(_) => unreachable!("the checker allows no bytes in CSV"),
        }
    }
}

fn may_be_formula(text: &str) -> bool {
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(FORMULA_STARTS)
}
