//! The system calls that the standard library lacks, each behind a function that is safe to call.
//!
//! This module uses nothing else of the runtime. A function that changes the whole process says so, and only the `vm`
//! binary calls it.
#![expect(unsafe_code, reason = "system calls are foreign functions")]

pub(crate) mod children;
mod memory;
mod process;
mod process_tree;
mod threads;

use std::ffi::c_int;
use std::io;

pub use memory::mapping_limit;
pub(crate) use memory::{check_mappable, machine_memory, release_unused_stack};
#[cfg(target_os = "linux")]
pub(crate) use process::unacknowledged_bytes;
pub use process::{
    DescriptorLimit, InputModes, die_of, exit_immediately, host_name, is_ignored, is_readable_within,
    keep_child_statuses, raise_descriptor_limit, survive_file_size_limit,
};
pub(crate) use process::{
    FileKind, Terminal, file_kind, is_readable, is_writable, read_at, read_into, set_modified, wait_until_readable,
};
pub(crate) use threads::{JoinHandle, barrier, cores, start_thread};

/// Turns the negative result of a failed call into the error that `errno` names. It does not allocate.
fn check(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
