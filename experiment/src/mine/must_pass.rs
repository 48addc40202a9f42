//! Chooses how to name the tests that a run must pass.
//!
//! A test may name itself after the date, a random value, or the modules and values that the code has.
//! Another right fix would give it another id, so only what its file spells out is required.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::Result;
use git2::{Delta, Repository};
use thunderjar_common::{
    test_names::without_parameters,
    toolchains::is_test_or_setting,
    written::{Written, names_in},
};

use super::tree::each_file;
use crate::plan::Solution;

#[derive(Default)]
struct Spelling {
    /// The files that ids start with.
    by_file: HashMap<String, Written>,
    all_tests: Written,
    /// The stems of the source files that only this solution has.
    new_modules: HashSet<String>,
}

/// Takes the ids that passed in two runs of `solution`.
pub fn must_pass(
    repo: &Repository,
    solution: &Solution,
    runs: [&[String]; 2],
) -> Result<Vec<String>> {
    let places: HashSet<_> =
        runs[0].iter().filter_map(|id| id.split(' ').next().map(Path::new)).collect();
    let mut spelling = Spelling::default();
    each_file(
        repo,
        &solution.tree,
        |path| is_test_or_setting(path) || places.contains(path),
        |path, code| {
            if places.contains(path) {
                spelling.by_file.insert(path.to_string_lossy().into_owned(), Written::of(code));
            } else {
                spelling.all_tests.add(code);
            }
        },
    )?;
    let added = solution.diff.deltas().filter(|delta| delta.status() == Delta::Added);
    let modules =
        added.filter_map(|delta| delta.new_file().path().filter(|it| !is_test_or_setting(it)));
    spelling
        .new_modules
        .extend(modules.filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned())));

    let [first, second] =
        runs.map(|ids| BTreeSet::from_iter(ids.iter().filter_map(|id| spelling.entry(id))));
    Ok(first.intersection(&second).cloned().collect())
}

/// Of the tests inside source files that passed in both runs, those that grading puts there.
pub fn inline_must_pass(
    inline_tests: &BTreeMap<PathBuf, String>,
    runs: [&[String]; 2],
) -> Vec<String> {
    let is_put_there = |id: &&String| {
        inline_tests.iter().any(|(path, tests)| {
            let file = if path.ends_with("mod.rs") { path.parent().unwrap_or(path) } else { path };
            let module = file.file_stem().unwrap_or_default().to_string_lossy();
            let name = id.rsplit([' ', ':']).next().unwrap_or_default();
            let is_in_module = id.contains(&format!("{module}::"))
                || ["lib", "main"].contains(&&*module) && id.matches("::").count() <= 1;
            is_in_module
                && names_in(tests).any(|it| it == name)
                && tests.contains(&format!("fn {name}"))
        })
    };
    let second = HashSet::<_>::from_iter(runs[1]);
    runs[0].iter().filter(|id| second.contains(id)).filter(is_put_there).cloned().collect()
}

impl Spelling {
    fn entry(&self, id: &str) -> Option<String> {
        if self.by_file.contains_key(id) {
            return Some(id.to_owned());
        }
        let (place, name) = id.split_once(' ').unwrap_or(("", id));
        let own_file = self.by_file.get(place);
        let written = own_file.unwrap_or(&self.all_tests);
        let is_of_new_module =
            || names_in(place).last().is_some_and(|it| self.new_modules.contains(it));
        if own_file.is_none() && is_of_new_module() && !place.contains("::") && !place.contains('/')
        {
            return None;
        }
        let function = without_parameters(id).get(place.len()..).unwrap_or(name).trim_start();
        let is_titled =
            written.quoted.contains(name) || own_file.is_some() && !place.ends_with(".rs");
        let spelled = if function.contains(' ') || is_titled {
            quoted_parts(name, written)
        } else if !names_in(function).all(|it| written.names.contains(it)) || function.is_empty() {
            "*".to_owned()
        } else {
            // Its parameters are values, which the source may give.
            let opening = name[function.len()..].chars().next();
            opening.map_or(name.to_owned(), |opening| format!("{function}{opening}*"))
        };
        Some(format!("{place} {spelled}").trim_start().to_owned())
    }
}

/// The name, with `*` for each stretch that is not a whole quoted text of the tests.
fn quoted_parts(name: &str, written: &Written) -> String {
    let (words, mut parts) = (Vec::from_iter(name.split(' ')), Vec::<String>::new());
    let mut at = 0;
    while at < words.len() {
        let mut stretches = (at + 1..=words.len()).rev().map(|end| (end, words[at..end].join(" ")));
        let (end, part) = stretches
            .find(|(_, text)| written.quoted.contains(text))
            .unwrap_or((at + 1, "*".into()));
        // A word within a computed title may be quoted somewhere by chance.
        let is_lone_word = end == at + 1 && parts.last().is_some_and(|last| last == "*");
        if !is_lone_word {
            parts.push(part);
        }
        at = end;
    }
    parts.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_tests_spell_out_is_required() {
        let file = Written::of(
            br"describe('day', () => { it('isn\'t late'); it(`on ${now}`); f('Jan') })",
        );
        let spelling = Spelling {
            by_file: [("t/a.js".to_owned(), file)].into(),
            all_tests: Written::of(b"def test_year(): pass\nfunc TestA()"),
            new_modules: ["_new".to_owned()].into(),
        };
        for (id, expected) in [
            ("t/a.js day isn't late", "t/a.js day isn't late"),
            ("t/a.js day on 8 Jan 2027", "t/a.js day *"),
            ("m test_year", "m test_year"),
            ("m test_year[2027-01-08 x]", "m test_year[*"),
            ("m test_year_2027", "m *"),
            ("a/p TestA/case_1", "a/p TestA/*"),
            ("shop._new flake8", ""),
        ] {
            assert_eq!(spelling.entry(id).unwrap_or_default(), expected);
        }
    }
}
