//! Prepares and runs one statement.

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::{Batch, Connection};

use super::cells::Parameters;
use super::errors::{self, Outcome};
use super::rows::{Columns, Rows};

/// What a script passes with the SQL of a statement.
pub struct Statement {
    pub parameters: Parameters,
    /// The columns to keep of each row. With `None`, the rows are dropped.
    pub columns: Option<Columns>,
}

pub struct Output {
    pub changed_rows: i64,
    pub rows: Rows,
}

/// SQLite would ignore whatever follows a NUL.
pub(super) fn check_no_nul(sql: &str) -> Outcome<()> {
    if sql.contains('\0') { Err(errors::refused(&sql.replace('\0', " "), "it holds a NUL character")) } else { Ok(()) }
}

/// Refuses several statements. The crate's own check recurses once for each, and reports the errors of the later ones.
pub(super) fn check_single(connection: &Connection, sql: &str) -> Outcome<()> {
    check_no_nul(sql)?;
    if !sql.trim_end().trim_end_matches(';').contains(';') {
        return Ok(());
    }
    let mut statements = Batch::new(connection, sql);
    statements.next().map_err(|error| errors::in_statement(sql, &error))?;
    match statements.next() {
        Ok(None) => Ok(()),
        _ => Err(errors::refused(sql, "it has several statements, which only `script` runs")),
    }
}

impl Statement {
    pub(super) fn run(&self, connection: &Connection, sql: &str) -> Outcome<Output> {
        let mut prepared = connection.prepare_cached(sql).map_err(|error| match error {
            rusqlite::Error::Empty => errors::refused(sql, "it has no statement"),
            error => errors::in_statement(sql, &error),
        })?;
        self.parameters.bind(&mut prepared, sql)?;
        let changes_before = connection.total_changes();
        let mut source = prepared.raw_query();
        let rows = match &self.columns {
            Some(columns) => Rows::collect(connection, source, columns, sql)?,
            None => {
                while source.next().map_err(|error| errors::in_statement(sql, &error))?.is_some() {}
                Rows::default()
            }
        };
        // A statement that is no insert, update or delete leaves the count of the last one that was.
        let changed_rows = if connection.total_changes() == changes_before { 0 } else { connection.changes() };
        Ok(Output { changed_rows: changed_rows as i64, rows })
    }
}
