//! The runtime of kl.
