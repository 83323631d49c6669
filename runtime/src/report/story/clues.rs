//! Finds the lines of a story that are about what an error's message names.
//!
//! A check that is made long after the harm has nothing but that message to lead back there. "Two leaders in term 4" is a
//! clue to each value that has `term: 4` in it, and a quoted text is a clue to each that has that text.

use super::Message;
use super::relevance::Line;

/// A message with more clues than this is mostly data. Only the first are followed.
const MAX_CLUES: usize = 4;

/// Returns the positions of the first `count` lines that have a clue. If tasks have received such values, those lines are
/// enough, since each tells both what was sent and who got it.
pub(super) fn lines_about(message: &str, lines: &[Line<'_>], count: usize) -> Vec<usize> {
    let clues = clues(message);
    let about =
        Vec::from_iter((0..lines.len()).filter(|&at| clues.iter().any(|clue| has_clue(&lines[at].words, clue))));
    let is_receipt = |&at: &usize| matches!(lines[at].event.message, Some(Message::Taken(_)));
    let has_receipts = about.iter().any(is_receipt);
    about.into_iter().filter(|at| !has_receipts || is_receipt(at)).take(count).collect()
}

fn clues(message: &str) -> Vec<String> {
    let words = Vec::from_iter(message.split(|it| !is_in_word(it)).filter(|word| !word.is_empty()));
    let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
    let fields = words.windows(2).filter(|pair| !is_number(pair[0]) && is_number(pair[1])).map(|pair| pair.join(": "));
    let quoted =
        message.split('"').skip(1).step_by(2).filter(|text| !text.is_empty()).map(|text| format!("\"{text}\""));
    quoted.chain(fields).take(MAX_CLUES).collect()
}

fn has_clue(words: &str, clue: &str) -> bool {
    words
        .match_indices(clue)
        .any(|(at, _)| !words[..at].ends_with(is_in_word) && !words[at + clue.len()..].starts_with(is_in_word))
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}
