//! The server's side of one connection. Its task asks for a request, stores the response, and asks again.
//!
//! hyper expects to call a service. This one only leaves the request in a shared state and waits for the response to
//! appear there, so the handler runs as ordinary script code between two polls.
//!
//! A body that is streamed, in either direction, needs the connection to be polled while script code runs. For that
//! time the connection's task hands the polling to a task of its own. Only one task polls at any time.
//!
//! Closing a socket with unread input resets it, which can destroy the end of the last response. So the server closes
//! in stages (RFC 9112 section 9.6): it ends its output, and then drops input until the client ends that.

mod certificate;
mod driver;
mod request_body;
mod responding;
mod response_body;
mod served_file;
mod session;
mod state;
mod validation;

pub use certificate::Certificate;
pub use driver::{BodyMode, Received};
pub use served_file::ServedFile;
pub use session::Session;
