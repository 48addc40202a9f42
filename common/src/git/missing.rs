//! Paths whose content a commit does not hold. An empty folder or a pointer file in their place
//! would fail every run through no fault of the agent.

use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::{Odb, Oid};

use crate::result::{ErrorKind, RunError};

pub struct MissingContent {
    pub path: PathBuf,
    pub is_executable: bool,
    pub kind: MissingKind,
}

pub enum MissingKind {
    /// At this commit.
    Submodule(Oid),
    Lfs(LfsPointer),
    /// A partial clone has left it on the remote.
    NotFetched,
    Encrypted,
    /// `working-tree-encoding` asks for other bytes on disk than git stores.
    Reencoded,
}

impl MissingContent {
    pub fn refusal(&self) -> RunError {
        let what = match &self.kind {
            MissingKind::Submodule(_) => {
                "is a submodule that .gitmodules or your clone lacks (`git submodule update --init --recursive` brings it, and `git fetch --unshallow` in it brings older commits)"
            }
            MissingKind::Lfs(_) => {
                "is a Git LFS file that your clone lacks (`git lfs fetch --all` brings it)"
            }
            MissingKind::NotFetched => {
                "has no content in this clone (`git fetch --refetch --no-filter` completes a partial one)"
            }
            MissingKind::Encrypted => "is encrypted with git-crypt",
            MissingKind::Reencoded => "has a `working-tree-encoding` in .gitattributes",
        };
        let message = format!(
            "{} {what}, so Thunderjar cannot check it out; if the tasks do not need it, add it or its folder to `hide` in the config",
            self.path.display()
        );
        RunError::new(ErrorKind::Unsupported, message)
    }
}

pub struct LfsPointer {
    sha256: String,
    pub size: u64,
}

impl LfsPointer {
    /// `None` for a blob that is the content itself.
    pub(super) fn read(objects: &Odb, blob: Oid) -> Result<Option<Self>> {
        const LONGEST_POINTER: usize = 1023;
        if objects.read_header(blob)?.0 > LONGEST_POINTER {
            return Ok(None);
        }
        Ok(str::from_utf8(objects.read(blob)?.data()).ok().and_then(Self::parse))
    }

    fn parse(text: &str) -> Option<Self> {
        let value = |key| text.lines().find_map(|line| line.strip_prefix(key));
        let is_hash =
            |hash: &&str| hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        value("version https://")?;
        Some(Self {
            sha256: value("oid sha256:").filter(is_hash)?.into(),
            size: value("size ")?.parse().ok()?,
        })
    }

    /// Where git-lfs keeps the content, below its storage folder.
    pub fn path_in(&self, storage: &Path) -> PathBuf {
        let hash = &self.sha256;
        storage.join("objects").join(&hash[..2]).join(&hash[2..4]).join(hash)
    }
}
