//! The limit on open descriptors, which the process raises for itself and not for its children.
//!
//! The usual soft limit of 1,024 is there for programs that use `select`, which a child may do.

use std::sync::OnceLock;

/// The limit that the process started with, if it has been raised since.
static INHERITED: OnceLock<Option<libc::rlimit>> = OnceLock::new();

/// Raises the soft limit to the hard one. If the system refuses, the limit stays.
pub(super) fn raise() {
    INHERITED.get_or_init(|| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: both calls get a pointer to one `rlimit`.
        let is_raised = unsafe {
            libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0
                && libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: limit.rlim_max, ..limit }) == 0
        };
        is_raised.then_some(limit)
    });
}

/// The limit that a child must be set back to.
pub(super) fn inherited() -> Option<libc::rlimit> {
    INHERITED.get().copied().flatten()
}
