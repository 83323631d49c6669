//! What the runtime needs of the program that it runs.

use crate::failure::Site;
use crate::report::TraceFrame;

/// Any thread may ask, at any time.
pub trait Program: Send + Sync {
    /// The frames at a site, innermost first: several if calls were inlined.
    fn frames(&self, site: Site) -> Vec<TraceFrame>;

    /// The name of the function that the `spawn` at a site starts.
    fn spawned_function(&self, site: Site) -> Option<&str>;

    /// Has the allocator give the memory that is free back to the system.
    fn trim_heap(&self);
}
