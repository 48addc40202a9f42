//! The files with which a repository sets agents up: instructions, rules, skills, sub-agents, hooks
//! and MCP servers, with all that they lead to.

mod files;
pub(crate) mod globs;
mod imports;
mod references;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub use files::{Entry, File, Files, lost_with, read};
pub use globs::{instruction_file_names, instruction_files, is_set_up, set_up_files};
pub use imports::Instructions;

use self::files::{expand, is_prose};

/// A set-up with more is cut off here. It bounds a link that leads to a large folder.
const MOST_FILES: usize = 5000;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// An agent finds it by its name.
    Own,
    /// A text that another one pulls in.
    Imported,
    /// A script or the like that another one names. It may be a part of the project.
    Named,
}

/// By path. Each link is replaced by what it leads to.
#[derive(Default)]
pub struct SetUp(pub BTreeMap<PathBuf, (File, Role)>);

impl SetUp {
    /// `own` has the files and links for which [`is_set_up`] holds.
    pub fn read(files: &dyn Files, own: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut set_up = Self::default();
        for path in own {
            let found = expand(files, &path, MOST_FILES.saturating_sub(set_up.0.len()));
            set_up.0.extend(found.into_iter().map(|(path, file)| (path, (file, Role::Own))));
        }
        let mut unread = Vec::from_iter(set_up.0.keys().cloned());
        while let Some(path) = unread.pop().filter(|_| set_up.0.len() < MOST_FILES) {
            let (file, role) = &set_up.0[&path];
            let (text, is_import) = (String::from_utf8_lossy(&file.bytes), is_prose(&path));
            let named = match role {
                Role::Named => continue,
                _ if is_import => imports::paths_in(&text, &path),
                _ => references::paths_in(&text, &path, files),
            };
            let lists_texts = is_import || references::lists_instructions(&path);
            for other in named {
                if !set_up.0.contains_key(&other)
                    && let Some(file) = files::read(files, &other)
                {
                    let role =
                        if lists_texts && is_prose(&other) { Role::Imported } else { Role::Named };
                    set_up.0.insert(other.clone(), (file, role));
                    unread.push(other);
                }
            }
        }
        set_up
    }

    pub fn text(&self, path: impl AsRef<Path>) -> Option<String> {
        Some(String::from_utf8_lossy(&self.0.get(path.as_ref())?.0.bytes).into_owned())
    }

    /// `path`, and all that it imports.
    pub(crate) fn with_imports(&self, path: &Path) -> Vec<PathBuf> {
        let (mut found, mut next) = (vec![path.to_owned()], 0);
        while let Some(path) = found.get(next) {
            let imports = imports::paths_in(&self.text(path).unwrap_or_default(), path);
            for import in imports.into_iter().filter(|it| self.0.contains_key(it)) {
                found.extend((!found.contains(&import)).then_some(import));
            }
            next += 1;
        }
        found
    }
}
