//! Encodes the handles that stand for something outside the program: as the way to have it again, or as lost.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use regex::Regex;

use super::Saver;
use crate::data::Hasher;
use crate::durable::format::{Resource, SavedReader, SavedWriter};
use crate::io::child::Child;
use crate::io::csv_rows::Rows;
use crate::io::http::websocket::WebSocket;
use crate::io::http::{Certificate, Session};
use crate::io::journal::JournalSink;
use crate::io::net::{Connection, Listener};
use crate::io::reader::{AnyReader, Reader};
use crate::io::sqlite::Database;
use crate::io::writer::Writer;
use crate::io::{File, Gunzip, Gzip, Lost, Memory};
use crate::value::saved::RowId;
use crate::value::{Handle, ValueRef};

impl Saver {
    pub(super) fn resource(&mut self, row: RowId, value: ValueRef<'_>) -> Resource {
        let resource = self.restorable(value).unwrap_or_else(|| Resource::Lost(lost(value)));
        // These move on while a task waits, or through another handle.
        let may_change = match &resource {
            Resource::Reader(reader) => !matches!(reader, SavedReader::Lost(_)),
            Resource::Writer(writer) => matches!(writer, SavedWriter::File { .. } | SavedWriter::Gzip(_)),
            other => matches!(other, Resource::File { .. } | Resource::Rows { .. } | Resource::Database(_)),
        };
        if may_change {
            self.polled.insert(row);
        }
        resource
    }

    fn restorable(&mut self, value: ValueRef<'_>) -> Option<Resource> {
        Some(if let Some(reader) = Handle::<AnyReader>::from_value(value) {
            Resource::Reader(self.reader(&reader).unwrap_or_else(|| SavedReader::Lost(lost_reader(&reader))))
        } else if let Some(writer) = Handle::<Writer>::from_value(value) {
            Resource::Writer(self.writer(&writer))
        } else if let Some(file) = Handle::<Reader<File>>::from_value(value) {
            let place = file.source().present_path().zip(file.position());
            place.map_or_else(
                || Resource::Lost(lost_reader(&*file)),
                |(path, position)| Resource::File { path, position },
            )
        } else if let Some(rows) = Handle::<Rows>::from_value(value) {
            let (reader, ty) = (self.handle_row(&rows.reader), self.schema.type_number(rows.shape));
            Resource::Rows { reader, ty, place: rows.place() }
        } else if let Some(database) = Handle::<Arc<Database>>::from_value(value) {
            database.save().map_or_else(Resource::Lost, Resource::Database)
        } else if let Some(listener) = Handle::<Listener>::from_value(value) {
            let (address, port) = (listener.address().to_string(), listener.address().port().into());
            if listener.is_closed() {
                Resource::Lost(Lost::closed(address).numbered(port))
            } else {
                Resource::Listener(address, port)
            }
        } else if let Some(regex) = Handle::<Regex>::from_value(value) {
            Resource::Regex(regex.as_str().into())
        } else if let Some(hasher) = Handle::<Hasher>::from_value(value) {
            let (algorithm, state) = hasher.save();
            Resource::Hasher(algorithm, state)
        } else {
            Resource::Certificate(Handle::<Certificate>::from_value(value)?.paths.clone())
        })
    }

    fn reader(&mut self, reader: &AnyReader) -> Option<SavedReader> {
        if reader.owner::<Arc<Reader<File>>>().is_some() && !reader.is_closed() {
            Some(SavedReader::StandardInput)
        } else if let Some(file) = reader.owner::<Handle<Reader<File>>>() {
            Some(SavedReader::File(self.handle_row(file)))
        } else if let Some(memory) = reader.owner::<Reader<Memory>>() {
            Some(SavedReader::Memory {
                position: memory.position()?,
                data: self.encode(memory.source().data().borrow()),
            })
        } else if let Some(lost) = reader.owner::<Reader<Lost>>().filter(|lost| !lost.is_closed()) {
            Some(SavedReader::Lost(lost.source().clone()))
        } else {
            let gunzip = reader.owner::<Reader<Gunzip>>()?;
            let (position, (inner, start)) = gunzip.position().zip(gunzip.source().origin())?;
            Some(SavedReader::Gunzip { inner: self.handle_row(inner), start, position })
        }
    }

    fn writer(&mut self, writer: &Writer) -> SavedWriter {
        let sink = writer.sink();
        if writer.is_closed() {
            SavedWriter::Lost(Lost::closed(sink))
        } else if let Some(is_error) = sink.is_standard_error() {
            SavedWriter::Standard { is_error }
        } else if let Some(journalled) = writer.sink_as::<JournalSink>() {
            let file = journalled.file();
            let (appends, length) = (file.appends, file.length.load(Relaxed));
            match (journalled.failure(), file.present_path()) {
                (Some(failure), _) => SavedWriter::Lost(Lost::after(sink, &failure)),
                (None, Some(path)) => SavedWriter::File { path, appends, length, written: file.written() },
                (None, None) => SavedWriter::Lost(Lost::reset(sink)),
            }
        } else if let Some(gzip) = writer.sink_as::<Gzip>().filter(|_| sink.is_journalled()) {
            SavedWriter::Gzip(self.handle_row(gzip.inner()))
        } else {
            SavedWriter::Lost(writer.sink_as::<Lost>().cloned().unwrap_or_else(|| Lost::reset(sink)))
        }
    }
}

fn lost_reader(reader: &Reader) -> Lost {
    if reader.is_closed() { Lost::closed(reader.source()) } else { Lost::reset(reader.source()) }
}

fn lost(handle: ValueRef<'_>) -> Lost {
    if let Some(lost) = Handle::<Lost>::from_value(handle) {
        Lost::clone(&lost)
    } else if let Some(connection) = Handle::<Connection>::from_value(handle) {
        lost_reader(connection.reader())
    } else if let Some(child) = Handle::<Child>::from_value(handle) {
        Lost::reset(child.reader().source()).numbered(child.id().into())
    } else if let Some(session) = Handle::<Session>::from_value(handle) {
        Lost::reset(session.peer())
    } else if let Some(socket) = Handle::<WebSocket>::from_value(handle) {
        Lost::reset(socket.peer())
    } else {
        Lost::reset("the stream")
    }
}
