//! Finds a task's fix in instructions that were written after it.

use std::{collections::BTreeSet, io::Read};

use anyhow::Result;
use thunderjar_common::{plan::Task, words::clip};

use super::{
    Assets,
    prompt_effect::Changes,
    unstated_names::{names_in, words_in_base},
};
use crate::checkout::Checkout;

/// A shorter line is the like of `return result;`.
const SHORTEST_LINE: usize = 20;

/// A line or a name that the solution brings and the prompt's files have, while the base and the task's text do not.
pub fn given_away(
    checkout: &Checkout,
    task: &Task,
    changes: &Changes,
    assets: &Assets,
) -> Result<Option<String>> {
    let Some(solution) = &task.solution else { return Ok(None) };
    let mut patch = Vec::new();
    assets.copy_of(solution)?.read_to_end(&mut patch)?;
    let patch = String::from_utf8_lossy(&patch);
    let added = patch
        .lines()
        .filter(|line| !line.starts_with("+++ "))
        .filter_map(|line| line.strip_prefix('+'));
    let added = Vec::from_iter(added.map(str::trim));
    // Any word could be in both by chance, but not one that is spelled as code.
    let is_code = |name: &&str| {
        name.trim_matches('_').contains('_')
            || name.chars().skip(1).any(char::is_uppercase) && name.contains(char::is_lowercase)
    };
    let names = names_in(added.iter().copied()).into_iter().filter(is_code);
    let brought = BTreeSet::from_iter(
        added.iter().copied().filter(|line| line.len() >= SHORTEST_LINE).chain(names),
    );
    for (path, bytes) in changes.iter().filter_map(|(path, new)| Some((path, new.as_ref()?))) {
        let text = String::from_utf8_lossy(bytes);
        let words = BTreeSet::from_iter(text.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let is_in_text = |it: &&str| {
            if it.contains(|c: char| !c.is_alphanumeric() && c != '_') {
                text.contains(it)
            } else {
                words.contains(it)
            }
        };
        let shared = BTreeSet::from_iter(
            brought.iter().copied().filter(is_in_text).filter(|it| !task.text.contains(it)),
        );
        let in_base = words_in_base(checkout, task, &shared, &[])?;
        if let Some(found) = (&shared - &in_base.lines().collect()).first() {
            return Ok(Some(format!("{} has {:?}", path.display(), clip(found, 60))));
        }
    }
    Ok(None)
}
