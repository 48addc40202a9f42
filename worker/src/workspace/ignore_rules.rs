//! The `.gitignore` files of one state of a worktree.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::Result;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use thunderjar_common::git::{GITMODULES, submodules_in};

use crate::files::{Kind, Node};

/// libgit2 drops a `!rule` that overrides a parent folder's rule, which would lose the agent's
/// files, so the matching is the `ignore` crate's.
#[derive(Default)]
pub struct IgnoreRules {
    by_folder: HashMap<PathBuf, Gitignore>,
    submodules: HashSet<PathBuf>,
}

impl IgnoreRules {
    pub fn of(work: &Node, read: &dyn Fn(&Path, &Node) -> Result<Vec<u8>>) -> Result<Self> {
        let mut rules = Self::default();
        let mut folders = vec![(PathBuf::new(), work)];
        while let Some((folder, node)) = folders.pop() {
            let file = |name| node.get(name).filter(|file| matches!(file.kind, Kind::File(_)));
            if let Some(file) = file(GITMODULES) {
                rules
                    .submodules
                    .extend(submodules_in(&folder, &read(&folder.join(GITMODULES), file)?));
            }
            if let Some(file) = file(".gitignore") {
                let mut builder = GitignoreBuilder::new(".");
                let bytes = read(&folder.join(".gitignore"), file)?;
                for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
                    // Git gives braces no meaning, and passes over a line that it cannot read.
                    builder.add_line(None, &line.replace('{', "[{]").replace('}', "[}]")).ok();
                }
                rules.by_folder.insert(folder.clone(), builder.build()?);
            }
            let children = node
                .entries()
                .into_iter()
                .flatten()
                .filter(|(name, child)| child.entries().is_some() && *name != ".git");
            folders.extend(
                children
                    .map(|(name, child)| (folder.join(name), child))
                    .filter(|(path, _)| !rules.matches(path, true)),
            );
        }
        Ok(rules)
    }

    /// Whether a rule names this very path. The nearest file that has one decides.
    fn matches(&self, path: &Path, is_dir: bool) -> bool {
        let verdict = |folder: &Path| {
            let found =
                self.by_folder.get(folder)?.matched(path.strip_prefix(folder).ok()?, is_dir);
            (!found.is_none()).then(|| found.is_ignore())
        };
        let ends_search = |folder: &Path| self.submodules.contains(folder).then_some(false);
        !self.submodules.contains(path)
            && path
                .ancestors()
                .skip(1)
                .find_map(|folder| verdict(folder).or_else(|| ends_search(folder)))
                .unwrap_or(false)
    }

    pub fn ignores(&self, path: &Path, is_dir: bool) -> bool {
        let mut folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        self.matches(path, is_dir) || folders.any(|folder| self.matches(folder, true))
    }
}
