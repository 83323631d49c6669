//! Marks the tokens whose meaning depends on those around them, so that the grammar needs one token of look-ahead.

use super::token::{Lexeme, Token};

/// Each word is special only between tokens where no name could stand.
pub(super) fn mark_words(lexemes: &mut [Lexeme], text: &str, base: u32) {
    use Token::*;
    for index in 0..lexemes.len() {
        let Lexeme { token: token @ (Name | Else), span } = lexemes[index] else { continue };
        let at = |distance: isize| lexemes.get(index.wrapping_add_signed(distance)).map(|lexeme| lexeme.token);
        lexemes[index].token = match &text[(span.start - base) as usize..(span.end - base) as usize] {
            "gen" if at(1) == Some(Fn) => Gen,
            "test" if at(1) == Some(String) => Test,
            "as" if at(-2) == Some(Import) || at(1) == Some(String) => As,
            "where" if at(1) == Some(Name) && at(2) == Some(Colon) => Where,
            "type" if at(1) == Some(Name) && matches!(at(2), Some(Assign | Less)) => Type,
            "priv" if matches!(at(1), Some(Fn | Pausable)) => Priv,
            "priv" if at(1) == Some(Name) && matches!(at(2), Some(Colon | Fn)) => Priv,
            "else" if at(1) == Some(FatArrow) => ElseArm,
            _ => token,
        };
    }
}

/// Marks each `else` that does not follow the body of an `if`. Without this, the `else` of `let P = if c { … } else`
/// would be ambiguous.
pub(super) fn mark_elses(lexemes: &mut [Lexeme]) {
    use Token::*;
    // The keywords whose blocks have yet to open, innermost last.
    let mut heads: Vec<Token> = Vec::new();
    // For each open bracket, the number of heads outside it, and whether it is the body of an `if`.
    let mut brackets: Vec<(usize, bool)> = Vec::new();
    let mut previous = Semicolon;
    let mut follows_if_body = false;
    for lexeme in lexemes {
        let outside = brackets.last().map_or(0, |&(outside, _)| outside);
        let head = heads[outside..].last().copied();
        let mut closes_if_body = false;
        match (lexeme.token, head) {
            (Else, _) if !follows_if_body => lexeme.token = LetElse,
            // This is a function type, in the result of a closure or in a `catch`.
            (Fn, Some(Fn | Catch)) => {}
            // A guard takes the place of its `catch`, and its block is like that of a `while`.
            (If, Some(Catch)) => *heads.last_mut().expect("there is a head") = While,
            (keyword @ (If | While | For | Match | Catch | Fn), _) => heads.push(keyword),
            (Semicolon | FatArrow, _) => heads.truncate(outside),
            (OpenBrace, Some(head)) if !matches!(previous, Else | LetElse | Loop | Try | Select | Spawn | Defer) => {
                heads.pop();
                brackets.push((heads.len(), head == If));
            }
            (token, _) if token.opens() => brackets.push((heads.len(), false)),
            (token, _) if token.closes() => {
                heads.truncate(outside);
                closes_if_body = brackets.pop().is_some_and(|(_, is_if_body)| is_if_body);
            }
            _ => {}
        }
        previous = lexeme.token;
        follows_if_body = closes_if_body;
    }
}
