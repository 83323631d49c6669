//! What a wait for input or output is about, as a report names it: a peer, a path, a URL or a command.
//!
//! Most waits are never reported. So a subject only keeps a reference to something that the call already has, and is
//! put into words when a report asks.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};
use std::sync::Arc;

use url::Url;

use crate::io::File;
use crate::io::child::Child;
use crate::io::cluster::Source;
use crate::io::http::Session;
use crate::io::http::websocket::WebSocket;
use crate::io::net::{Connection, Listener};
use crate::io::reader::{AnyReader, Reader};
use crate::io::sqlite::Database;
use crate::io::writer::Writer;
use crate::value::{Handle, List, Text};

/// A name is cut short after this many characters, which trades a whole path or URL against a line that can be read.
const MAX_CHARS: usize = 100;

/// A subject displays on one line. That reads only what never changes, takes no lock and changes no count, so any
/// thread that holds the waiting task's lock may do it.
pub enum Subject {
    /// A path, a pattern or an address, as the script gave it.
    Name(Text),
    Names(Text, Text),
    Url(Text),
    Command {
        program: Text,
        arguments: List,
    },
    StandardInput,
    Listener(Handle<Listener>),
    Connection(Handle<Connection>),
    Session(Handle<Session>),
    WebSocket(Handle<WebSocket>),
    /// The peer of a WebSocket whose driver waits. The driver must not keep the socket itself open.
    Peer(Arc<str>),
    File(Handle<Reader<File>>),
    Reader(Handle<AnyReader>),
    Writer(Handle<Writer>),
    Copy(Handle<AnyReader>, Handle<Writer>),
    Child(Handle<Child>),
    Database(Handle<Arc<Database>>),
    Source(Handle<Source>),
}

impl Display for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Subject::Name(name) => OneLine(string(name)).fmt(formatter),
            Subject::Names(first, second) => {
                write!(formatter, "{} and {}", OneLine(string(first)), OneLine(string(second)))
            }
            Subject::Url(url) => OneLine(without_credentials(&string(url))).fmt(formatter),
            Subject::Command { program, arguments } => OneLine(CommandLine { program, arguments }).fmt(formatter),
            Subject::StandardInput => formatter.write_str("standard input"),
            Subject::Listener(listener) => OneLine(listener.address()).fmt(formatter),
            Subject::Connection(connection) => OneLine(connection.peer()).fmt(formatter),
            Subject::Session(session) => OneLine(session.peer()).fmt(formatter),
            Subject::WebSocket(socket) => OneLine(socket.peer()).fmt(formatter),
            Subject::Peer(peer) => OneLine(peer).fmt(formatter),
            Subject::File(file) => OneLine(file.source()).fmt(formatter),
            Subject::Reader(reader) => OneLine(reader.source()).fmt(formatter),
            Subject::Writer(writer) => OneLine(writer.sink()).fmt(formatter),
            Subject::Copy(reader, writer) => {
                write!(formatter, "{} and {}", OneLine(reader.source()), OneLine(writer.sink()))
            }
            Subject::Child(child) => write!(formatter, "{} (process {})", OneLine(child.reader().source()), child.id()),
            Subject::Database(database) => OneLine(database.path()).fmt(formatter),
            Subject::Source(source) => OneLine(source.name()).fmt(formatter),
        }
    }
}

fn string(text: &Text) -> Cow<'_, str> {
    String::from_utf8_lossy(text.as_bytes())
}

/// Removes the name and the password from a text that is a URL. The name goes too, since it is often a token.
fn without_credentials(text: &str) -> Cow<'_, str> {
    match Url::parse(text) {
        Ok(mut url) if !url.username().is_empty() || url.password().is_some() => {
            // Neither setter can fail for a URL that has credentials.
            _ = url.set_username("");
            _ = url.set_password(None);
            Cow::Owned(url.into())
        }
        _ => Cow::Borrowed(text),
    }
}

/// A program and its arguments, with quotes round each argument whose ends would otherwise be unclear.
struct CommandLine<'a> {
    program: &'a Text,
    arguments: &'a List,
}

impl Display for CommandLine<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&string(self.program))?;
        for argument in self.arguments.iter().filter_map(|argument| argument.as_string()) {
            let quote = if argument.is_empty() || argument.contains(' ') { "\"" } else { "" };
            write!(formatter, " {quote}{}{quote}", without_credentials(argument))?;
        }
        Ok(())
    }
}

/// Displays a name that a script or its peer has chosen, escaped and abridged.
struct OneLine<T>(T);

impl<T: Display> Display for OneLine<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut line = EscapedLine { text: String::new(), room: MAX_CHARS };
        match write!(line, "{:#}", self.0) {
            Ok(()) if line.text.is_empty() => formatter.write_str("\"\""),
            Ok(()) => formatter.write_str(&line.text),
            Err(fmt::Error) => write!(formatter, "{}…", line.text),
        }
    }
}

/// A text that takes characters until it has no room, and then fails.
struct EscapedLine {
    text: String,
    room: usize,
}

impl Write for EscapedLine {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            self.room = self.room.checked_sub(1).ok_or(fmt::Error)?;
            // Unicode's separators of lines and paragraphs are not control characters.
            if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') {
                self.text.extend(character.escape_debug());
            } else {
                self.text.push(character);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(text: &str) -> Text {
        Text::new(text).expect("the text is short")
    }

    #[test]
    fn a_name_stays_on_one_line() {
        let name = Subject::Name(text("a\nb\r\u{1b}[2J\u{2028}é"));
        assert_eq!(name.to_string(), r"a\nb\r\u{1b}[2J\u{2028}é");
        assert_eq!(Subject::Name(text("")).to_string(), r#""""#);
    }

    #[test]
    fn each_long_name_is_cut_short() {
        let longest = "é".repeat(MAX_CHARS);
        let names = Subject::Names(text(&format!("{longest}x")), text(&longest));
        assert_eq!(names.to_string(), format!("{longest}… and {longest}"));
    }

    #[test]
    fn a_url_loses_its_credentials_however_they_are_written() {
        for url in ["http://ann:secret@host/a@b", "http://secret@host/a@b", " HTTP:ann:se@cret@host/a@b"] {
            assert_eq!(Subject::Url(text(url)).to_string(), "http://host/a@b");
        }
    }
}
