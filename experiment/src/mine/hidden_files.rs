//! Finds the files of a fix that belong to its tests. A name only suggests that: a file that the source
//! imports is source, and data that only the tests name is theirs.

use std::path::{Path, PathBuf};
use thunderjar_common::toolchains::{is_data, is_in_test_folder, is_runner_setting};

use anyhow::Result;
use git2::Repository;
use regex::bytes::RegexSet;
use thunderjar_common::toolchains::{
    Imports, is_program, is_source, is_test_or_setting, lists_dependencies,
};

use super::tree::each_file;
use crate::plan::Solution;

pub fn hidden_files(repo: &Repository, solution: &Solution) -> Result<Vec<PathBuf>> {
    let (mut hidden, others): (Vec<_>, Vec<_>) = solution.paths().partition(|path| {
        is_test_or_setting(path)
            && (!is_data(path) || is_in_test_folder(path) || is_runner_setting(path))
    });
    let is_code = |path: &Path| {
        let is_executable = solution.tree.get_path(path).is_ok_and(|it| it.filemode() & 0o100 != 0);
        let is_like_tests = |test: &PathBuf| {
            test.extension() == path.extension() && !is_in_test_folder(test) && !is_data(test)
        };
        is_program(path) || is_executable || hidden.iter().any(is_like_tests)
    };
    let data = Vec::from_iter(
        others.into_iter().filter(|path| !is_code(path) && !lists_dependencies(path)),
    );
    if data.is_empty() && hidden.iter().all(|path| Imports::names_of(path).is_empty()) {
        return Ok(hidden);
    }

    let mentions = Vec::from_iter(data.iter().map(|path| ways_to_name(repo, solution, path)));
    let search = RegexSet::new(mentions.iter().flatten())?;
    let (mut by_tests, mut by_source) = (vec![false; search.len()], vec![false; search.len()]);
    let mut imports = Imports::default();
    let is_read = |path: &Path| {
        !data.iter().any(|it| it == path)
            && (is_source(path) || is_program(path) || is_test_or_setting(path))
    };
    each_file(repo, &solution.tree, is_read, |path, bytes| {
        if is_source(path) {
            imports.add(bytes);
        }
        let found = if is_test_or_setting(path) { &mut by_tests } else { &mut by_source };
        search.matches(bytes).iter().for_each(|index| found[index] = true);
    })?;

    hidden.retain(|path| !imports.has(path));
    let mut first = 0;
    for (path, ways) in data.into_iter().zip(mentions) {
        // The most exact mention decides, and the source wins a tie.
        let mention = (first..first + ways.len()).find(|&way| by_tests[way] || by_source[way]);
        let is_the_tests = mention.map_or(is_test_or_setting(&path), |way| !by_source[way]);
        hidden.extend(is_the_tests.then_some(path));
        first += ways.len();
    }
    hidden.sort();
    Ok(hidden)
}

/// Patterns for its name, for each folder around it that holds only data, and for its stem.
fn ways_to_name(repo: &Repository, solution: &Solution, path: &Path) -> Vec<String> {
    let escaped =
        |name: Option<&std::ffi::OsStr>| regex::escape(&name.unwrap_or_default().to_string_lossy());
    let in_path = |name| format!(r#"["'`/]{}["'`/]"#, escaped(name));
    let holds_only_data = |folder: &&Path| {
        let tree = solution.tree.get_path(folder).and_then(|entry| repo.find_tree(entry.id()));
        tree.is_ok_and(|tree| {
            !tree.iter().any(|it| is_program(Path::new(&*String::from_utf8_lossy(it.name_bytes()))))
        })
    };
    let folders = Vec::from_iter(
        path.ancestors().skip(1).take_while(holds_only_data).map(|it| in_path(it.file_name())),
    );
    // A stem such as `table` is a word that any test may have.
    let stem = (!folders.is_empty()).then(|| in_path(path.file_stem()));
    [format!(r"{}(?-u:\b)", escaped(path.file_name()))]
        .into_iter()
        .chain(folders)
        .chain(stem)
        .collect()
}
