//! Reads names, truth values and variants as people type them, in a spreadsheet or on a command line.

use super::Cell;
use super::decode::no_variant;
use crate::nesting::quoted;
use crate::value::{Shape, ShapeKind};

/// Returns what all the spellings of a name have in common. Letter case, white space, quotes, `-` and `_` make no difference.
pub(super) fn loose_name(name: &str) -> String {
    let is_gap = |character: char| character.is_whitespace() || ['-', '_', '"'].contains(&character);
    name.replace(is_gap, "").to_lowercase()
}

pub(super) fn parse_bool(text: &str) -> Result<Cell<'static>, String> {
    let is_one_of = |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match (is_one_of(["true", "yes", "1"]), is_one_of(["false", "no", "0"])) {
        (false, false) => Err(format!("expected true, yes, 1, false, no or 0, found {}", quoted(text))),
        (is_true, _) => Ok(Cell::Bool(is_true)),
    }
}

/// Finds the variant that has this name, or else the only one that has it loosely.
pub(super) fn parse_variant<'a>(text: &str, shape: &'a Shape) -> Result<Cell<'a>, String> {
    let ShapeKind::Aggregate(enumeration) = shape.kind() else { unreachable!("{} is not an enum", shape.name) };
    let names = || enumeration.variants.iter().map(|variant| variant.data_name());
    if let Some(name) = names().find(|&name| name == text) {
        return Ok(Cell::Text(name));
    }
    let wanted = loose_name(text);
    let mut alike = names().filter(|name| loose_name(name) == wanted);
    match (alike.next(), alike.next()) {
        (Some(name), None) => Ok(Cell::Text(name)),
        _ => Err(no_variant(text, shape, enumeration)),
    }
}
