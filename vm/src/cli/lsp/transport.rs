//! Reads the editor's messages from standard input, and writes the server's to standard output.
//!
//! `lsp_server::Connection` would do both, but it allocates whatever length a header states, and so can abort the process.

use std::io::{self, BufRead, Read};
use std::sync::mpsc::{Receiver, sync_channel};

use lsp_server::Message;

use crate::report::say;

const MAX_HEADER_BYTES: usize = 4 << 10;
/// This holds a document of the largest size, even if JSON escapes its every byte.
const MAX_MESSAGE_BYTES: usize = 128 << 20;

/// Starts the thread that reads the messages. Bytes that are no message end them: those may have been an edit, and every
/// later answer would then be about the wrong text.
pub(super) fn listen() -> io::Result<Receiver<Message>> {
    let (sender, receiver) = sync_channel(0);
    let forward = move || -> io::Result<()> {
        while let Some(message) = read(&mut io::stdin().lock())? {
            if sender.send(message).is_err() {
                break;
            }
        }
        Ok(())
    };
    std::thread::Builder::new().name("editor".into()).spawn(move || {
        if let Err(error) = forward() {
            say(format_args!("error: cannot read the editor's message: {error}"));
        }
    })?;
    Ok(receiver)
}

/// With the editor gone, the end of its messages follows, so an error needs no report.
pub(super) fn send(message: impl Into<Message>) {
    _ = message.into().write(&mut io::stdout().lock());
}

fn read(input: &mut impl BufRead) -> io::Result<Option<Message>> {
    let mut header = String::new();
    let mut limited = input.take(MAX_HEADER_BYTES as u64);
    while !header.ends_with("\r\n\r\n") && limited.read_line(&mut header)? > 0 {}
    if header.len() == MAX_HEADER_BYTES {
        return Err(io::Error::other(format!("its header passes the limit of {} KiB", MAX_HEADER_BYTES >> 10)));
    }
    for (name, value) in header.lines().filter_map(|line| line.split_once(": ")) {
        if name.eq_ignore_ascii_case("Content-Length")
            && value.parse().is_ok_and(|bytes: usize| bytes > MAX_MESSAGE_BYTES)
        {
            return Err(io::Error::other(format!("it passes the limit of {} MiB", MAX_MESSAGE_BYTES >> 20)));
        }
    }
    Message::read(&mut header.as_bytes().chain(input))
}
