//! Finds a short list of choices with which a run still fails.

/// A longer list is not searched for pairs to replace, as their number grows with the square of its length.
const MAX_FOR_PAIRS: usize = 8;

/// How a replay of a list has ended.
pub(super) enum Replayed<T> {
    /// The run has failed as before, and has used these items.
    Fails(Vec<T>),
    /// The run could have used any one of these items too.
    Passes(Vec<T>),
    /// There is no time left to try.
    GaveUp,
}

/// Leaves out ever smaller parts of the list (delta debugging), until no one item can go.
pub(super) fn leave_out<T: Copy>(mut items: Vec<T>, mut replay: impl FnMut(&[T]) -> Replayed<T>) -> Vec<T> {
    let mut size = items.len();
    while !items.is_empty() {
        let before = items.len();
        // Later choices go first, because leaving one out changes nothing before it.
        let mut end = items.len();
        while end > 0 {
            let start = end.saturating_sub(size);
            match replay(&[&items[..start], &items[end..]].concat()) {
                Replayed::Fails(used) => items = used,
                Replayed::Passes(_) => {}
                Replayed::GaveUp => return items,
            }
            end = start.min(items.len());
        }
        if size == 1 && items.len() == before {
            break;
        }
        size = size.div_ceil(2).min(items.len());
    }
    items
}

/// Puts one other item, or none, in the place of all or of any two, for as long as that is possible. A seed often reaches
/// an order by a detour, of which no one step can be left out.
pub(super) fn take_shortcuts<T: Copy>(mut items: Vec<T>, mut replay: impl FnMut(&[T]) -> Replayed<T>) -> Vec<T> {
    while (2..=MAX_FOR_PAIRS).contains(&items.len()) {
        let pairs = (1..items.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
        let without = |(first, second): (usize, usize)| {
            [&items[..first], &items[first + 1..second], &items[second + 1..]].concat()
        };
        let mut rests = [Vec::new()].into_iter().chain(pairs.map(without).filter(|rest| !rest.is_empty()));
        let shorter = rests.find_map(|rest| match replay(&rest) {
            Replayed::Fails(used) => Some(used),
            Replayed::GaveUp => None,
            Replayed::Passes(others) => {
                others.into_iter().find_map(|other| match replay(&[&rest[..], &[other]].concat()) {
                    Replayed::Fails(used) => Some(used),
                    _ => None,
                })
            }
        });
        let Some(shorter) = shorter else { break };
        items = leave_out(shorter, &mut replay);
    }
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failing_if(test: impl Fn(&[u32]) -> bool) -> impl FnMut(&[u32]) -> Replayed<u32> {
        move |items| if test(items) { Replayed::Fails(items.to_vec()) } else { Replayed::Passes(vec![7, 8, 9]) }
    }

    #[test]
    fn only_the_needed_items_are_left() {
        for needed in [&[][..], &[0], &[999], &[3, 500, 501, 998]] {
            let replay = failing_if(|items| needed.iter().all(|item| items.contains(item)));
            assert_eq!(leave_out((0..1000).collect(), replay), needed);
        }
    }

    #[test]
    fn one_other_item_takes_the_place_of_two() {
        let replay = failing_if(|items| items == [1, 2, 3] || items == [2, 8]);
        assert_eq!(take_shortcuts(vec![1, 2, 3], replay), [2, 8]);
    }
}
