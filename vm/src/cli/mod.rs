//! The command line.

pub(crate) mod allocator;
pub(crate) mod arguments;
pub(crate) mod compile;
pub(crate) mod dump;
pub(crate) mod explore;
pub(crate) mod load;
pub(crate) mod recording;
pub(crate) mod repeated_input;
pub(crate) mod run;
pub(crate) mod test_runner;
