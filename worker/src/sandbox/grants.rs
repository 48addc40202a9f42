//! Which paths a run may use, in a form that either sandbox can enforce.

use std::{
    collections::BTreeMap,
    fs,
    path::{Component, Path, PathBuf},
};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    None,
    /// Its contents are closed, but it does not matter who sees its names.
    Names,
    Read,
    Write,
}

/// A path has the access of its nearest listed ancestor, and none without one.
#[derive(Clone, Default)]
pub struct Grants {
    /// By canonical path, so a parent comes before its children.
    rules: BTreeMap<PathBuf, Access>,
    /// The links that lead to granted paths, and their targets.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl Grants {
    /// Replaces the rule for exactly this path. A path that does not exist is passed over.
    pub fn set(&mut self, path: impl AsRef<Path>, access: Access) {
        if let Ok(real) = path.as_ref().canonicalize() {
            if access >= Access::Read && real != path.as_ref() {
                self.note_links(path.as_ref());
            }
            self.rules.insert(real, access);
        }
    }

    /// Takes away `path` and every rule below it.
    pub fn revoke(&mut self, path: &Path) {
        if let Ok(real) = path.canonicalize() {
            self.rules.retain(|ruled, _| !ruled.starts_with(&real));
            self.rules.insert(real, Access::None);
        }
    }

    /// `path` resolves, so its links have no cycle.
    fn note_links(&mut self, path: &Path) {
        let mut real = PathBuf::new();
        for part in path.components() {
            if part == Component::ParentDir {
                real.pop();
                continue;
            }
            real.push(part);
            if let (Ok(target), Ok(resolved)) = (fs::read_link(&real), real.canonicalize()) {
                self.note_links(&real.with_file_name("").join(&target));
                self.links.insert(std::mem::replace(&mut real, resolved), target);
            }
        }
    }

    pub fn readable(&self) -> impl Iterator<Item = &Path> {
        let readable = self.rules.iter().filter(|(_, access)| **access >= Access::Read);
        readable.map(|(path, _)| path.as_path())
    }

    pub fn access_to(&self, real: &Path) -> Access {
        real.ancestors().find_map(|path| self.rules.get(path)).copied().unwrap_or(Access::None)
    }
}

#[cfg(target_os = "linux")]
impl Grants {
    /// The rules that change anything, parents first.
    pub fn rules(&self) -> impl Iterator<Item = (&Path, Access)> {
        let inherited =
            |path: &Path| path.parent().map_or(Access::None, |parent| self.access_to(parent));
        let rules = self.rules.iter().map(|(path, access)| (path.as_path(), *access));
        rules.filter(move |(path, access)| inherited(path) != *access)
    }

    /// The links that lie outside every granted folder.
    pub fn loose_links(&self) -> impl Iterator<Item = (&PathBuf, &PathBuf)> {
        self.links.iter().filter(|(link, _)| self.access_to(link) == Access::None)
    }
}
