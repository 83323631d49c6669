//! Knows which column holds what, and turns the rows below the header into values.

use std::cell::RefCell;

use foldhash::HashMap;
use serde::de::DeserializeSeed;
use serde::de::value::{MapDeserializer, SeqDeserializer};
use smallvec::SmallVec;

use super::SEPARATORS;
use super::numbers::{Decimal, Notation, Place};
use super::records::{Cells, Records};
use crate::data::spelling::{loose_name, parse_bool, parse_variant};
use crate::data::{Cell, Decoding, Types};
use crate::failure::Fallible;
use crate::nesting::quoted;
use crate::value::{ConstantSlots, Field, Map, Shape, ShapeKind, ShapeRef, Value};

/// If the header leaves a field out, this many rows below it are checked for a better one: tall titles against time.
const ROWS_BELOW_TITLE: usize = 20;

/// Each map hashes its keys, so a text with a huge one would take quadratic time.
const MAX_KEY_BYTES: usize = 16 << 10;

pub(super) struct Table {
    pub(super) records: Records,
    shape: ShapeRef,
    notation: RefCell<Notation>,
    header_row: usize,
    /// The cells of the header. A table of tuples or lists has none.
    header: Vec<String>,
    /// The column of each field of a struct, if it has one.
    columns: Vec<Option<usize>>,
}

type Row<T> = SmallVec<[T; 16]>;

impl Table {
    /// The current row of `records` is the header, if the shape takes one.
    pub(super) fn new(records: Records, shape: ShapeRef, decimal: Option<Decimal>) -> Result<Table, String> {
        let notation = RefCell::new(Notation::new(decimal, records.separator));
        let header_row = records.row();
        let mut table = Table { records, shape, notation, header_row, header: Vec::new(), columns: Vec::new() };
        if super::header::is_needed_by(shape) {
            table.header = table.records.cells()?.iter().map(column_name).collect();
            table.records.skips_spaces = has_space_after_each_separator(table.records.cells()?);
        }
        if let Some(fields) = shape.struct_fields() {
            table.columns = fields.iter().map(|field| table.column_of(field, fields)).collect::<Result<_, _>>()?;
        } else {
            table.check_keys()?;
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

    fn check_keys(&self) -> Result<(), String> {
        let mut columns = HashMap::default();
        for (column, name) in self.header.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            if name.len() > MAX_KEY_BYTES {
                return Err(self
                    .records
                    .fault(format_args!("the name of column {} is over the limit of 16 KiB", column + 1)));
            }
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

    /// Refuses the text if the current row names more fields than the header, which may then be a title.
    pub(super) fn check_is_no_header(&self) -> Result<(), String> {
        if self.records.row() > self.header_row + ROWS_BELOW_TITLE || !self.columns.contains(&None) {
            return Ok(());
        }
        let (Some(fields), Ok(cells)) = (self.shape.struct_fields(), self.records.cells()) else { return Ok(()) };
        // A header of one cell has not shown the separator.
        let separates = |it: char| self.header.len() == 1 && SEPARATORS.map(char::from).contains(&it);
        let names: Vec<String> = cells.iter().flat_map(|cell| cell.split(separates)).map(loose_name).collect();
        let is_named = |field: &&Field| names.contains(&loose_name(field.data_name()));
        let is_header = fields.iter().filter(|field| field.is_required()).all(|field| is_named(&field));
        if !is_header || fields.iter().filter(is_named).count() <= self.columns.iter().flatten().count() {
            return Ok(());
        }
        let header = self.header_row;
        Err(self.records.fault(format_args!(
            "it names more fields than row {header}, so it is ambiguous which is the header; remove any title above it"
        )))
    }

    /// Refuses the text if the current row has put a number above it in doubt.
    pub(super) fn check_no_doubt(&mut self) -> Result<(), String> {
        self.notation.get_mut().doubt.take().map_or(Ok(()), Err)
    }

    /// Converts the current row. `keys` starts empty, and keeps the keys of a map for later rows to share.
    pub(super) fn value(&self, constants: Option<&ConstantSlots>, keys: &mut Vec<Value>) -> Result<Value, String> {
        let cells = self.records.cells()?;
        let decoding = Decoding::flat(Types { json_value: None, constants });
        let decoder = decoding.decoder(self.shape);
        let by_name = |row: Row<(&str, Cell<'_>)>| decoder.deserialize(MapDeserializer::new(row.into_iter()));
        let in_order = |row: Row<Cell<'_>>| decoder.deserialize(SeqDeserializer::new(row.into_iter()));
        let decoded = match (self.shape.struct_fields(), self.shape.kind()) {
            (Some(fields), _) => by_name(self.fields(cells, fields)?),
            (_, &ShapeKind::Map { key, value, .. }) => {
                if keys.is_empty() {
                    let made: Fallible<_> = self.header.iter().map(|name| Value::string(key, name)).collect();
                    *keys = made.map_err(|failure| self.records.fault(&failure.error().message))?;
                }
                return self.map(cells, keys, value, &decoding);
            }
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

    fn map(&self, cells: Cells<'_>, keys: &[Value], shape: ShapeRef, decoding: &Decoding<'_>) -> Result<Value, String> {
        self.check_width(cells, self.header.len())?;
        let mut map = Map::new(self.shape);
        for (column, (name, key)) in self.header.iter().zip(keys).enumerate() {
            if name.is_empty() && cells.get(column).is_none_or(|text| text.trim().is_empty()) {
                continue;
            }
            // A first column of labels often has no name, and takes the empty key.
            if name.is_empty() && column > 0 {
                let advice = self.title_advice();
                return Err(self
                    .records
                    .fault(format_args!("column {} has a value but no name; {advice}", column + 1)));
            }
            let value = decoding.decoder(shape).deserialize(self.cell(cells, column, &shape)?);
            let value = value.map_err(|error| self.records.fault(error))?;
            map.insert(key.borrow(), value).map_err(|failure| self.records.fault(&failure.error().message))?;
        }
        Ok(Value::map(self.shape, map))
    }

    fn title_advice(&self) -> String {
        format!("maps take row {} as their header, so remove that if it is a title", self.header_row)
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
        let mut advice = format!("a cell that holds {separator:?} needs quotes round it");
        if matches!(self.shape.kind(), ShapeKind::Map { .. }) {
            advice += &format!(", and {}", self.title_advice());
        }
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
        let place = Place { row: self.records.row(), column };
        match (shape.kind(), text.trim()) {
            (ShapeKind::String, _) => Ok(Cell::Text(text)),
            (_, "") => {
                Err(format!("the cell is empty, but the `{}` there is no `Option` and has no default", shape.name))
            }
            (ShapeKind::Int, text) => self.notation.borrow_mut().int(text, place).map(Cell::Int),
            (ShapeKind::Float, text) => self.notation.borrow_mut().float(text, place).map(Cell::Float),
            (ShapeKind::Bool, text) => parse_bool(text),
            (_, text) => parse_variant(text, shape),
        }
    }
}

/// The header is split before it is known that spaces follow its separators, so a cell after one still has its quotes.
fn column_name(cell: &str) -> String {
    match cell.trim().strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
        Some(name) if cell.starts_with(' ') => name.trim().replace("\"\"", "\""),
        _ => cell.trim().into(),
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
