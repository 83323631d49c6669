//! `vm fmt`.

mod command;
mod corpus;
mod limits;
mod properties;
mod style;
