//! Makes a failing script small. A step that leaves it ill typed changes how it fails, and so is not taken.

use crate::marks::parts;

/// How many of the parts inside a part are tried in its place.
const MAX_HOISTS: usize = 6;

pub(crate) fn shrink(mut marked: String, mut still_fails: impl FnMut(&str) -> bool) -> String {
    // Removing lines gains the most for each run, so that comes first.
    for only_lines in [true, false] {
        while let Some(smaller) = pass(&marked, only_lines, &mut still_fails) {
            marked = smaller;
        }
    }
    marked
}

/// Goes through the outermost parts from last to first, since a use has to go before what it names.
fn pass(marked: &str, only_lines: bool, still_fails: &mut impl FnMut(&str) -> bool) -> Option<String> {
    let mut smaller = marked.to_owned();
    shrink_within(&mut smaller, 0, marked.len(), only_lines, still_fails);
    (smaller != marked).then_some(smaller)
}

fn shrink_within(
    marked: &mut String,
    start: usize,
    end: usize,
    only_lines: bool,
    fails: &mut impl FnMut(&str) -> bool,
) {
    let text = marked[start..end].to_owned();
    let all = parts(&text);
    let mut covered = 0;
    let outermost = all.iter().filter(|part| part.whole.start >= covered && (covered = part.whole.end, true).1);
    for part in Vec::from_iter(outermost).into_iter().rev() {
        let (whole, simpler) = (start + part.whole.start..start + part.whole.end, &text[part.simpler.clone()]);
        // A part with the same replacement has the same type, or is a line too.
        let inner = all.iter().filter(|it| it.whole.start > part.whole.start && it.whole.end < part.whole.end);
        let alike = inner.filter(|it| !only_lines && text[it.simpler.clone()] == *simpler).take(MAX_HOISTS);
        let candidates = (!only_lines || simpler.is_empty()).then_some(simpler).into_iter();
        let replaced = |code: &str| [&marked[..whole.start], code, &marked[whole.end..]].concat();
        match candidates.chain(alike.map(|it| &text[it.whole.clone()])).map(replaced).find(|it| fails(it)) {
            Some(smaller) => *marked = smaller,
            None => {
                let code = start + part.simpler.end + '│'.len_utf8();
                shrink_within(marked, code, whole.end - '⟩'.len_utf8(), only_lines, fails);
            }
        }
    }
}
