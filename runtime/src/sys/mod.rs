//! The system calls that the standard library lacks, each behind a function that is safe to call.
//!
//! This module uses nothing else of the runtime. A function that changes the whole process says so, and only the `vm`
//! binary calls it.

mod descriptors;
mod signals;
mod threads;

pub use descriptors::{DescriptorLimit, raise_descriptor_limit};
pub use signals::{die_of, exit_immediately, is_ignored, keep_child_statuses, survive_file_size_limit};
pub(crate) use threads::barrier;
