//! Prepares and runs one statement.

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Batch, Connection};

use super::call::Watch;
use super::cells::Parameters;
use super::errors::{self, Outcome};
use super::quotes;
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
pub(super) fn check_single(connection: &mut Connection, sql: &str) -> Outcome<()> {
    check_no_nul(sql)?;
    if !sql.trim_end().trim_end_matches(';').contains(';') {
        return Ok(());
    }
    if !sql.to_ascii_lowercase().contains("pragma") {
        return prepare_single(connection, sql);
    }
    // A pragma acts when it is prepared. An authorizer prevents that, at the cost of all the prepared statements.
    let ignore_pragmas = |context: AuthContext<'_>| match context.action {
        AuthAction::Pragma { .. } => Authorization::Ignore,
        _ => Authorization::Allow,
    };
    connection.authorizer(Some(ignore_pragmas)).map_err(|error| errors::in_statement(sql, &error))?;
    let outcome = prepare_single(connection, sql);
    // Removing it allocates nothing, and so cannot fail.
    _ = connection.authorizer(None::<fn(AuthContext<'_>) -> Authorization>);
    outcome
}

fn prepare_single(connection: &Connection, sql: &str) -> Outcome<()> {
    let mut statements = Batch::new(connection, sql);
    quotes::allow_if_schema_needs(connection, sql, || {
        statements.next().map_err(|error| errors::in_statement(sql, &error))
    })?;
    match statements.next() {
        Ok(None) => Ok(()),
        _ => Err(errors::refused(sql, "it has several statements, which only `script` runs")),
    }
}

impl Statement {
    /// A statement that runs on a worker has no `watch`.
    pub(super) fn run(&self, connection: &Connection, sql: &str, watch: Option<&Watch>) -> Outcome<Output> {
        let mut prepared = connection.prepare_cached(sql).map_err(|error| match error {
            rusqlite::Error::Empty => errors::refused(sql, "it has no statement"),
            error => errors::in_statement(sql, &error),
        })?;
        self.parameters.bind(&mut prepared, sql)?;
        if let Some(watch) = watch
            && !prepared.readonly()
        {
            watch.announce_write()?;
        }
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
