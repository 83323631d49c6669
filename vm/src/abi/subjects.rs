//! The arguments of natives that can say what a wait is about.

use std::sync::Arc;

use kl_runtime::io::File;
use kl_runtime::io::child::Child;
use kl_runtime::io::cluster::Source;
use kl_runtime::io::http::Session;
use kl_runtime::io::http::websocket::WebSocket;
use kl_runtime::io::net::{Connection, Listener};
use kl_runtime::io::reader::{AnyReader, Reader};
use kl_runtime::io::sqlite::Database;
use kl_runtime::io::writer::Writer;
use kl_runtime::task::Subject;
use kl_runtime::value::Handle;

/// Something that a native waits for. The subject is made only if the task has to pause.
pub(crate) trait ToSubject {
    fn to_subject(&self) -> Subject;
}

/// A closure serves a wait whose subject is made of several arguments.
impl<F: Fn() -> Subject> ToSubject for F {
    fn to_subject(&self) -> Subject {
        self()
    }
}

macro_rules! handle_subjects {
    ($($type:ty => $variant:ident,)*) => {$(
        impl ToSubject for Handle<$type> {
            fn to_subject(&self) -> Subject {
                Subject::$variant(self.clone())
            }
        }
    )*};
}

handle_subjects! {
    AnyReader => Reader,
    Arc<Database> => Database,
    Child => Child,
    Connection => Connection,
    Listener => Listener,
    Reader<File> => File,
    Session => Session,
    Source => Source,
    WebSocket => WebSocket,
    Writer => Writer,
}

/// Standard input is the only file that is not held by a handle.
impl ToSubject for Arc<Reader<File>> {
    fn to_subject(&self) -> Subject {
        Subject::StandardInput
    }
}
