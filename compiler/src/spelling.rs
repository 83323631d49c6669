//! Finds the name that a user most likely meant.

/// Longer names are not compared, since the distance takes time in the product of the lengths.
const LONGEST_NAME: usize = 40;

/// The candidate that a slip or two would turn into `name`. Ties go to the first in the alphabet, so that a message
/// does not depend on the order of a hash table.
pub(crate) fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > LONGEST_NAME {
        return None;
    }
    let slips = (name.chars().count() / 3).min(3);
    let distance = |candidate: &str| match candidate.eq_ignore_ascii_case(name) {
        true => 0,
        false => strsim::osa_distance(name, candidate),
    };
    (candidates.into_iter())
        .filter(|&candidate| candidate != name && candidate.len().abs_diff(name.len()) <= slips)
        .map(|candidate| (distance(candidate), candidate))
        .filter(|&(distance, _)| distance <= slips)
        .min()
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn finds_slips_and_nothing_else() {
        assert_eq!(nearest("conuter", ["count", "counter"]), Some("counter"));
        assert_eq!(nearest("Int", ["int", "Ink"]), Some("int"));
        assert_eq!(nearest("x", ["y"]), None);
    }
}
