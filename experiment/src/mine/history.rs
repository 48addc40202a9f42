//! Reads what each commit changed.

use std::{
    io::{BufRead, BufReader},
    path::PathBuf,
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use git2::Oid;
use thunderjar_common::git::git_command;

use crate::{Event, Monitor, checkout::Checkout};

pub struct Change {
    pub path: PathBuf,
    /// The file's blobs before and after. Zero stands for no file.
    pub blobs: [Oid; 2],
}

pub struct Commit {
    pub id: Oid,
    pub parents: Vec<Oid>,
    /// Since the first parent, so a merge has its whole branch's.
    pub changes: Vec<Change>,
}

/// Newest first, and each before its parents. git passes over equal folders, which libgit2 reads.
pub fn read(checkout: &Checkout, since: Option<&str>, monitor: &Monitor) -> Result<Vec<Commit>> {
    let mut range = vec![checkout.resolve("HEAD")?.to_string()];
    if let Some(revision) = since {
        range.push(format!("^{}", checkout.resolve(revision).context("--since")?));
    }
    let options = "log --date-order --raw -z --no-abbrev --no-renames --no-show-signature --no-color --diff-merges=first-parent --format=%H%x20%P";
    let mut git = git_command(&checkout.git_dir);
    git.args(options.split(' ')).args(range).arg("--").current_dir(&checkout.root);
    let mut git = git.stdout(Stdio::piped()).spawn().context("cannot run git; install it")?;

    let mut fields = BufReader::new(git.stdout.take().context("git has no output")?).split(0);
    let mut commits: Vec<Commit> = Vec::new();
    while let Some(field) = fields.next().transpose()? {
        let field = String::from_utf8_lossy(&field);
        let ids = field.split_whitespace().filter(|word| word.len() == 40).map(Oid::from_str);
        let ids = ids.collect::<Result<Vec<_>, _>>()?;
        match (&ids[..], commits.last_mut().filter(|_| field.trim_start().starts_with(':'))) {
            (&[old, new], Some(commit)) => {
                let path = fields.next().context("git's log ends early")??;
                commit.changes.push(Change {
                    path: String::from_utf8_lossy(&path).into_owned().into(),
                    blobs: [old, new],
                });
            }
            ([id, parents @ ..], None) => {
                commits.push(Commit { id: *id, parents: parents.to_vec(), changes: Vec::new() });
                monitor.send(Event::CommitRead);
            }
            _ => {}
        }
    }

    ensure!(git.wait()?.success(), "git could not list the history; it must be 2.31 or later");
    Ok(commits)
}
