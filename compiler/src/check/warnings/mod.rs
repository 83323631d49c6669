//! Finds code that is correct but probably not what its author meant.
//!
//! This layer reads only the finished typed tree. It may use no other folder of `check/`.

mod lost_changes;

pub(crate) use lost_changes::warnings;
