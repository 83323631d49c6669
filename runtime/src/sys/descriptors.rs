//! Descriptors and the limit on their number.

/// A soft and a hard limit on the number of open descriptors.
#[derive(Clone, Copy)]
pub struct DescriptorLimit(pub(crate) libc::rlimit);

/// Raises the whole process's soft limit on descriptors to its hard limit. Returns the former limit, or `None` if the
/// system refused the change.
///
/// Children should get the former limit, because the usual soft limit of 1,024 protects programs that use `select`.
pub fn raise_descriptor_limit() -> Option<DescriptorLimit> {
    let mut former = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `getrlimit` writes one `rlimit`, and is given the address of one.
    if unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut former) } != 0 {
        return None;
    }
    let raised = libc::rlimit { rlim_cur: former.rlim_max, ..former };
    // SAFETY: `setrlimit` reads one `rlimit`, and is given the address of one.
    let is_raised = unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raised) } == 0;
    is_raised.then_some(DescriptorLimit(former))
}
