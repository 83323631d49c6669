//! Keeps double quotes for names. By default SQLite takes `"txet"` as a string if no column has that name.
//!
//! Tables that were made in that way always load, but views and triggers are read anew with each statement that uses them.

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::errors::{self, Outcome};

pub(super) fn allow_strings(connection: &Connection, is_allowed: bool) -> rusqlite::Result<()> {
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, is_allowed)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DDL, is_allowed)?;
    Ok(())
}

/// Does `work`. If that fails for a string in double quotes which is not in `sql`, the schema needs such strings. They
/// are then allowed from here on, and `work` is done again.
pub(super) fn allow_if_schema_needs<T>(
    connection: &Connection,
    sql: &str,
    mut work: impl FnMut() -> Outcome<T>,
) -> Outcome<T> {
    match work() {
        Err(error) if refused_string(&error.message).is_some_and(|string| !sql.contains(&string)) => {
            allow_strings(connection, true).map_err(|error| errors::failed("use the database", &error))?;
            work()
        }
        outcome => outcome,
    }
}

/// Returns the string as it is written in SQL. This error has no code of its own.
fn refused_string(message: &str) -> Option<String> {
    let (before, _) = message.rsplit_once("\" - should this be a string literal")?;
    let (_, content) = before.rsplit_once("no such column: \"")?;
    Some(format!("\"{}\"", content.replace('"', "\"\"")))
}
