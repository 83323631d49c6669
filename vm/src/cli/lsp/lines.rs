//! Turns offsets in bytes into the protocol's positions, whose columns count UTF-16 units, and back.

use std::ops::Range as Bytes;

use lsp_types::{Position, Range};

pub(super) struct Lines<'t> {
    text: &'t str,
    /// The bytes of each line, without its line end.
    lines: Vec<Bytes<usize>>,
    /// For the end of each character outside ASCII: its offset in bytes, and in UTF-16 units.
    wide: Vec<(usize, usize)>,
    /// The column of the text's first character.
    first_column: u32,
}

impl<'t> Lines<'t> {
    /// A line ends with `\n`, `\r\n` or `\r`.
    pub(super) fn new(text: &'t str) -> Lines<'t> {
        let (mut lines, mut start) = (Vec::new(), 0);
        for end in memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()) {
            if end >= start {
                lines.push(start..end);
                start = end + if text[end..].starts_with("\r\n") { 2 } else { 1 };
            }
        }
        lines.push(start..text.len());
        let (mut wide, mut saved) = (Vec::new(), 0);
        for line in lines.iter().filter(|&line| !text[line.clone()].is_ascii()) {
            for (at, character) in text[line.clone()].char_indices().filter(|(_, character)| !character.is_ascii()) {
                let end = line.start + at + character.len_utf8();
                saved += character.len_utf8() - character.len_utf16();
                wide.push((end, end - saved));
            }
        }
        Lines { text, lines, wide, first_column: 0 }
    }

    /// The editor's text starts with a byte order mark, which this one lacks.
    pub(super) fn after_byte_order_mark(self) -> Lines<'t> {
        Lines { first_column: 1, ..self }
    }

    pub(super) fn position(&self, offset: usize) -> Position {
        let line = self.lines.partition_point(|line| line.start <= offset) - 1;
        let units = self.units_before(offset) - self.units_before(self.lines[line].start);
        Position::new(line as u32, units as u32 + if line == 0 { self.first_column } else { 0 })
    }

    pub(super) fn range(&self, bytes: Bytes<usize>) -> Range {
        Range::new(self.position(bytes.start), self.position(bytes.end))
    }

    /// A position beyond its line means the end of that, and one inside a character means its start.
    pub(super) fn offset(&self, Position { line, character }: Position) -> usize {
        let Some(bytes) = self.lines.get(line as usize) else { return self.text.len() };
        let column = character.saturating_sub(if line == 0 { self.first_column } else { 0 });
        let units = self.units_before(bytes.start) + column as usize;
        let (end, its_units) =
            self.wide[..self.wide.partition_point(|wide| wide.1 <= units)].last().map_or((0, 0), |it| *it);
        self.text.floor_char_boundary((end + units - its_units).min(bytes.end))
    }

    pub(super) fn bytes(&self, range: Range) -> Bytes<usize> {
        let (start, end) = (self.offset(range.start), self.offset(range.end));
        start.min(end)..start.max(end)
    }

    fn units_before(&self, offset: usize) -> usize {
        let before = &self.wide[..self.wide.partition_point(|wide| wide.0 <= offset)];
        before.last().map_or(offset, |&(end, units)| units + offset - end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_utf16_units_whatever_ends_a_line() {
        let text = "é😀a\r\nb\rc€\n\nd";
        let lines = Lines::new(text);
        for (word, line, column) in [("😀", 0, 1), ("a", 0, 3), ("b", 1, 0), ("€", 2, 1), ("d", 4, 0)] {
            let (offset, position) = (text.find(word).unwrap(), Position::new(line, column));
            assert_eq!((lines.position(offset), lines.offset(position)), (position, offset), "{word}");
        }
    }

    #[test]
    fn a_position_that_is_nowhere_is_moved() {
        let lines = Lines::new("😀\r\né");
        let offsets =
            [(0, 1), (0, 9), (1, u32::MAX), (7, 0)].map(|(line, column)| lines.offset(Position::new(line, column)));
        assert_eq!(offsets, [0, 4, 8, 8]);
    }
}
