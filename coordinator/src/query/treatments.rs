//! What the arms were really given.

use indexmap::IndexMap;
use std::collections::BTreeMap;

use thunderjar_common::words::{count, some_of};

use super::pool::{Pool, PooledArm};

/// For one arm.
const MOST_NOTES: usize = 3;

/// Whether two arms that differ only in their prompt were left the same files by it.
pub fn have_same_files(one: &PooledArm, other: &PooledArm, task: usize) -> bool {
    let files = |arm: &PooledArm| {
        Some(arm.cells[task].iter().rev().find_map(|row| row.treatment.as_ref())?.files)
    };
    one.name.differs_only_in_prompt(other.name)
        && files(one).is_some()
        && files(one) == files(other)
}

/// Names the skills and MCP servers that runs had and did not use.
pub fn unused_extensions(pool: &Pool, labels: &[String]) -> Vec<String> {
    let tallies = Vec::from_iter(pool.arms.iter().map(|arm| {
        // By name, how many runs had it, and how many of those left it alone.
        let mut tally = BTreeMap::<&str, (usize, usize)>::new();
        let graded = arm.rows().filter(|row| row.outcome.is_graded());
        for (name, used) in
            graded.filter_map(|row| row.treatment.as_ref()).flat_map(|it| it.extensions())
        {
            let (had, unused) = tally.entry(name).or_default();
            (*had, *unused) = (*had + 1, *unused + usize::from(!used));
        }
        tally
    }));
    let mut notes = Vec::new();
    for (tally, label) in tallies.iter().zip(labels) {
        let mut unused = Vec::from_iter(tally.iter().filter(|(_, (_, unused))| *unused > 0));
        // Those that set it apart from another arm come first.
        unused.sort_by_key(|(name, _)| tallies.iter().all(|other| other.contains_key(*name)));
        let mut alike = IndexMap::<_, Vec<_>>::new();
        unused
            .into_iter()
            .for_each(|(name, share)| alike.entry(share).or_default().push(format!("the {name}")));
        let rest = alike.split_off(alike.len().min(MOST_NOTES));
        for ((had, unused), names) in alike {
            let (verb, runs) = (if names.len() == 1 { "was" } else { "were" }, count(*had, "run"));
            notes.push(format!(
                "{label}: {} {verb} never used in {unused} of {runs}.",
                some_of(&names, 2)
            ));
        }
        if !rest.is_empty() {
            notes.push(format!(
                "{label} at times also left unused {}.",
                some_of(rest.values().flatten(), 2)
            ));
        }
    }
    notes
}
