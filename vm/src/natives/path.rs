//! The natives of the module `path`.

use std::cell::RefCell;

use foldhash::HashMap;
use kl_runtime::failure::Fallible;
use kl_runtime::io::glob::Pattern;

use crate::abi::natives;

/// A script tests many paths against a few patterns. Keeping more of those saves compiling them, and costs memory.
const MAX_KEPT_PATTERNS: usize = 256;

thread_local! {
    static PATTERNS: RefCell<HashMap<String, Pattern>> = RefCell::default();
}

natives!(
    #[native("path.matches")]
    fn matches(pattern: &str, path: &str) -> Fallible<bool> {
        PATTERNS.with_borrow_mut(|patterns| {
            if let Some(compiled) = patterns.get(pattern) {
                return Ok(compiled.matches(path));
            }
            if patterns.len() == MAX_KEPT_PATTERNS {
                patterns.clear();
            }
            Ok(patterns.entry(pattern.into()).or_insert(Pattern::new(pattern)?).matches(path))
        })
    }
);
