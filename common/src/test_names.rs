//! Lists of tests, by name. Two tests may share one, so each entry stands for one test.

use std::collections::HashMap;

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

/// The entry that stands for any one test of the same file, class or parent test.
pub fn any_of_group(name: &str) -> String {
    format!("{} *", name.split_once(' ').or(name.split_once('/')).map_or(name, |(group, _)| group))
}

/// The entries of `required` that no passed test answers.
pub fn missing<'a>(required: &'a [String], passed: &[String]) -> Vec<&'a str> {
    let spare = multiset_difference(passed.iter().map(String::as_str), required)
        .into_iter()
        .map(any_of_group);
    multiset_difference(
        multiset_difference(required.iter().map(String::as_str), passed),
        &spare.collect::<Vec<_>>(),
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_passed_test_answers_one_entry() {
        let list = |names: &str| Vec::from_iter(names.split(", ").map(str::to_owned));
        let required = list("a one, a *, a *, b two, b two, T *");
        assert_eq!(
            super::missing(&required, &list("a one, a other, b two, b three, T/sub")),
            ["a *", "b two"]
        );
    }
}
