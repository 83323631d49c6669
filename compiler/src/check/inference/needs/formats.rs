//! The types that each data format can hold.
//!
//! JSON and TOML nest. The other formats are flat: their data is a row of cells.

use super::Need;
use super::walk::Walk;
use crate::check::environment::terms::Head;
use crate::tree::{DeclarationId, DeclarationKind, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Format {
    Json,
    Toml,
    Csv,
    Flags,
    Sql,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::check) enum Part {
    /// Any value of a format that nests, or a row of a flat one.
    Whole,
    /// The key of a map.
    Key,
    /// One value of a row, which has no parts.
    Cell,
    /// A cell, or a list of cells.
    Flag,
}

impl Format {
    /// Returns the format that a `where` clause names.
    pub(crate) fn named(word: &str) -> Option<Format> {
        match word {
            "json" => Some(Format::Json),
            "toml" => Some(Format::Toml),
            "csv" => Some(Format::Csv),
            "flags" => Some(Format::Flags),
            "sql" => Some(Format::Sql),
            _ => None,
        }
    }

    fn nests(self) -> bool {
        matches!(self, Format::Json | Format::Toml)
    }

    pub(super) fn part_of_fields(self) -> Part {
        match self {
            Format::Json | Format::Toml => Part::Whole,
            Format::Csv | Format::Sql => Part::Cell,
            Format::Flags => Part::Flag,
        }
    }

    pub(super) fn fault_and_rule(self) -> (&'static str, &'static str) {
        match self {
            Format::Json => (
                "is not fit for JSON",
                "JSON holds no functions, handles, generators or bytes, and the keys of a map are strings or ints",
            ),
            Format::Toml => (
                "is not fit for TOML",
                "TOML holds no functions, handles, generators or bytes, and the keys of a map are strings or ints",
            ),
            Format::Csv => (
                "is not fit for a row of CSV",
                "a row is a struct, a tuple, a list or a map from strings; \
                 a cell is a string, a number, a `bool`, an enum without fields, or an option of one",
            ),
            Format::Flags => (
                "is not fit for flags",
                "flags are the fields of a struct; \
                 each is a string, a number, a `bool` or an enum without fields, or an option or a list of one",
            ),
            Format::Sql => (
                "is not fit for SQL",
                "a value is a string, a number, a `bool`, `bytes`, an enum without fields, or an option of one; \
                 a row is one value, or a struct, a tuple, a list or a map from strings of them",
            ),
        }
    }
}

impl Walk<'_> {
    pub(super) fn judge_data(&mut self, ty: Type, format: Format, part: Part) {
        let parts = self.terms.parts(ty);
        let cell = Need::Data(format, Part::Cell);
        match (self.terms.head(ty), part) {
            (Head::String, Part::Key) => {}
            (Head::Int, Part::Key) if format.nests() => {}
            (_, Part::Key) => self.refuse(ty),
            (Head::List, Part::Flag) => self.judge(parts[0], cell),
            (_, Part::Cell | Part::Flag) => self.judge_cell(ty, format),
            (_, Part::Whole) => self.judge_whole(ty, format),
        }
    }

    fn judge_whole(&mut self, ty: Type, format: Format) {
        let parts = self.terms.parts(ty);
        let inner = Need::Data(format, format.part_of_fields());
        let kind = |id| self.items.declaration(id).kind;
        match self.terms.head(ty) {
            Head::Declared(id) if kind(id) == DeclarationKind::Struct => self.judge_fields(id, ty),
            _ if format == Format::Flags => self.refuse(ty),
            Head::Tuple | Head::List => {
                for &part in parts.iter() {
                    self.judge(part, inner);
                }
            }
            Head::Map => {
                self.judge(parts[0], Need::Data(format, Part::Key));
                self.judge(parts[1], inner);
            }
            Head::Declared(id) if format.nests() && kind(id) == DeclarationKind::Enum => self.judge_fields(id, ty),
            Head::Declared(id) if format.nests() && self.is_of_library(id, "Set") => self.judge(parts[0], inner),
            _ if format == Format::Csv => self.refuse(ty),
            _ => self.judge_cell(ty, format),
        }
    }

    fn judge_cell(&mut self, ty: Type, format: Format) {
        match self.terms.head(ty) {
            Head::Int | Head::Float | Head::Bool | Head::String => {}
            Head::Bytes if format == Format::Sql => {}
            Head::Declared(id) if format == Format::Sql && self.is_of_library(id, "Value") => {}
            Head::Declared(id) if self.is_of_library(id, "Option") => {
                self.judge(self.terms.parts(ty)[0], Need::Data(format, Part::Cell));
            }
            Head::Declared(id) if self.is_enum_without_fields(id) => {}
            _ => self.refuse(ty),
        }
    }

    fn is_of_library(&self, id: DeclarationId, name: &str) -> bool {
        let declared = self.items.declaration(id);
        self.items.is_library(declared.module) && declared.syntax.name.text == name
    }

    fn is_enum_without_fields(&self, id: DeclarationId) -> bool {
        let declared = self.items.declaration(id);
        declared.kind == DeclarationKind::Enum && declared.variants.iter().all(|variant| variant.fields.is_empty())
    }
}
