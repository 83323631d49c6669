//! Knows which column holds what, and turns the rows below the header into values.

use std::cell::RefCell;

use foldhash::HashMap;
use serde::de::DeserializeSeed;
use serde::de::value::{MapDeserializer, SeqDeserializer};
use smallvec::SmallVec;

use super::numbers::{Decimal, Notation};
use super::records::{Cells, Records};
use crate::data::spelling::{loose_name, parse_bool, parse_variant};
use crate::data::{Cell, Decoding, Types};
use crate::nesting::quoted;
use crate::value::{ConstantSlots, Field, Shape, ShapeKind, ShapeRef, Value};

pub(super) struct Table {
    pub(super) records: Records,
    shape: ShapeRef,
    /// How numbers are written, before any column has shown that.
    notation: Notation,
    /// The same for each column that has shown it.
    notations: RefCell<HashMap<usize, Notation>>,
    /// The cells of the header. A table of tuples or lists has none.
    header: Vec<String>,
    /// The column of each field of a struct, if it has one.
    columns: Vec<Option<usize>>,
}

type Row<T> = SmallVec<[T; 16]>;

impl Table {
    /// The current row of `records` is the header, if the shape takes one.
    pub(super) fn new(records: Records, shape: ShapeRef, decimal: Option<Decimal>) -> Result<Table, String> {
        let notation = Notation::new(decimal, records.separator);
        let mut table =
            Table { records, shape, notation, notations: RefCell::default(), header: Vec::new(), columns: Vec::new() };
        if super::header::is_needed_by(shape) {
            table.header = table.records.cells()?.iter().map(|cell| cell.trim().to_owned()).collect();
            table.records.skips_spaces = has_space_after_each_separator(table.records.cells()?);
        }
        if let Some(fields) = shape.struct_fields() {
            table.columns = fields.iter().map(|field| table.column_of(field, fields)).collect::<Result<_, _>>()?;
        } else {
            table.check_distinct_keys()?;
        }
        Ok(table)
    }

    fn column_of(&self, field: &Field, fields: &[Field]) -> Result<Option<usize>, String> {
        let name = loose_name(field.data_name());
        // Two fields may differ only in letter case, and each then has the column that names it exactly.
        let names_another = |cell: &str| cell != field.data_name() && fields.iter().any(|it| it.data_name() == cell);
        let names_field = |cell: &str| loose_name(cell) == name && !names_another(cell);
        let mut columns = (0..self.header.len()).filter(|&column| names_field(&self.header[column]));
        match (columns.next(), columns.next()) {
            (Some(first), Some(second)) => Err(self.repeated(first, second, field.data_name())),
            (column, _) => Ok(column),
        }
    }

    fn check_distinct_keys(&self) -> Result<(), String> {
        let mut columns = HashMap::default();
        for (column, name) in self.header.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            if let Some(first) = columns.insert(name, column) {
                return Err(self.repeated(first, column, name));
            }
        }
        Ok(())
    }

    fn repeated(&self, first: usize, second: usize, name: &str) -> String {
        let columns = format!("columns {} and {}", first + 1, second + 1);
        self.records.fault(format_args!("{columns} are both named {}, so it is ambiguous which is meant", quoted(name)))
    }

    /// Converts the current row.
    pub(super) fn value(&self, constants: Option<&ConstantSlots>) -> Result<Value, String> {
        let cells = self.records.cells()?;
        let decoding = Decoding::flat(Types { json_value: None, constants });
        let decoder = decoding.decoder(self.shape);
        let by_name = |row: Row<(&str, Cell<'_>)>| decoder.deserialize(MapDeserializer::new(row.into_iter()));
        let in_order = |row: Row<Cell<'_>>| decoder.deserialize(SeqDeserializer::new(row.into_iter()));
        let decoded = match (self.shape.struct_fields(), self.shape.kind()) {
            (Some(fields), _) => by_name(self.fields(cells, fields)?),
            (_, ShapeKind::Map { value, .. }) => by_name(self.entries(cells, value)?),
            (_, ShapeKind::List { item, .. }) => in_order(self.parts(cells, (0..self.records.len()).map(|_| &**item))?),
            (_, ShapeKind::Aggregate(tuple)) => {
                in_order(self.parts(cells, tuple.variants[0].fields.iter().map(|field| &*field.shape))?)
            }
            _ => unreachable!("the checker allows no other row"),
        };
        decoded.map_err(|error| self.records.fault(error))
    }

    /// Returns the cells of a struct, without those that are empty and may be absent.
    fn fields<'a>(&self, cells: Cells<'a>, fields: &'a [Field]) -> Result<Row<(&'a str, Cell<'a>)>, String> {
        self.check_width(cells, self.header.len())?;
        let mut row = Row::new();
        for (field, column) in fields.iter().zip(&self.columns) {
            let Some(column) = *column else { continue };
            if cells.get(column).is_some_and(|text| !is_empty(text, &field.shape)) || field.is_required() {
                row.push((field.data_name(), self.cell(cells, column, &field.shape)?));
            }
        }
        Ok(row)
    }

    fn entries<'a>(&'a self, cells: Cells<'a>, shape: &'a Shape) -> Result<Row<(&'a str, Cell<'a>)>, String> {
        self.check_width(cells, self.header.len())?;
        let named = self.header.iter().enumerate().filter(|(_, name)| !name.is_empty());
        named.map(|(column, name)| Ok((name.as_str(), self.cell(cells, column, shape)?))).collect()
    }

    fn parts<'a>(
        &self,
        cells: Cells<'a>,
        shapes: impl ExactSizeIterator<Item = &'a Shape>,
    ) -> Result<Row<Cell<'a>>, String> {
        self.check_width(cells, shapes.len())?;
        shapes.enumerate().map(|(column, shape)| self.cell(cells, column, shape)).collect()
    }

    /// A cell past the last column mostly comes from a separator that lacks its quotes, which shifts the others too.
    fn check_width(&self, cells: Cells<'_>, width: usize) -> Result<(), String> {
        let count = self.records.len();
        if count <= width || cells.iter().skip(width).all(|text| text.trim().is_empty()) {
            return Ok(());
        }
        let separator = char::from(self.records.separator);
        let advice = format!("a cell that holds {separator:?} needs quotes round it");
        Err(self.records.fault(format_args!("it has {count} cells, but the table has {width}; {advice}")))
    }

    fn cell<'a>(&self, cells: Cells<'a>, column: usize, shape: &'a Shape) -> Result<Cell<'a>, String> {
        let converted = match cells.get(column) {
            text if shape.is_option() && text.is_none_or(|text| is_empty(text, shape)) => Ok(Cell::Null),
            Some(text) => self.convert(text, column, shape.inside_options()),
            None => Err("the row ends before this column".into()),
        };
        converted.map_err(|cause| {
            let name = self.header.get(column).map_or_else(|| (column + 1).to_string(), |name| quoted(name));
            format!("cannot decode CSV in row {}, column {name}: {cause}", self.records.row())
        })
    }

    fn convert<'a>(&self, text: &'a str, column: usize, shape: &'a Shape) -> Result<Cell<'a>, String> {
        match (shape.kind(), text.trim()) {
            (ShapeKind::String, _) => Ok(Cell::Text(text)),
            (_, "") => {
                Err(format!("the cell is empty, but the `{}` there is no `Option` and has no default", shape.name))
            }
            (ShapeKind::Int, text) => self.notation.int(text).map(Cell::Int),
            (ShapeKind::Float, text) => {
                self.notations.borrow_mut().entry(column).or_insert(self.notation).float(text).map(Cell::Float)
            }
            (ShapeKind::Bool, text) => parse_bool(text),
            (_, text) => parse_variant(text, shape),
        }
    }
}

/// Returns whether a header is written as in `a, b, c`. The rows below are then taken to be written in that way too.
fn has_space_after_each_separator(header: Cells<'_>) -> bool {
    header.get(1).is_some() && header.iter().skip(1).all(|cell| cell.starts_with(' '))
}

/// White space counts as a value only for a string.
fn is_empty(text: &str, shape: &Shape) -> bool {
    text.is_empty() || (text.trim().is_empty() && !matches!(shape.inside_options().kind(), ShapeKind::String))
}
