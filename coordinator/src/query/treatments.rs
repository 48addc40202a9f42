//! What the arms were really given.

use std::collections::BTreeMap;

use thunderjar_common::words::{count, some_of};

use super::pool::{Pool, PooledArm};

/// For one arm.
const MOST_NOTES: usize = 5;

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
        let rest = unused.split_off(unused.len().min(MOST_NOTES));
        let note = |(name, (had, unused)): (&&str, &(usize, usize))| {
            format!("{label}: the {name} was never used in {unused} of {}.", count(*had, "run"))
        };
        notes.extend(unused.into_iter().map(note));
        if !rest.is_empty() {
            notes.push(format!(
                "{label} also left unused: {}.",
                some_of(rest.iter().map(|(name, _)| name), 3)
            ));
        }
    }
    notes
}
