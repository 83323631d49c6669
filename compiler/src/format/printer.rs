//! Takes the tokens of a file in order, and lays out the gaps between them.
//!
//! The other files walk the syntax tree and say what belongs in each gap. All text comes from the tokens, so literals
//! keep their spelling. A gap's comments are laid out by whoever asks for the gap first, which is the outermost node
//! that has it. So a comment after a statement breaks the block, and not the statement.

use pretty::Arena;

use super::layout::{Layout, Separators};
use super::tokens::{Breaks, Gap, Tokens};
use crate::syntax::Token;

pub(super) struct Printer<'a> {
    pub(super) tokens: &'a Tokens<'a>,
    /// The index of the next token.
    pub(super) at: usize,
    pub(super) put: Separators<'a>,
    is_gap_taken: bool,
}

/// All the comments of one gap, with the line breaks around them.
pub(super) struct Comments<'a> {
    before: Breaks,
    pub(super) layout: Layout<'a>,
    pub(super) after: Breaks,
}

impl Comments<'_> {
    /// Whether the comments share their line with the tokens on both sides.
    fn are_inline(&self) -> bool {
        self.before == Breaks::None && self.after == Breaks::None && !self.layout.is_broken
    }
}

impl<'a> Printer<'a> {
    pub(super) fn new(arena: &'a Arena<'a>, tokens: &'a Tokens<'a>) -> Self {
        Printer { tokens, at: 0, put: Separators::new(arena), is_gap_taken: false }
    }

    pub(super) fn peek(&self) -> Token {
        self.tokens.kind(self.at)
    }

    pub(super) fn gap(&self) -> Gap<'a> {
        self.tokens.gap(self.at)
    }

    /// Whether the author has broken the line right after the last token.
    pub(super) fn is_at_line_break(&self) -> bool {
        self.gap().breaks() != Breaks::None
    }

    pub(super) fn token(&mut self) -> Layout<'a> {
        let layout = self.fixed(self.put.nothing) + self.put.text(self.tokens.text(self.at));
        self.skip();
        layout
    }

    /// Takes the tokens up to an offset, with nothing between them.
    pub(super) fn tokens_to(&mut self, end: u32) -> Layout<'a> {
        let mut layout = self.put.nothing;
        while self.tokens.span(self.at).start < end {
            layout += self.token();
        }
        layout
    }

    /// Takes a token, and the space after it.
    pub(super) fn keyword(&mut self) -> Layout<'a> {
        self.token() + self.space()
    }

    pub(super) fn keyword_if(&mut self, is_there: bool) -> Layout<'a> {
        if is_there { self.keyword() } else { self.put.nothing }
    }

    /// Takes a token, and the spaces on both sides of it.
    pub(super) fn infix(&mut self) -> Layout<'a> {
        self.space() + self.keyword()
    }

    /// Takes a comma, if there is one. Before a closing bracket, `trailing` is put whether there is one or not.
    pub(super) fn comma(&mut self, trailing: Layout<'a>) -> Layout<'a> {
        if self.tokens.is_trailing_comma(self.at) {
            let comments = self.fixed(self.put.nothing);
            self.skip();
            // A comment has ended the line, and the comma holds the place of the next.
            return comments + if comments.is_broken { self.put.comma } else { trailing };
        }
        match self.peek() {
            Token::Comma => self.token(),
            next if next.closes() => trailing,
            _ => self.put.nothing,
        }
    }

    fn skip(&mut self) {
        self.at += 1;
        self.is_gap_taken = false;
    }

    pub(super) fn space(&mut self) -> Layout<'a> {
        self.fixed(self.put.space)
    }

    /// Lays out a gap where only a comment can break the line. The next line is then indented.
    fn fixed(&mut self, usual: Layout<'a>) -> Layout<'a> {
        let Some(comments) = self.comments() else { return usual };
        if !comments.are_inline() {
            return self.as_written(&comments).indent();
        }
        let space_unless = |is_tight| if is_tight { self.put.nothing } else { self.put.space };
        let ends = self.peek().closes() || matches!(self.peek(), Token::Comma | Token::Semicolon | Token::Colon);
        space_unless(self.tokens.kind_before(self.at).opens()) + comments.layout + space_unless(ends)
    }

    /// Lays out a gap that is `usual` unless it has comments. The next line is not indented.
    pub(super) fn separator(&mut self, usual: Layout<'a>) -> Layout<'a> {
        match self.comments() {
            None => usual,
            Some(comments) if comments.are_inline() => usual + comments.layout + self.put.space,
            Some(comments) => self.as_written(&comments),
        }
    }

    /// Like `separator`, but keeps an empty line.
    pub(super) fn paragraph_separator(&mut self, usual: Layout<'a>) -> Layout<'a> {
        let is_blank = self.gap().breaks() == Breaks::BlankLine;
        self.separator(if is_blank { self.put.blank_line } else { usual })
    }

    /// Lays out the gap after an opening bracket, where no empty line is kept.
    pub(super) fn opening(&mut self, padding: Layout<'a>) -> Layout<'a> {
        match self.comments() {
            None => padding,
            Some(comments) if comments.are_inline() => padding + comments.layout + self.put.space,
            Some(comments) => self.as_written(&Comments { before: comments.before.min(Breaks::Line), ..comments }),
        }
    }

    /// Indents what stands between two brackets, if anything does, and takes the closing one.
    pub(super) fn close(&mut self, inside: Option<Layout<'a>>, padding: Layout<'a>) -> Layout<'a> {
        let inside = match (inside, self.comments()) {
            (None, None) => return self.token(),
            (Some(inside), None) => inside,
            (None, Some(comments)) if comments.are_inline() => padding + comments.layout,
            (inside, Some(Comments { before, layout, after })) => {
                let before = if inside.is_some() { before } else { before.min(Breaks::Line) };
                (inside.unwrap_or(self.put.nothing) + self.breaks(before) + layout).broken_if(after != Breaks::None)
            }
        };
        inside.indent() + padding + self.token()
    }

    /// Lays out the space before a value, and the value. If a comment moves it to the next line, all of it is indented.
    pub(super) fn spaced(&mut self, value: impl FnOnce(&mut Self) -> Layout<'a>) -> Layout<'a> {
        let gap = self.separator(self.put.space);
        let layout = gap + value(self);
        if gap.is_broken { layout.indent() } else { layout }
    }

    fn as_written(&self, comments: &Comments<'a>) -> Layout<'a> {
        self.breaks(comments.before) + comments.layout + self.breaks(comments.after)
    }

    pub(super) fn breaks(&self, breaks: Breaks) -> Layout<'a> {
        match breaks {
            Breaks::None => self.put.space,
            Breaks::Line => self.put.hard_line,
            Breaks::BlankLine => self.put.blank_line,
        }
    }

    /// Takes the comments before the next token, unless they have been taken.
    pub(super) fn comments(&mut self) -> Option<Comments<'a>> {
        if std::mem::replace(&mut self.is_gap_taken, true) {
            return None;
        }
        let mut gap = self.gap();
        let mut all: Option<Comments<'a>> = None;
        while let Some((before, text)) = gap.next() {
            let after = gap.breaks();
            let layout = if after == Breaks::None { self.put.text(text) } else { self.put.unmeasured(text) };
            all = Some(match all {
                None => Comments { before, layout, after },
                Some(all) => Comments { layout: all.layout + self.breaks(before) + layout, after, ..all },
            });
        }
        all
    }
}
