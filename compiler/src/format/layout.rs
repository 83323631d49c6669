//! Documents of the crate `pretty`, each with its measures.
//!
//! The crate can choose between two documents by trying one, which takes exponential time where choices nest. With the
//! measures at hand, a choice is one comparison.

use std::ops::{Add, AddAssign};

use pretty::{Arena, Doc, DocAllocator, RefDoc, Render, RenderAnnotated};

/// The columns of a line.
pub(super) const WIDTH: usize = 120;
pub(super) const INDENT: usize = 4;
/// To break code of up to this width would gain its line too little.
const SHORT_WIDTH: usize = 50;

#[derive(Clone, Copy)]
pub(super) struct Layout<'a> {
    arena: &'a Arena<'a>,
    doc: RefDoc<'a>,
    /// The columns that it takes on one line.
    pub(super) width: usize,
    /// The columns before its first line break, if it has a place for one.
    pub(super) head: Option<usize>,
    /// Whether it takes several lines however much room there is. Every group around it is then broken too.
    pub(super) is_broken: bool,
    /// Whether it breaks into indented lines that no bracket closes, as a chain of operators does.
    pub(super) hangs: bool,
}

/// The layouts that stand between tokens. They are made once, and shared.
pub(super) struct Separators<'a> {
    pub(super) nothing: Layout<'a>,
    pub(super) space: Layout<'a>,
    /// A space, or a line break if its group is broken.
    pub(super) line: Layout<'a>,
    /// Nothing, or a line break if its group is broken.
    pub(super) soft_line: Layout<'a>,
    pub(super) hard_line: Layout<'a>,
    pub(super) blank_line: Layout<'a>,
    pub(super) comma: Layout<'a>,
    pub(super) comma_if_broken: Layout<'a>,
}

impl<'a> Separators<'a> {
    pub(super) fn new(arena: &'a Arena<'a>) -> Self {
        let doc = arena.alloc(Doc::Nil);
        let nothing = Layout { arena, doc, width: 0, head: None, is_broken: false, hangs: false };
        let (space, comma) = (nothing.text(" "), nothing.text(","));
        // The crate indents a new line as the document after the break, which must therefore be part of the break.
        let new_line = Layout { head: Some(0), ..nothing.with(Doc::Append(arena.alloc(Doc::Hardline), doc)) };
        let either = |broken: Layout<'a>, flat: Layout<'a>| Layout {
            head: broken.head,
            ..flat.with(Doc::FlatAlt(broken.doc, flat.doc))
        };
        Separators {
            nothing,
            space,
            line: either(new_line, space),
            soft_line: either(new_line, nothing),
            hard_line: new_line.broken(),
            // The first line end is text, so that the empty line is not indented.
            blank_line: nothing.text("\n") + new_line.broken(),
            comma,
            comma_if_broken: either(comma, nothing),
        }
    }

    /// A text of several lines is written as it stands, and is as wide as its first line.
    pub(super) fn text(&self, text: &'a str) -> Layout<'a> {
        self.nothing.text(text)
    }

    /// A text that takes no room, so that it never makes the code before it break.
    pub(super) fn unmeasured(&self, text: &'a str) -> Layout<'a> {
        self.nothing.measured(text, 0)
    }
}

impl<'a> Layout<'a> {
    fn with(self, doc: Doc<'a, RefDoc<'a>>) -> Self {
        Layout { doc: self.arena.alloc(doc), ..self }
    }

    fn text(self, text: &'a str) -> Self {
        let first_line = text.split('\n').next().unwrap_or(text);
        match *self.arena.text(first_line) {
            Doc::RenderLen(columns, _) => self.measured(text, columns),
            _ => self.measured(text, first_line.len()),
        }
    }

    fn measured(self, text: &'a str, width: usize) -> Self {
        let plain = Layout { width, ..self.with(Doc::BorrowedText(text)) };
        if width == text.len() { plain } else { plain.with(Doc::RenderLen(width, plain.doc)) }
    }

    pub(super) fn indent(self) -> Self {
        self.with(Doc::Nest(INDENT as isize, self.doc))
    }

    /// Keeps the layout on one line if it fits there. Otherwise all of its own line breaks are taken.
    pub(super) fn group(self) -> Self {
        // What cannot fit needs no group, since nothing around it fits either.
        let may_fit = !self.is_broken && self.width <= WIDTH;
        if may_fit && self.head.is_some() { self.with(Doc::Group(self.doc)) } else { self }
    }

    pub(super) fn broken(self) -> Self {
        self.broken_if(true)
    }

    pub(super) fn broken_if(self, condition: bool) -> Self {
        Layout { is_broken: self.is_broken || condition, ..self }
    }

    pub(super) fn hanging(self) -> Self {
        Layout { hangs: true, ..self }
    }

    /// Has the choices around this layout count on room for all of it, if it can stand on one line.
    pub(super) fn unbroken(self) -> Self {
        if self.is_broken { self } else { Layout { head: None, ..self } }
    }

    /// Makes a short layout one piece of text, which stays whole however long the rest of its line is.
    pub(super) fn whole_if_short(self) -> Self {
        let is_short = !self.is_broken && self.head.is_some() && self.width <= SHORT_WIDTH;
        let Some(text) = is_short.then(|| self.group().render(usize::MAX)).flatten() else { return self };
        let text = self.arena.alloc(Doc::OwnedText(text.into()));
        Layout { head: None, hangs: false, ..self.with(Doc::RenderLen(self.width, text)) }
    }

    /// Chooses this layout if its first line fits, and otherwise another of the same tokens.
    pub(super) fn or(self, other: Self) -> Self {
        let (head, first, second) = (self.head.unwrap_or(self.width), self.doc, other.doc);
        let choose = move |column| if column + head <= WIDTH { first } else { second };
        self.with(Doc::Column(self.arena.alloc_column_fn(choose)))
    }

    /// Chooses this layout if so many columns fit on an indented line, and otherwise another of the same tokens.
    pub(super) fn if_line_holds(self, columns: usize, other: Self) -> Self {
        let (first, second) = (self.doc, other.doc);
        let choose = move |indent| if indent + INDENT + columns <= WIDTH { first } else { second };
        self.with(Doc::Nesting(self.arena.alloc_column_fn(choose)))
    }

    /// Returns the text, unless it has more bytes than the limit.
    pub(super) fn render(self, limit: usize) -> Option<String> {
        let mut output = Output { text: String::new(), limit };
        self.doc.render_raw(WIDTH, &mut output).ok().map(|()| output.text)
    }
}

impl<'a> Add for Layout<'a> {
    type Output = Self;

    fn add(self, next: Self) -> Self {
        let doc = match (&*self.doc, &*next.doc) {
            (Doc::Nil, _) => next.doc,
            (_, Doc::Nil) => self.doc,
            _ => self.arena.alloc(Doc::Append(self.doc, next.doc)),
        };
        Layout {
            arena: self.arena,
            doc,
            width: self.width + next.width,
            head: self.head.or(next.head.map(|head| self.width + head)),
            is_broken: self.is_broken || next.is_broken,
            hangs: next.hangs,
        }
    }
}

impl AddAssign for Layout<'_> {
    fn add_assign(&mut self, next: Self) {
        *self = *self + next;
    }
}

/// Indentation can make a text a thousand times as long, so writing stops at the limit.
struct Output {
    text: String,
    limit: usize,
}

impl Render for Output {
    type Error = ();

    fn write_str(&mut self, part: &str) -> Result<usize, ()> {
        self.text += part;
        if self.text.len() <= self.limit { Ok(part.len()) } else { Err(()) }
    }

    fn fail_doc(&self) {}
}

impl RenderAnnotated<'_, ()> for Output {
    fn push_annotation(&mut self, (): &()) -> Result<(), ()> {
        Ok(())
    }

    fn pop_annotation(&mut self) -> Result<(), ()> {
        Ok(())
    }
}
