//! Finds the names that hidden tests need and that an agent could only guess.

use std::{
    collections::BTreeSet,
    io::{Read, Seek, Write},
    sync::LazyLock,
};

use anyhow::{Context, Result, ensure};
use git2::Oid;
use regex::Regex;
use thunderjar_common::{measurement::Check, paths::RepoPath, pattern::pattern, plan::Task};

use super::{
    Assets, Solution,
    materialize::{git_with_materialized, materialize},
};
use crate::{checkout::Checkout, config::MUST_PASS_FILE};

pub(super) fn names_in<'a>(lines: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u:\b[A-Za-z_]\w{2,}\b)"));
    let is_code =
        |line: &&str| !["//", "#", "*", "/*"].iter().any(|mark| line.trim().starts_with(mark));
    lines
        .into_iter()
        .filter(is_code)
        .flat_map(|line| NAME.find_iter(line))
        .map(|name| name.as_str())
        .collect()
}

/// The names that the tests make up for themselves.
fn defined_in(tests: &str) -> BTreeSet<&str> {
    static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)\b(?:def|fn|func|function|class|struct|const|let(?: mut)?|var|for|as) +(\w+)|^\s*(\w+) *:?= ",
        )
    });
    DEFINITION.captures_iter(tests).map(|found| found.extract::<1>().1[0]).collect()
}

/// A name counts if the tests use it and the solution brings it, while neither the base nor the
/// task's text has it. Without a solution, only what the tests import can be judged.
pub fn unstated_names(
    checkout: &Checkout,
    task: &Task,
    solution: Option<&Solution>,
    hidden: &[RepoPath],
    assets: &Assets,
) -> Result<Vec<String>> {
    let mut tests = Vec::new();
    for measurement in &task.measurements {
        let files = measurement.check.hidden_files().iter();
        let is_script =
            |path| matches!(&measurement.check, Check::Script { script, .. } if script == path);
        let files = files.filter(|file| !file.path.as_path().ends_with(MUST_PASS_FILE));
        for file in files.filter(|file| solution.is_some() || !is_script(&file.path)) {
            assets.copy_of(&file.blob)?.read_to_end(&mut tests)?;
        }
    }
    let mut tests = String::from_utf8_lossy(&tests).into_owned();
    let files = solution.map(Solution::changed_files).transpose()?.unwrap_or_default();
    let are_laid = !task.solution_tests.is_empty() || !task.inline_tests.is_empty();
    tests.extend(files.iter().filter(|_| are_laid).map(|file| file.added_code(true)));
    let fix: String = files.iter().map(|file| file.added_code(false)).collect();

    let paths: Vec<_> = solution.iter().flat_map(|solution| solution.paths()).collect();
    let brought = if solution.is_some() {
        let stems = paths.iter().filter_map(|path| path.file_stem()?.to_str());
        names_in(fix.lines().chain(stems))
    } else {
        // The runner's own names come from a package, and the project's from a path.
        names_in(tests.lines().filter(|line| {
            let is_from_package = line.contains(['"', '\'']) && !line.contains("./");
            ["import ", "from ", "use "].iter().any(|start| line.starts_with(start))
                && !is_from_package
        }))
    };

    let stated =
        names_in(task.text.split_whitespace().map(|word| word.trim_start_matches(['#', '*', '/'])));
    let names = &(&(&names_in(tests.lines()) & &brought) - &defined_in(&tests)) - &stated;
    let names = &names - &BTreeSet::from(["import", "from", "use"]);
    let in_base = words_in_base(checkout, task, &names, hidden)?;
    Ok((&names - &in_base.lines().collect()).into_iter().map(str::to_owned).collect())
}

/// Those of `words` that the base's files or their names hold, one a line.
pub(super) fn words_in_base(
    checkout: &Checkout,
    task: &Task,
    words: &BTreeSet<&str>,
    hidden: &[RepoPath],
) -> Result<String> {
    if words.is_empty() {
        return Ok(String::new());
    }
    let mut list = tempfile::tempfile()?;
    words.iter().try_for_each(|word| writeln!(list, "{word}"))?;
    list.rewind()?;
    let output = |git: &mut std::process::Command| {
        let output =
            git.current_dir(&checkout.root).output().context("cannot run git; install it")?;
        // A search that finds nothing exits with 1.
        ensure!(
            matches!(output.status.code(), Some(0 | 1)),
            "git cannot search the base: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    };
    let materialized =
        materialize(checkout, Oid::from_str(task.commit.as_str())?, hidden)?.to_string();
    let (git, commit) = (|| git_with_materialized(checkout), materialized.as_str());
    let search =
        ["grep", "--no-color", "--no-line-number", "--no-column", "-IhowFf", "-", commit, "--"];
    let excluded = hidden.iter().map(|path| format!(":(top,exclude,literal){path}"));
    let in_files = output(git().args(search).args(excluded).stdin(list))?;
    let paths = output(git().args(["ls-tree", "-r", "--name-only", commit]))?;
    let is_visible = |path: &&str| !hidden.iter().any(|hidden| path.starts_with(hidden.as_str()));
    Ok(in_files + &Vec::from_iter(names_in(paths.lines().filter(is_visible))).join("\n"))
}
