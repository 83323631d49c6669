//! The result of a query: collected as plain data, and then read into a script's values as a serde format.

use rusqlite::Connection;
use rusqlite::types::ValueRef as SqlValue;
use serde::de::value::BorrowedStrDeserializer;
use serde::de::{DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};
use serde::forward_to_deserialize_any;

use super::cells::{CellReader, Cells};
use super::errors::{self, Outcome};
use crate::data::{Decoding, Error, Types};
use crate::failure::{Failure, Fallible};
use crate::value::{Form, List, ShapeKind, ShapeRef};

/// The most data in one result. More would let a query without an end take more time and memory before it is refused.
const MAX_RESULT_BYTES: usize = 256 << 20;

/// Which columns the type of a row needs.
pub enum Columns {
    /// All of them, by position.
    Unnamed,
    /// All of them, with their names.
    Named,
    /// The first of each of these names, if there is one.
    Fields(Vec<String>),
}

#[derive(Default)]
pub struct Rows {
    count: usize,
    width: usize,
    /// The name of each column, unless the type of a row needs none.
    names: Vec<String>,
    cells: Cells,
}

fn row_shape(list: ShapeRef) -> ShapeRef {
    let &ShapeKind::List { item, .. } = list.kind() else { unreachable!("a query gives a list") };
    item
}

impl Columns {
    /// Returns the columns for a list of this shape.
    pub fn of(list: ShapeRef) -> Columns {
        match row_shape(list).kind() {
            ShapeKind::Aggregate(row) if row.form == Form::Struct => {
                Columns::Fields(row.variants[0].fields.iter().map(|field| field.data_name().into()).collect())
            }
            ShapeKind::Map { .. } => Columns::Named,
            _ => Columns::Unnamed,
        }
    }

    /// Returns the index of each column to keep, and the names. Only a statement that has begun to run knows them for
    /// the current schema.
    fn find(
        &self,
        connection: &Connection,
        statement: &rusqlite::Statement<'_>,
        sql: &str,
    ) -> Outcome<(Vec<usize>, Vec<String>)> {
        let all = || (0..statement.column_count()).collect();
        Ok(match self {
            Columns::Unnamed => (all(), Vec::new()),
            Columns::Named => {
                check_schemas_are_utf8(connection).map_err(|error| errors::failed("read the schema", &error))?;
                let mut seen = foldhash::HashSet::default();
                if let Some(name) = statement.column_names().find(|&name| !seen.insert(name)) {
                    let sql = errors::quote(sql);
                    let cause = format!("two columns are named `{name}`; give one another name with `as`");
                    return Err(errors::invalid_value(format!("cannot read the rows of {sql}: {cause}")));
                }
                (all(), statement.column_names().map(String::from).collect())
            }
            Columns::Fields(names) => {
                names.iter().filter_map(|name| Some((statement.column_index(name).ok()?, name.clone()))).unzip()
            }
        })
    }
}

/// The crate panics when it is asked for the name of a column that is not UTF-8, which another program can have made.
fn check_schemas_are_utf8(connection: &Connection) -> rusqlite::Result<()> {
    for name in connection.prepare_cached("SELECT name FROM pragma_database_list")?.query_map([], |row| row.get(0))? {
        let name: String = name?;
        let sql = format!("SELECT sql FROM \"{}\".sqlite_schema", name.replace('"', "\"\""));
        for text in connection.prepare_cached(&sql)?.query_map([], |row| row.get::<_, Option<String>>(0))? {
            text?;
        }
    }
    Ok(())
}

impl Rows {
    pub(super) fn collect(
        connection: &Connection,
        mut source: rusqlite::Rows<'_>,
        columns: &Columns,
        sql: &str,
    ) -> Outcome<Rows> {
        let failed = |error| errors::in_statement(sql, &error);
        let mut rows = Rows::default();
        let mut indexes = Vec::new();
        while let Some(row) = source.next().map_err(failed)? {
            if rows.count == 0 {
                (indexes, rows.names) = match columns.find(connection, row.as_ref(), sql) {
                    Ok(found) => found,
                    // If a cancel is the cause, one more step undoes the statement, which a reset would commit.
                    Err(error) => return source.next().map_err(failed).and(Err(error)),
                };
                rows.width = indexes.len();
            }
            rows.count += 1;
            for &index in &indexes {
                rows.cells.push(row.get_ref(index).map_err(failed)?);
                rows.check_size(sql)?;
            }
            rows.check_size(sql)?;
        }
        Ok(rows)
    }

    /// A row counts for a word of the list that it becomes, even if none of its columns is kept.
    #[inline]
    fn check_size(&self, sql: &str) -> Outcome<()> {
        if self.cells.size() + self.count * size_of::<u64>() <= MAX_RESULT_BYTES {
            return Ok(());
        }
        let sql = errors::quote(sql);
        let limit = MAX_RESULT_BYTES >> 20;
        Err(errors::invalid_value(format!("cannot run {sql}: its result is over the limit of {limit} MiB")))
    }

    /// Returns the rows as a list of this shape.
    pub fn decode(&self, list: ShapeRef, types: Types<'_>, sql: &str) -> Fallible<List> {
        let decoding = Decoding::flat(types);
        let decoder = decoding.decoder(row_shape(list));
        let mut values = List::new(list, self.count)?;
        let mut row = Row { rows: self, cells: self.cells.read(), next_column: 0, failed_column: None };
        for number in 1..=self.count {
            row.next_column = 0;
            values.push(decoder.deserialize(&mut row).map_err(|cause| {
                let column = match row.failed_column.map(|index| (index, self.names.get(index))) {
                    Some((_, Some(name))) => format!(", column `{name}`,"),
                    Some((index, None)) => format!(", column {},", index + 1),
                    None => String::new(),
                };
                Failure::new("value", format!("cannot read row {number}{column} of {}: {cause}", errors::quote(sql)))
            })?)?;
        }
        Ok(values)
    }
}

/// The row that is being read. It is a map for a struct, a sequence for a tuple, and its only cell for any other type.
struct Row<'de> {
    rows: &'de Rows,
    cells: CellReader<'de>,
    next_column: usize,
    failed_column: Option<usize>,
}

impl<'de> Row<'de> {
    fn expect_width(&self, expected: usize) -> Result<(), Error> {
        if self.rows.width == expected {
            return Ok(());
        }
        let plural = if expected == 1 { "" } else { "s" };
        Err(Error::custom(format_args!("expected {expected} column{plural}, found {}", self.rows.width)))
    }

    #[inline]
    fn read_cell<T>(&mut self, read: impl FnOnce(SqlCell<'de>) -> Result<T, Error>) -> Result<T, Error> {
        let result = read(SqlCell(self.cells.next().expect("every row has a cell for each column")));
        if result.is_err() {
            self.failed_column = Some(self.next_column);
        }
        self.next_column += 1;
        result
    }
}

macro_rules! read_only_cell {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.expect_width(1)?;
            self.read_cell(|cell| cell.$method(visitor))
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Row<'de> {
    type Error = Error;

    read_only_cell!(deserialize_any deserialize_bool deserialize_bytes);

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Error> {
        self.expect_width(length)?;
        visitor.visit_seq(self)
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string byte_buf option unit unit_struct newtype_struct
        tuple_struct struct enum identifier ignored_any
    }
}

impl<'de> SeqAccess<'de> for Row<'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        (self.next_column < self.rows.width).then(|| self.read_cell(|cell| seed.deserialize(cell))).transpose()
    }
}

impl<'de> MapAccess<'de> for Row<'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let name = self.rows.names.get(self.next_column);
        name.map(|name| seed.deserialize(BorrowedStrDeserializer::new(name))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        self.read_cell(|cell| seed.deserialize(cell))
    }
}

struct SqlCell<'de>(SqlValue<'de>);

impl<'de> Deserializer<'de> for SqlCell<'de> {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            SqlValue::Null => visitor.visit_unit(),
            SqlValue::Integer(int) => visitor.visit_i64(int),
            SqlValue::Real(float) => visitor.visit_f64(float),
            SqlValue::Text(text) => {
                visitor.visit_str(str::from_utf8(text).map_err(|_| Error::custom("the text is not UTF-8"))?)
            }
            SqlValue::Blob(blob) => visitor.visit_bytes(blob),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            SqlValue::Integer(int @ (0 | 1)) => visitor.visit_bool(int == 1),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            SqlValue::Text(text) => visitor.visit_bytes(text),
            _ => self.deserialize_any(visitor),
        }
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string byte_buf option unit unit_struct newtype_struct seq tuple
        tuple_struct map struct enum identifier ignored_any
    }
}
