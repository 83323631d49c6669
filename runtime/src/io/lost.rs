//! What stands in for a connection, a child or a file that a durable run could not have again after a resume.

use std::fmt::{self, Display};
use std::io;
use std::task::{Context, Poll};

use serde::{Deserialize, Serialize};

use super::errors;
use super::reader::ByteSource;
use super::writer::ByteSink;
use crate::failure::{Error, Failure};

/// Each use of it throws. **This is part of the stored format.**
#[derive(Clone, Serialize, Deserialize)]
pub struct Lost {
    /// The peer, the path or the address.
    pub name: String,
    /// The port of a listener, or the id of a child.
    pub number: i64,
    kind: String,
    code: String,
    cause: String,
}

impl Lost {
    /// Returns one that throws `io` with the code `reset`.
    pub fn reset(name: impl Display) -> Lost {
        let cause = "it was lost when the program was resumed".into();
        Lost { name: name.to_string(), number: 0, kind: "io".into(), code: "reset".into(), cause }
    }

    pub(crate) fn closed(name: impl Display) -> Lost {
        Lost { kind: "closed".into(), code: String::new(), cause: "it is closed".into(), ..Lost::reset(name) }
    }

    /// Returns one that throws `io` with the code of an earlier failure.
    pub(crate) fn after(name: impl Display, failure: &Failure) -> Lost {
        let Error { code, message, .. } = failure.error();
        let code = if code.is_empty() { "other" } else { code };
        Lost { code: code.into(), cause: format!("it could not be resumed ({message})"), ..Lost::reset(name) }
    }

    pub(crate) fn numbered(self, number: i64) -> Lost {
        Lost { number, ..self }
    }

    /// `operation` follows "cannot" in the message.
    pub fn failure(&self, operation: &str) -> Failure {
        errors::cannot(operation, &self.name, &self.error())
    }

    fn error(&self) -> io::Error {
        errors::of_kind(self.kind.clone(), self.code.clone(), &self.cause)
    }
}

impl Display for Lost {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl ByteSource for Lost {
    fn poll_fill(&self, _: &mut Context, _: &mut Vec<u8>) -> Poll<io::Result<usize>> {
        Poll::Ready(Err(self.error()))
    }

    fn close(&self) {}
}

impl ByteSink for Lost {
    fn poll_write(&self, _: &mut Context, _: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(Err(self.error()))
    }

    fn poll_flush(&self, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Err(self.error()))
    }

    /// Closing succeeds, so that a `defer` which closes a lost stream does not hide the error of its last write.
    fn poll_close(&self, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(if self.code == "reset" || self.kind == "closed" { Ok(()) } else { Err(self.error()) })
    }
}
