//! Decides when the lines that are typed into a session make a whole entry.

use bumpalo::Bump;
use logos::Logos;

use super::lexer::{is_cut_short, tokenise};
use super::statements::{Refusal, depth_change, parse};
use super::token::Token;

/// The text of an entry while its lines come in.
#[derive(Default)]
pub struct EntryText {
    text: String,
    /// The text up to here has been lexed, and does not end inside a string or a comment.
    lexed: usize,
    depth: isize,
    last_token: Option<Token>,
    /// No further line could mend the text.
    is_malformed: bool,
}

impl EntryText {
    /// Adds a line, which has no line end.
    pub fn push_line(&mut self, line: &str) {
        self.text += line;
        self.text.push('\n');
        match tokenise(&self.text[self.lexed..], 0) {
            Ok(lexemes) => {
                self.lexed = self.text.len();
                self.depth += depth_change(&lexemes);
                self.last_token = lexemes.last().map(|last| last.token).or(self.last_token);
            }
            Err(error) => self.is_malformed |= !is_cut_short(&error),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Returns whether the lines so far hold nothing but whole comments.
    pub fn is_blank(&self) -> bool {
        self.last_token.is_none() && self.lexed == self.text.len()
    }

    /// Returns whether the text needs another line. One with a mistake needs the lines that close its brackets, since
    /// those must not run on their own.
    pub fn is_unfinished(&self) -> bool {
        if self.is_malformed || self.lexed < self.text.len() || self.depth != 0 {
            return !self.is_malformed && self.depth >= 0;
        }
        let arena = Bump::new();
        let parsed = tokenise(&self.text, 0).map(|lexemes| parse(&arena, &self.text, 0, &lexemes));
        matches!(parsed, Ok(Err(Refusal { is_cut_short: true, .. })))
    }

    /// Returns whether a further line could belong to a text that is whole as it is.
    pub fn may_go_on(&self) -> bool {
        !self.is_malformed && self.last_token != Some(Token::Semicolon)
    }

    /// Returns whether a line starts with a token that can only go on from the line before.
    pub fn is_continuation(line: &str) -> bool {
        use Token::*;
        let Some(Ok(first)) = Token::lexer(line).next() else { return false };
        matches!(first, Else | Catch | Dot | Semicolon | Plus | Star | Slash | Percent | ShiftLeft | Ampersand | Caret)
            || matches!(first, Bar | OrElse | Equal | NotEqual | Less | LessOrEqual | Greater | And | Or)
    }
}
