//! Opens again what a saved handle stood for. If that fails, the handle is lost, and its next use says why.

use std::sync::Arc;

use regex::RegexBuilder;

use super::handles::untyped;
use super::values::take;
use super::{Loader, Loading, Target, damaged};
use crate::data::Hasher;
use crate::durable::format::{Lead, Resource, Row, SavedReader, SavedWriter};
use crate::failure::Fallible;
use crate::io::csv_rows::Rows;
use crate::io::http::Certificate;
use crate::io::net::Listener;
use crate::io::reader::{AnyReader, Reader};
use crate::io::sqlite::Database;
use crate::io::writer::Writer;
use crate::io::{File, Gunzip, Gzip, Io, Lost, Memory};
use crate::memory::with_spare_stack;
use crate::value::{Handle, Text, Value};

fn or_lost<H: 'static>(opened: Result<H, Lost>) -> Value {
    opened.map_or_else(|lost| untyped(Handle::new(lost)), |handle| untyped(Handle::new(handle)))
}

impl<T: Target> Loader<'_, T> {
    fn open<H>(&self, name: &str, open: impl FnOnce(&Io) -> Fallible<H>) -> Result<H, Lost> {
        open(self.target.io().ok_or_else(|| Lost::reset(name))?).map_err(|failure| Lost::after(name, &failure))
    }

    pub(super) fn resource(&mut self, resource: Resource) -> Loading<Value> {
        Ok(match resource {
            Resource::Lost(lost) => untyped(Handle::new(lost)),
            // The pattern has been within the limit on size once.
            Resource::Regex(pattern) => {
                untyped(Handle::new(RegexBuilder::new(&pattern).size_limit(usize::MAX).build().or_else(|_| damaged())?))
            }
            Resource::Hasher(algorithm, state) => {
                untyped(Handle::new(Hasher::restore(algorithm, &state).map_or_else(damaged, Ok)?))
            }
            Resource::Listener(address, port) => or_lost(
                self.open(&address, |io| Listener::bind(&io.network(), &address)).map_err(|lost| lost.numbered(port)),
            ),
            Resource::File { path, position } => {
                or_lost(self.open(&path, |io| io.files().reopen(&path)).inspect(|file| file.start_at(position)))
            }
            Resource::Reader(saved) => untyped(Handle::new(with_spare_stack(|| self.reader(saved))?)),
            Resource::Writer(saved) => untyped(Handle::new(with_spare_stack(|| self.writer(saved))?)),
            Resource::Rows { reader, ty, place } => untyped(Handle::new(
                Rows::restore(self.handle(reader)?, self.ty(ty)?.shape, place).or_else(|_| damaged())?,
            )),
            Resource::Database(saved) => {
                or_lost(self.open(&saved.path.clone(), |io| Database::reopen(io, saved).map(Arc::new)))
            }
            Resource::Certificate(paths) => or_lost(self.open(&paths[0], |_| Certificate::reload(&paths))),
        })
    }

    fn reader(&mut self, saved: SavedReader) -> Loading<AnyReader> {
        let (reader, position) = match saved {
            SavedReader::Lost(lost) => return Ok(AnyReader::new(lost)),
            SavedReader::StandardInput => {
                let input = self.open("standard input", |io| Ok(io.input.clone()));
                return Ok(input.map_or_else(AnyReader::new, |input| AnyReader::part_of(input, |input| &**input)));
            }
            SavedReader::File(row) => {
                return match Handle::<Reader<File>>::from_value(self.any_handle(row, None)?.borrow()) {
                    Some(file) => Ok(AnyReader::part_of(file, |file| &**file)),
                    None => Ok(AnyReader::new(Lost::clone(&*self.handle::<Lost>(row)?))),
                };
            }
            SavedReader::Memory { data, position } => (AnyReader::new(Memory::new(&self.bytes(&data)?)), position),
            SavedReader::Gunzip { inner, start, position } => {
                let inner = self.handle::<AnyReader>(inner)?;
                inner.start_at(start);
                (AnyReader::new(Gunzip::new(inner).or_else(|_| damaged())?), position)
            }
        };
        reader.start_at(position);
        Ok(reader)
    }

    fn bytes(&self, mut input: &[u8]) -> Loading<Text> {
        let text = match Lead::of(take(&mut input)?) {
            Lead::Row(row) if let Row::Text { len, bytes } = self.row(row)? => Text::new(self.text(row, len, bytes)?),
            Lead::Inline(_) => Text::new(input),
            _ => return damaged(),
        };
        text.or_else(|_| damaged())
    }

    fn writer(&mut self, saved: SavedWriter) -> Loading<Writer> {
        let writer = match saved {
            SavedWriter::Lost(lost) => Err(lost),
            SavedWriter::Standard { is_error } => Ok(self.target.standard_writer(is_error)),
            SavedWriter::File { path, appends, length, written } => {
                self.open(&path, |io| io.files().reopen_to_write(&path, appends, length, written))
            }
            SavedWriter::Gzip(inner) => {
                let inner = self.handle::<Writer>(inner)?;
                self.open(&inner.sink().to_string(), |io| Gzip::new(io, inner.clone()).map(Writer::new))
            }
        };
        Ok(writer.unwrap_or_else(Writer::new))
    }
}
