//! Source files, and places in them.

use std::borrow::Cow;
use std::sync::OnceLock;

/// A range of bytes. All files of a program share one space of offsets, so a span also names its file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    pub(crate) fn new(start: u32, end: u32) -> Span {
        Span { start, end }
    }

    /// From the start of this span to the end of a later one.
    pub(crate) fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }

    /// Whether a cursor at this offset is in the span, or at one of its ends.
    pub(crate) fn touches(self, offset: u32) -> bool {
        (self.start..=self.end).contains(&offset)
    }
}

/// Who wrote a module, which decides the forms that it may use and what it may import.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ModuleKind {
    Library,
    /// A Rust program that embeds kl offers the module.
    Host,
    Script,
}

/// The text of every file in a program. The root file is the first.
#[derive(Default)]
pub struct Sources {
    files: Vec<File>,
}

/// Where a span starts. Lines and columns count from 1, and a column counts characters.
#[derive(Clone, Copy, Debug)]
pub struct Location<'a> {
    pub path: &'a str,
    pub line: u32,
    pub column: u32,
    /// The whole line, without its line end.
    pub text: &'a str,
    pub in_library: bool,
}

pub(crate) struct File {
    pub(crate) path: String,
    pub(crate) text: Cow<'static, str>,
    pub(crate) in_library: bool,
    start: u32,
    /// Built on demand, since most runs never name a place.
    index: OnceLock<Index>,
}

struct Index {
    line_starts: Vec<u32>,
    /// How many characters start before each multiple of [`STRIDE`] bytes.
    characters: Vec<u32>,
}

/// Finding a column scans at most this many bytes twice, and the index takes four bytes for each stride.
const STRIDE: usize = 128;

impl Sources {
    /// Adds a file, and returns the offset of its first byte.
    pub(crate) fn add(&mut self, path: String, text: Cow<'static, str>, in_library: bool) -> u32 {
        let start = self.size();
        self.files.push(File { path, text, in_library, start, index: OnceLock::new() });
        start
    }

    /// Drops each file that none of these spans is in.
    pub(crate) fn keep_files_of(&mut self, spans: impl Iterator<Item = Span>) {
        let used = foldhash::HashSet::from_iter(spans.map(|span| self.file(span).start));
        self.files.retain(|file| used.contains(&file.start));
        self.files.shrink_to_fit();
    }

    /// Returns the path of the script's first file.
    pub fn root_path(&self) -> &str {
        self.files.iter().find(|file| !file.in_library).map_or("", |file| &file.path)
    }

    /// The offsets in use. Each file has one more than it has bytes, so that its end is a place in it.
    pub(crate) fn size(&self) -> u32 {
        self.files.last().map_or(0, |file| file.start + file.text.len() as u32 + 1)
    }

    pub(crate) fn text(&self, span: Span) -> &str {
        let file = self.file(span);
        &file.text[(span.start - file.start) as usize..(span.end - file.start) as usize]
    }

    /// Returns all of the span's file that comes before it.
    pub(crate) fn text_before(&self, span: Span) -> &str {
        let file = self.file(span);
        &file.text[..(span.start - file.start) as usize]
    }

    pub(crate) fn locate(&self, span: Span) -> Location<'_> {
        let file = self.file(span);
        let (index, line) = file.line_of(span);
        let start = index.line_starts[line] as usize;
        let end = index.line_starts.get(line + 1).map_or(file.text.len(), |&next| next as usize - 1);
        let before = |offset: usize| {
            let stride = offset / STRIDE;
            index.characters[stride] + count_characters(&file.text.as_bytes()[stride * STRIDE..offset])
        };
        Location {
            path: &file.path,
            line: line as u32 + 1,
            column: before((span.start - file.start) as usize) - before(start) + 1,
            text: &file.text[start..end],
            in_library: file.in_library,
        }
    }

    /// How many bytes of its line come before the span.
    pub(crate) fn offset_in_line(&self, span: Span) -> usize {
        let file = self.file(span);
        let (index, line) = file.line_of(span);
        (span.start - file.start - index.line_starts[line]) as usize
    }

    pub(crate) fn files(&self) -> &[File] {
        &self.files
    }

    pub(crate) fn file(&self, span: Span) -> &File {
        &self.files[self.file_number(span)]
    }

    /// Returns the index of the span's file in [`Sources::files`].
    pub(crate) fn file_number(&self, span: Span) -> usize {
        self.files.partition_point(|file| file.start <= span.start) - 1
    }
}

impl File {
    pub(crate) fn span(&self) -> Span {
        Span::new(self.start, self.start + self.text.len() as u32)
    }

    fn line_of(&self, span: Span) -> (&Index, usize) {
        let index = self.index.get_or_init(|| Index::new(&self.text));
        (index, index.line_starts.partition_point(|&start| start <= span.start - self.start) - 1)
    }
}

impl Index {
    fn new(text: &str) -> Index {
        let mut line_starts = vec![0];
        line_starts.extend(text.match_indices('\n').map(|(at, _)| at as u32 + 1));
        let mut characters = vec![0];
        let mut total = 0;
        for stride in text.as_bytes().chunks(STRIDE) {
            total += count_characters(stride);
            characters.push(total);
        }
        Index { line_starts, characters }
    }
}

fn count_characters(bytes: &[u8]) -> u32 {
    let is_continuation = |byte: u8| byte & 0xc0 == 0x80;
    bytes.iter().filter(|&&byte| !is_continuation(byte)).count() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters_across_strides() {
        let mut sources = Sources::default();
        sources.add("a.kl".into(), "first".into(), false);
        let start = sources.add("b.kl".into(), format!("x\n{}y\n", "é".repeat(300)).into(), false);
        let place = sources.locate(Span::new(start + 602, start + 603));
        assert_eq!((place.path, place.line, place.column), ("b.kl", 2, 301));
    }

    #[test]
    fn the_end_of_a_file_is_in_that_file() {
        let mut sources = Sources::default();
        sources.add("a.kl".into(), "ab".into(), false);
        sources.add("b.kl".into(), "".into(), false);
        let place = sources.locate(Span::new(2, 2));
        assert_eq!((place.path, place.column, place.text), ("a.kl", 3, "ab"));
    }
}
