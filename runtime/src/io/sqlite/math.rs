//! SQLite's mathematical functions, which the crate's build of it leaves out.
//!
//! An argument that is no number is taken as NaN, and SQLite turns a result of NaN into NULL.

use std::f64::consts::PI;

use rusqlite::Connection;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::ValueRef as SqlValue;

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

/// These give an integer back as it is.
const ROUNDINGS: [(&str, Unary); 4] =
    [("ceil", f64::ceil), ("ceiling", f64::ceil), ("floor", f64::floor), ("trunc", f64::trunc)];

const UNARY: [(&str, Unary); 20] = [
    ("sqrt", f64::sqrt),
    ("exp", f64::exp),
    ("ln", |x| positive(x).ln()),
    ("log", |x| positive(x).log10()),
    ("log10", |x| positive(x).log10()),
    ("log2", |x| positive(x).log2()),
    ("degrees", f64::to_degrees),
    ("radians", f64::to_radians),
    ("sin", f64::sin),
    ("cos", f64::cos),
    ("tan", f64::tan),
    ("asin", f64::asin),
    ("acos", f64::acos),
    ("atan", f64::atan),
    ("sinh", f64::sinh),
    ("cosh", f64::cosh),
    ("tanh", f64::tanh),
    ("asinh", f64::asinh),
    ("acosh", f64::acosh),
    ("atanh", f64::atanh),
];

const BINARY: [(&str, Binary); 5] = [
    ("pow", f64::powf),
    ("power", f64::powf),
    ("mod", |x, y| x % y),
    ("atan2", f64::atan2),
    ("log", |base, x| positive(x).ln() / positive(base.ln())),
];

pub(super) fn define(connection: &Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_INNOCUOUS;
    for (name, round) in ROUNDINGS {
        connection.create_scalar_function(name, 1, flags, move |call| match argument(call, 0) {
            SqlValue::Integer(int) => Ok(SqlValue::Integer(int)),
            other => Ok(SqlValue::Real(round(real(other)))),
        })?;
    }
    for (name, function) in UNARY {
        connection.create_scalar_function(name, 1, flags, move |call| Ok(function(real(argument(call, 0)))))?;
    }
    for (name, function) in BINARY {
        connection.create_scalar_function(name, 2, flags, move |call| {
            let [x, y] = [0, 1].map(|index| real(argument(call, index)));
            // `pow` makes a number of some NaNs.
            Ok(if x.is_nan() || y.is_nan() { f64::NAN } else { function(x, y) })
        })?;
    }
    connection.create_scalar_function("pi", 0, flags, |_| Ok(PI))
}

/// Returns a number, which may have been given as a text, or else NULL.
fn argument(call: &Context<'_>, index: usize) -> SqlValue<'static> {
    match call.get_raw(index) {
        SqlValue::Integer(int) => SqlValue::Integer(int),
        SqlValue::Real(float) => SqlValue::Real(float),
        SqlValue::Text(text) => {
            let text = str::from_utf8(text).unwrap_or("").trim();
            let float = || text.parse().ok().filter(|float: &f64| float.is_finite()).map(SqlValue::Real);
            text.parse().ok().map(SqlValue::Integer).or_else(float).unwrap_or(SqlValue::Null)
        }
        SqlValue::Null | SqlValue::Blob(_) => SqlValue::Null,
    }
}

fn real(number: SqlValue<'_>) -> f64 {
    match number {
        SqlValue::Integer(int) => int as f64,
        SqlValue::Real(float) => float,
        _ => f64::NAN,
    }
}

fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}
