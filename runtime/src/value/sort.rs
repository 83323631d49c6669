//! Sorting lists. Each key is first reduced to a number that agrees with its order, so that most comparisons touch
//! no object.

use super::compare::{order_floats, total_order};
use super::view::View;
use super::{List, ValueRef};

/// Ranks cover this many bytes of a text. More helps keys with longer common prefixes, and wastes more on equal ones.
const RANKED_BYTES: usize = 64;

/// A rank, and the position of its key.
type Ranked = (u64, usize);

impl List {
    pub fn sort(&mut self) {
        match self.get(0).map(ValueRef::view) {
            None => {}
            Some(View::Int(_)) => self.words_mut().sort_unstable_by_key(|&word| word as i64),
            Some(View::Float(_)) => {
                self.words_mut().sort_by(|&a, &b| order_floats(f64::from_bits(a), f64::from_bits(b)))
            }
            Some(_) => self.permute(sorted_indexes(self).into_iter()),
        }
    }

    /// Puts the items in the order that would sort `keys`, which is as long as this list.
    pub fn sort_like(&mut self, keys: &List) {
        assert_eq!(self.len(), keys.len());
        self.permute(sorted_indexes(keys).into_iter());
    }
}

pub(super) fn sorted_indexes(keys: &List) -> Vec<usize> {
    let mut ranks: Vec<Ranked> = (0..keys.len()).map(|index| (0, index)).collect();
    sort_tied(keys, &mut ranks, 0);
    ranks.into_iter().map(|(_, index)| index).collect()
}

/// Sorts keys whose leading texts, if they have any, agree in their first `skipped` bytes.
fn sort_tied(keys: &List, ranks: &mut [Ranked], skipped: usize) {
    let key = |index| keys.get(index).expect("each index is that of a key");
    let mut longest = 0;
    for (rank, index) in ranks.iter_mut() {
        let (leading, bytes) = rank_of(key(*index), skipped);
        *rank = leading;
        longest = longest.max(bytes);
    }
    ranks.sort_unstable();
    if matches!(keys.get(0).map(ValueRef::view), Some(View::Int(_))) {
        return;
    }
    let next = skipped + size_of::<u64>();
    for tied in ranks.chunk_by_mut(|a, b| a.0 == b.0).filter(|tied| tied.len() > 1) {
        if next < longest.min(RANKED_BYTES) {
            sort_tied(keys, tied, next);
        } else {
            tied.sort_by(|a, b| total_order(key(a.1), key(b.1)));
        }
    }
}

/// Returns the rank of a value, and the length of the text that the rank comes from, if any. A lesser rank means a
/// lesser value, and equal ranks say nothing.
fn rank_of(mut value: ValueRef<'_>, skipped: usize) -> (u64, usize) {
    const SIGN: u64 = 1 << 63;
    let of_text = |bytes: &[u8]| {
        let byte = |at| u64::from(*bytes.get(skipped + at).unwrap_or(&0));
        ((0..size_of::<u64>()).fold(0, |rank, at| rank << 8 | byte(at)), bytes.len())
    };
    loop {
        let rank = match value.view() {
            View::Int(int) => int as u64 ^ SIGN,
            View::Float(float) if float.is_nan() => u64::MAX,
            View::Float(float) if float < 0.0 => !float.to_bits(),
            View::Float(float) => float.to_bits() | SIGN,
            View::String(text) => return of_text(text.as_bytes()),
            View::Bytes(bytes) => return of_text(bytes),
            View::Aggregate { aggregate, tag, .. } if aggregate.variants.len() > 1 => tag,
            View::Aggregate { mut fields, .. } => match fields.next() {
                Some(first) => {
                    value = first;
                    continue;
                }
                None => 0,
            },
            _ => 0,
        };
        return (rank, 0);
    }
}
