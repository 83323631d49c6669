//! Finds the statements of an old function in its new text.
//!
//! An *alignment* pairs equal lines of the two outlines and keeps their order, as `diff` does. The best alignments pair the
//! most. A statement has a place in the new text only if every best alignment gives it that same place, so one that has
//! moved past others, or that could be either of two, has none.

use foldhash::{HashMap, HashSet};

use super::catalog::Range;
use super::outline::{Block, Line, Outline, Spot};

/// This many equal lines before and after the edited part are compared too. Beyond them, lines keep their places.
const CONTEXT_LINES: usize = 200;

/// The most pairs of lines that are compared. Each takes eight bytes.
const MAX_PAIRS: usize = 16 << 20;

/// Why a statement has no place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unplaced {
    Gone,
    Ambiguous,
}

pub(super) struct Alignment<'a> {
    pub(super) old: Outline<'a>,
    pub(super) new: Outline<'a>,
    pub(super) is_unchanged: bool,
    places: Vec<Result<usize, Unplaced>>,
}

impl<'a> Alignment<'a> {
    pub(super) fn of(old: &'a str, new: &'a str) -> Alignment<'a> {
        let (old, new) = (Outline::of(old), Outline::of(new));
        let is_unchanged = old.has_same_tokens(&new);
        let places = if is_unchanged { (0..old.lines.len()).map(Ok).collect() } else { place(&old.lines, &new.lines) };
        let mut alignment = Alignment { old, new, is_unchanged, places };
        alignment.unplace_exchanged_blocks();
        alignment
    }

    /// Returns the owner of the new block that stands where an old one did. The item itself is always in its place.
    fn new_owner(&self, block: &Block) -> Option<(usize, usize)> {
        let (line, number) = block.owner;
        Some((if line == 0 { 0 } else { self.places[line].ok()? }, number))
    }

    /// A block whose content now stands in the place of another has moved, however alike their statements are.
    fn unplace_exchanged_blocks(&mut self) {
        let digests: HashMap<_, _> = self.new.blocks.iter().map(|block| (block.owner, block.digest)).collect();
        let change = |block: &Block| digests.get(&self.new_owner(block)?).copied().filter(|&new| new != block.digest);
        let changed = Vec::from_iter(self.old.blocks.iter().filter_map(|block| Some((block, change(block)?))));
        let contents: HashSet<u64> = changed.iter().map(|&(_, digest)| digest).collect();
        for (block, _) in
            changed.iter().filter(|(block, _)| !block.lines.is_empty() && contents.contains(&block.digest))
        {
            for line in block.lines.clone().chain([block.owner.0]) {
                self.places[line] = Err(Unplaced::Ambiguous);
            }
        }
    }

    /// Whether the statement of an old token has no place, and that of a new one has come instead, in the same block.
    pub(super) fn is_replaced_by(&self, old: Range, new: Range) -> bool {
        let (Some((old, _)), Some((new, _))) = (self.old.spots(old), self.new.spots(new)) else { return false };
        let is_in_same_block = match (self.old.block_around(old.line), self.new.block_around(new.line)) {
            (Some(old), Some(new)) => self.new_owner(old) == Some(new.owner),
            (old, new) => old.is_none() && new.is_none(),
        };
        is_in_same_block && self.places[old.line].is_err() && !self.places.contains(&Ok(new.line))
    }

    /// Returns the first and the last token, in the new text, of an expression of the old.
    pub(super) fn find(&self, old: Range) -> Result<(Spot, Spot), Unplaced> {
        let (first, last) = self.old.spots(old).ok_or(Unplaced::Gone)?;
        let moved = |spot: Spot| Ok(Spot { line: self.places[spot.line]?, ..spot });
        Ok((moved(first)?, moved(last)?))
    }

    /// Whether an old expression has become this new one. What has no range is the same only in an unchanged text.
    pub(super) fn is_same(&self, old: Option<Range>, new: Option<Range>) -> bool {
        match (old, new) {
            (Some(old), Some(new)) => self.find(old).is_ok_and(|found| self.new.spots(new) == Some(found)),
            (None, None) => self.is_unchanged,
            _ => false,
        }
    }
}

fn place(old: &[Line], new: &[Line]) -> Vec<Result<usize, Unplaced>> {
    let equal_from = |pairs: &mut dyn Iterator<Item = (&Line, &Line)>| pairs.take_while(|(a, b)| a == b).count();
    // The first line is the whole item, whose digest changes with any edit.
    let head = (1 + equal_from(&mut old.iter().zip(new).skip(1))).saturating_sub(CONTEXT_LINES);
    let tail = equal_from(&mut old[head..].iter().rev().zip(new[head..].iter().rev())).saturating_sub(CONTEXT_LINES);
    let (old_end, new_end) = (old.len() - tail, new.len() - tail);
    let mut places =
        Vec::from_iter((0..head).map(|at| if old[at].own == new[at].own { Ok(at) } else { Err(Unplaced::Gone) }));
    places.extend(place_all(&old[head..old_end], &new[head..new_end]).into_iter().map(|place| Ok(head + place?)));
    places.extend((new_end..new.len()).map(Ok));
    places
}

/// What a pair of lines is worth. A statement whose blocks are the same too is the better match.
fn worth(old: &Line, new: &Line) -> Option<u32> {
    (old.own == new.own).then(|| 2 + u32::from(old.whole.is_some() && old.whole == new.whole))
}

/// For each number of old lines, and each of new ones, the worth of the best alignment of so many from the start.
fn best_of_prefixes(old: &[Line], new: &[Line]) -> Vec<Vec<u32>> {
    let mut rows = vec![vec![0; new.len() + 1]];
    for line in old {
        let (above, mut row) = (&rows[rows.len() - 1], vec![0]);
        for (at, other) in new.iter().enumerate() {
            let paired = worth(line, other).map_or(0, |worth| above[at] + worth);
            row.push(paired.max(above[at + 1]).max(row[at]));
        }
        rows.push(row);
    }
    rows
}

fn place_all(old: &[Line], new: &[Line]) -> Vec<Result<usize, Unplaced>> {
    if old.len() * new.len() > MAX_PAIRS {
        return vec![Err(Unplaced::Ambiguous); old.len()];
    }
    let reversed = |lines: &[Line]| Vec::from_iter(lines.iter().rev().copied());
    let before = best_of_prefixes(old, new);
    let after = best_of_prefixes(&reversed(old), &reversed(new));
    let best = before[old.len()][new.len()];
    let place = |line: usize| {
        let (before, after) = (&before[line], &after[old.len() - 1 - line]);
        let is_best_at = |&at: &usize| {
            worth(&old[line], &new[at]).is_some_and(|worth| before[at] + worth + after[new.len() - 1 - at] == best)
        };
        let may_be_left_out = (0..=new.len()).any(|at| before[at] + after[new.len() - at] == best);
        match Vec::from_iter((0..new.len()).filter(is_best_at))[..] {
            [] => Err(Unplaced::Gone),
            [only] if !may_be_left_out => Ok(only),
            _ => Err(Unplaced::Ambiguous),
        }
    };
    (0..old.len()).map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the offset in the new text of the last `wait()` of the old.
    fn moved(old: &str, new: &str) -> Result<usize, Unplaced> {
        let start = old.rfind("wait()").unwrap() as u32;
        let alignment = Alignment::of(old, new);
        let found = alignment.find((start, start + 6))?;
        let mut offsets = new.match_indices("wait()").map(|(at, _)| at);
        Ok(offsets.find(|&at| alignment.new.spots((at as u32, at as u32 + 6)) == Some(found)).unwrap())
    }

    #[test]
    fn a_statement_is_found_by_its_neighbours() {
        let old = "f() { a(); wait(); b(); wait(); c(); }";
        assert!(moved(old, "f() { wait(); b(); wait(); c(); wait(); }") == Ok(19));
        assert!(moved(old, "f() { a(); wait(); b(); try { wait() } catch _ {} }") == Ok(30));
    }

    #[test]
    fn a_statement_that_could_be_either_of_two_has_no_place() {
        let old = "f() { a(); wait(); b(); }";
        assert!(moved(old, "f() { a(); wait(); x(); wait(); b(); }") == Err(Unplaced::Ambiguous));
        assert!(moved("f() { a(); wait(); }", "f() { wait(); a(); }") == Err(Unplaced::Ambiguous));
        assert!(moved("f() { loop { wait(); } }", "f() { loop { x(); } wait(); }") == Err(Unplaced::Ambiguous));
    }

    #[test]
    fn its_twin_does_not_stand_in_for_a_statement_that_is_gone() {
        let old = "f() { wait(); a(); wait(); b(); }";
        assert!(moved(old, "f() { wait(); a(); b(); }") == Err(Unplaced::Gone));
    }

    #[test]
    fn lines_far_from_the_edit_keep_their_places() {
        let filler = String::from_iter((0..5000).map(|number| format!("s{number}(); ")));
        let (old, new) = (format!("f() {{ {filler} wait(); }}"), format!("f() {{ x(); {filler} wait(); }}"));
        assert!(moved(&old, &new) == Ok(new.find("wait()").unwrap()));
    }
}
