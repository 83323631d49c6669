//! Turns SQLite's errors into a script's, which name the statement, the place in it and the cause.

use std::fmt::Display;

use rusqlite::{ErrorCode, ffi};

use crate::failure::Error;

/// The most characters of a statement that a message quotes.
const QUOTED_CHARS: usize = 60;

/// Unlike a `Fallible`, this can cross from a pool thread.
pub(super) type Outcome<T> = Result<T, Error>;

pub(super) const CONTROLS_TRANSACTION: &str = "only `transaction` can end its transaction";

fn plain(kind: &'static str, message: impl Into<String>) -> Error {
    Error { kind: kind.into(), code: "".into(), message: message.into() }
}

pub(super) fn invalid_value(message: String) -> Error {
    plain("value", message)
}

pub(super) fn closed() -> Error {
    plain("closed", "the database is closed")
}

pub(super) fn transaction_ended() -> Error {
    plain("state", "this `Db` belongs to a transaction that has ended")
}

pub(super) fn interrupted() -> Error {
    cannot("use the database", "the call was interrupted")
}

/// Returns an error with the code `sql`.
pub(super) fn cannot(operation: impl Display, cause: impl Display) -> Error {
    Error { kind: "io".into(), code: "sql".into(), message: format!("cannot {operation}: {cause}") }
}

pub(super) fn refused(sql: &str, cause: impl Display) -> Error {
    cannot(format_args!("run {}", quote(sql)), cause)
}

/// Returns the start of a statement on one line.
pub(super) fn quote(sql: &str) -> String {
    let mut characters = sql.split_whitespace().flat_map(|word| [" ", word]).skip(1).flat_map(str::chars);
    let start: String = characters.by_ref().take(QUOTED_CHARS).collect();
    format!("`{start}{}`", if characters.next().is_some() { "…" } else { "" })
}

pub(super) fn failed(operation: impl Display, error: &rusqlite::Error) -> Error {
    let code = match error.sqlite_error() {
        Some(error) if error.extended_code.get() == ffi::SQLITE_CONSTRAINT_COMMITHOOK => {
            return cannot(operation, CONTROLS_TRANSACTION);
        }
        Some(error) if error.code == ErrorCode::ConstraintViolation => "constraint",
        Some(error) if matches!(error.code, ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => "busy",
        _ => "sql",
    };
    // The crate's own text for this variant repeats all of the SQL.
    let cause: &dyn Display = if let rusqlite::Error::SqlInputError { msg, .. } = error { msg } else { error };
    Error { code: code.into(), ..cannot(operation, cause) }
}

/// Like [`failed`], with the line and column if SQLite gives a place. The text that it was reading is an end of `sql`.
pub(super) fn failed_in(operation: impl Display, sql: &str, error: &rusqlite::Error) -> Error {
    let mut failure = failed(operation, error);
    if let rusqlite::Error::SqlInputError { sql: rest, offset, .. } = error {
        let start = sql.rfind(rest).unwrap_or(0);
        let before = &sql[..sql.floor_char_boundary(start + *offset as usize)];
        let line = before.split('\n').count();
        let column = 1 + before.chars().rev().take_while(|&character| character != '\n').count();
        failure.message += &format!(" at line {line} column {column}");
    }
    failure
}

#[cold]
pub(super) fn in_statement(sql: &str, error: &rusqlite::Error) -> Error {
    failed_in(format_args!("run {}", quote(sql)), sql, error)
}
