//! Where workers get an environment's commits.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use thunderjar_proto::Wire;

use crate::ids::{BlobId, CommitId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    pub origin: Origin,
    /// A git bundle of the commits that the origin lacks.
    pub bundle: Option<BlobId>,
    /// For each base with submodules or LFS files, a child of it that holds them as ordinary files.
    pub materialized: BTreeMap<CommitId, CommitId>,
}

impl From<Origin> for Source {
    fn from(origin: Origin) -> Self {
        Self { origin, bundle: None, materialized: BTreeMap::new() }
    }
}

impl Source {
    /// The commit that has all the files of `base`.
    pub fn files_of<'a>(&'a self, base: &'a CommitId) -> &'a CommitId {
        self.materialized.get(base).unwrap_or(base)
    }

    pub(super) fn for_base(&self, base: &CommitId) -> Self {
        let materialized =
            self.materialized.get(base).map(|materialized| (base.clone(), materialized.clone()));
        Self {
            origin: self.origin.clone(),
            bundle: self.bundle.clone(),
            materialized: materialized.into_iter().collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    /// A git directory on the worker's own machine, whose objects it reads in place.
    Local(PathBuf),
    /// Anything that `git fetch` accepts.
    Remote(String),
    /// The bundle holds everything.
    Bundle,
}

impl Origin {
    /// Where it is on the worker's own machine, if it is there.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Local(path) => Some(path),
            Self::Remote(url) => {
                Some(Path::new(url.trim_start_matches("file://"))).filter(|path| path.is_absolute())
            }
            Self::Bundle => None,
        }
    }
}
