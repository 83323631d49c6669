//! SQL values as plain data that can cross to a pool thread and back, and the parameters of a statement.

use rusqlite::types::ValueRef as SqlValue;

use super::errors::{self, Outcome};
use crate::data::{self, Cell};
use crate::failure::{Failure, Fallible};
use crate::value::ValueRef;

const NULL: u8 = 0;
const INTEGER: u8 = 1;
const REAL: u8 = 2;
const TEXT: u8 = 3;
const BLOB: u8 = 4;

/// Values in one buffer. Each is a tag, and then the eight bytes of a number, or four of a length and the content.
#[derive(Default)]
pub(super) struct Cells(Vec<u8>);

/// Reads [`Cells`] in order.
pub(super) struct CellReader<'a>(&'a [u8]);

impl Cells {
    pub(super) fn size(&self) -> usize {
        self.0.len()
    }

    pub(super) fn push(&mut self, value: SqlValue<'_>) {
        match value {
            SqlValue::Null => self.0.push(NULL),
            SqlValue::Integer(int) => self.push_tagged(INTEGER, int.to_ne_bytes()),
            SqlValue::Real(float) => self.push_tagged(REAL, float.to_ne_bytes()),
            SqlValue::Text(text) => self.push_content(TEXT, text),
            SqlValue::Blob(blob) => self.push_content(BLOB, blob),
        }
    }

    fn push_tagged<const N: usize>(&mut self, tag: u8, bytes: [u8; N]) {
        self.0.push(tag);
        self.0.extend_from_slice(&bytes);
    }

    /// Neither SQLite nor a script has a value of 4 GiB.
    fn push_content(&mut self, tag: u8, content: &[u8]) {
        self.push_tagged(tag, (content.len() as u32).to_ne_bytes());
        self.0.extend_from_slice(content);
    }

    pub(super) fn read(&self) -> CellReader<'_> {
        CellReader(&self.0)
    }
}

impl<'a> CellReader<'a> {
    fn fixed<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn content(&mut self) -> Option<&'a [u8]> {
        let length = u32::from_ne_bytes(self.fixed()?);
        self.0.split_off(..length as usize)
    }
}

impl<'a> Iterator for CellReader<'a> {
    type Item = SqlValue<'a>;

    #[inline]
    fn next(&mut self) -> Option<SqlValue<'a>> {
        Some(match *self.0.split_off_first()? {
            INTEGER => SqlValue::Integer(i64::from_ne_bytes(self.fixed()?)),
            REAL => SqlValue::Real(f64::from_ne_bytes(self.fixed()?)),
            TEXT => SqlValue::Text(self.content()?),
            BLOB => SqlValue::Blob(self.content()?),
            _ => SqlValue::Null,
        })
    }
}

/// The values to bind to a statement.
pub struct Parameters {
    values: Cells,
    count: usize,
    /// The name of each value, if they come from a struct or a map.
    names: Vec<String>,
}

impl Parameters {
    /// The buffer starts with room for a typical row, which saves growing it for each insert.
    const USUAL_BYTES: usize = 256;

    pub fn of(row: ValueRef<'_>, sql: &str) -> Fallible<Parameters> {
        let values = Cells(Vec::with_capacity(Parameters::USUAL_BYTES));
        let mut parameters = Parameters { values, count: 0, names: Vec::new() };
        data::cells(row, |name, value| {
            parameters.count += 1;
            parameters.values.push(to_sql(value).map_err(|cause| {
                let which = name.map_or_else(|| parameters.count.to_string(), |name| format!("`{name}`"));
                Failure::new("value", format!("cannot run {}: parameter {which} {cause}", errors::quote(sql)))
            })?);
            parameters.names.extend(name.map(String::from));
            Fallible::Ok(())
        })?;
        Ok(parameters)
    }

    pub(super) fn size(&self) -> usize {
        self.values.size()
    }

    pub(super) fn bind(&self, statement: &mut rusqlite::Statement<'_>, sql: &str) -> Outcome<()> {
        let expected = statement.parameter_count();
        let has_names = || expected > 0 && statement.parameter_name(1).is_some_and(|name| !name.starts_with('?'));
        if !self.names.is_empty() || (self.count == 0 && has_names()) {
            return bind_all(statement, self.by_name(statement, sql)?, sql);
        }
        if self.count != expected {
            let plural = if expected == 1 { "" } else { "s" };
            return Err(errors::refused(sql, format!("it takes {expected} parameter{plural}, not {}", self.count)));
        }
        bind_all(statement, self.values.read(), sql)
    }

    /// Returns the value for each parameter of the statement. Values that it does not name are left out.
    fn by_name(&self, statement: &rusqlite::Statement<'_>, sql: &str) -> Outcome<Vec<SqlValue<'_>>> {
        let values: foldhash::HashMap<&str, _> =
            self.names.iter().map(String::as_str).zip(self.values.read()).collect();
        let value_of = |index| {
            let name = statement.parameter_name(index).and_then(|name| name.strip_prefix([':', '@', '$']));
            let name = name.ok_or_else(|| {
                errors::refused(sql, "a struct or a map is bound by name, so write `:name` in place of `?`")
            })?;
            let missing = || errors::refused(sql, format!("there is no value for the parameter `{name}`"));
            values.get(name).copied().ok_or_else(missing)
        };
        (1..=statement.parameter_count()).map(value_of).collect()
    }
}

fn bind_all<'a>(
    statement: &mut rusqlite::Statement<'_>,
    values: impl IntoIterator<Item = SqlValue<'a>>,
    sql: &str,
) -> Outcome<()> {
    for (value, index) in values.into_iter().zip(1_usize..) {
        let bound = statement.raw_bind_parameter(index, value);
        bound.map_err(|error| errors::in_statement(sql, &error))?;
    }
    Ok(())
}

fn to_sql(value: ValueRef<'_>) -> Result<SqlValue<'_>, &'static str> {
    Ok(match Cell::of(value).ok_or("is an array or an object, which SQL cannot hold")? {
        Cell::Null => SqlValue::Null,
        Cell::Bool(truth) => SqlValue::Integer(truth.into()),
        Cell::Int(int) => SqlValue::Integer(int),
        // SQLite would store NULL.
        Cell::Float(float) if float.is_nan() => return Err("is NaN, which SQL cannot hold"),
        Cell::Float(float) => SqlValue::Real(float),
        Cell::Text(text) => SqlValue::Text(text.as_bytes()),
        Cell::Bytes(bytes) => SqlValue::Blob(bytes),
    })
}
