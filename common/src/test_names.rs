//! Lists of tests. A test's id is its file, class or package, a space, and its name. An entry of a
//! list may leave out leading words of an id, and `*` in it stands for any text.

use std::collections::{HashMap, HashSet};

/// What is left of `names` once each of `others` has taken one.
pub fn multiset_difference<'a>(
    names: impl IntoIterator<Item = &'a str>,
    others: &[String],
) -> Vec<&'a str> {
    let mut left = HashMap::<&str, usize>::new();
    others.iter().for_each(|name| *left.entry(name).or_default() += 1);
    let is_left = |name: &&str| {
        left.get_mut(*name).filter(|left| **left > 0).map(|left| *left -= 1).is_none()
    };
    names.into_iter().filter(is_left).collect()
}

/// The id, and what is left of it after each space.
pub fn endings(id: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(id), |rest| Some(rest.split_once(' ')?.1))
}

/// Whether an entry stands for this test. One that was cut short stands for any that it starts.
pub fn stands_for(entry: &str, id: &str) -> bool {
    let open = entry.strip_suffix('…').or(entry.strip_suffix(" *"));
    let fits = |text: &str| {
        let mut parts = open.unwrap_or(entry).split('*').chain(open.map(|_| ""));
        let rest = text.strip_prefix(parts.next()?)?;
        let Some(last) = parts.next_back() else { return rest.is_empty().then_some(()) };
        let rest = parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))?;
        rest.ends_with(last).then_some(())
    };
    endings(id).any(|text| fits(text).is_some())
}

/// The entries of `required` that stand for no passed test.
pub fn missing<'a>(required: &'a [String], passed: &[String]) -> Vec<&'a str> {
    let exact: HashSet<_> = passed.iter().flat_map(|id| endings(id)).collect();
    let is_met = |entry: &str| {
        exact.contains(entry)
            || entry.contains(['*', '…']) && passed.iter().any(|id| stands_for(entry, id))
    };
    required.iter().map(String::as_str).filter(|entry| !is_met(entry)).collect()
}

/// What is left of `failed` once each entry of `known` has excused one. Two tests may share an id.
pub fn unexcused<'a>(failed: &'a [String], known: &[String]) -> Vec<&'a str> {
    let mut known = Vec::from_iter(known);
    let is_left = |id: &&str| {
        let excuse = known.iter().position(|entry| stands_for(entry, id));
        excuse.map(|at| known.remove(at)).is_none()
    };
    failed.iter().map(String::as_str).filter(is_left).collect()
}

/// For a test that is a function, its id up to its parameters or its subtest.
pub fn without_parameters(id: &str) -> &str {
    let start = id.find(' ').map_or(0, |space| space + 1);
    match id[start..].find(['[', '(', '/', ' ']).map(|at| start + at) {
        Some(end) if !id[end..].starts_with(' ') => &id[..end],
        _ => id,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(names: &str) -> Vec<String> {
        names.split(", ").map(str::to_owned).collect()
    }

    #[test]
    fn an_entry_may_leave_out_the_place_and_what_varies() {
        let required =
            list("a.js one, two, wo, b t[*], b u[*], T *, a.js on * day, a.js lo…, a.js");
        let passed = list("a.js one, a.js two, b t[1 2], p T/sub, a.js on a fine day, a.js long");
        assert_eq!(missing(&required, &passed), ["wo", "b u[*]", "a.js"]);
    }

    #[test]
    fn a_known_failure_excuses_one_test() {
        assert_eq!(unexcused(&list("a x, b x, c y"), &list("x")), ["b x", "c y"]);
    }

    #[test]
    fn only_functions_have_parameters() {
        let ids = ["m test_a[x y]", "a/b TestA/sub", "C adds(int)[1]", "a.js gets /users"];
        assert_eq!(ids.map(without_parameters), ["m test_a", "a/b TestA", "C adds", ids[3]]);
    }
}
