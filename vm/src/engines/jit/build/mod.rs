//! Builds the SSA form of one entry of a woven function. Each word of a register becomes one value, so an unboxed
//! aggregate is taken apart here. The woven protocol is specialised for the kind of entry.

mod base_cases;
mod builder;
mod calls;
mod comparisons;
mod control;
mod entries;
mod locations;
mod natives;
mod operators;
mod places;
mod texts;
mod unroll;
mod values;

pub(super) use entries::build;
