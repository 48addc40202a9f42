//! What a prompt does to a commit's files. Its `apply` is really run, in a sandbox, on a scratch copy.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs,
    io::Read,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::Result;
use git2::{Repository, StatusOptions, StatusShow, build::CheckoutBuilder};
use tempfile::TempDir;
use thunderjar_agents::set_up::{lost_with, read};
use thunderjar_common::{
    paths::PathGlob,
    plan::{Asset, Install},
};
use thunderjar_worker::{Sandbox, try_in_folder};

use super::{Assets, repository_files::Committed};
use crate::{checkout::Checkout, local::Machine};

/// Where a worktree differs from its commit. `None` stands for a file that is gone.
pub type Changes = BTreeMap<PathBuf, Option<Vec<u8>>>;

pub struct Effects<'a> {
    checkout: &'a Checkout,
    assets: &'a Assets,
    /// Made for the first `apply`. It holds `None` on a machine without a sandbox.
    scratch: Option<Option<Scratch>>,
}

struct Scratch {
    repo: Repository,
    sandbox: Sandbox,
    folder: TempDir,
}

impl<'a> Effects<'a> {
    pub fn new(checkout: &'a Checkout, assets: &'a Assets) -> Self {
        Self { checkout, assets, scratch: None }
    }

    fn bytes_of(&self, asset: &Asset) -> Result<(PathBuf, Vec<u8>)> {
        let mut bytes = Vec::new();
        self.assets.copy_of(&asset.blob)?.read_to_end(&mut bytes)?;
        Ok((asset.path.as_path().to_owned(), bytes))
    }

    /// `own` are the base's own set-up files. `None` where `apply` needs more than a bare copy has, such as
    /// what `setup` makes or a run's variables. The runs then show what it left.
    pub fn of(
        &mut self,
        install: &Install,
        base: &Committed,
        own: &[PathBuf],
    ) -> Result<Option<Changes>> {
        let removed = PathGlob::set(&install.remove)?;
        let mut changes = Changes::from_iter(
            own.iter().filter(|it| removed.is_match(it)).map(|it| (it.clone(), None)),
        );
        let missing = install
            .missing_files
            .iter()
            .filter(|it| base.tree.get_path(it.path.as_path()).is_err());
        for file in install.files.iter().chain(missing) {
            let (path, bytes) = self.bytes_of(file)?;
            changes.insert(path, Some(bytes));
        }
        if let Some(command) = &install.apply {
            let laid = install.assets.iter().map(|it| self.bytes_of(it)).collect::<Result<_>>()?;
            let scratch = self.scratch.get_or_insert_with(|| Scratch::new(self.checkout).ok());
            let applied =
                scratch.as_ref().and_then(|it| it.apply(command, base, &changes, &laid).ok()?);
            let Some(applied) = applied else { return Ok(None) };
            changes = applied;
        }
        let is_there = |path: &Path| changes.get(path).is_some_and(Option::is_some);
        let gone = changes.iter().filter(|(_, new)| new.is_none());
        let lost = Vec::from_iter(gone.flat_map(|(path, _)| lost_with(base, path, is_there)));
        changes.retain(|path, new| new.is_some() && *new != read(base, path).map(|old| old.bytes));
        changes.extend(lost.into_iter().map(|path| (path, None)));
        Ok(Some(changes))
    }
}

impl Scratch {
    fn new(checkout: &Checkout) -> Result<Self> {
        let (sandbox, folder) = (Machine::default().probe(checkout)?, tempfile::tempdir()?);
        let work = folder.path().join("work");
        fs::create_dir(&work)?;
        // Apart from the worktree, where the command could write to it.
        let mut repo = Repository::init(folder.path().join("git"))?;
        repo.set_workdir(&work, false)?;
        repo.odb()?.add_disk_alternate(&checkout.git_dir.join("objects").to_string_lossy())?;
        Ok(Self { repo, sandbox, folder })
    }

    /// `laid` are there only while the command runs.
    fn apply(
        &self,
        command: &str,
        base: &Committed,
        before: &Changes,
        laid: &BTreeMap<PathBuf, Vec<u8>>,
    ) -> Result<Option<Changes>> {
        let work = self.folder.path().join("work");
        let mut afresh = CheckoutBuilder::new();
        afresh.force().remove_untracked(true).remove_ignored(true).disable_filters(true);
        self.repo
            .checkout_tree(self.repo.find_tree(base.tree.id())?.as_object(), Some(&mut afresh))?;
        let files = before
            .iter()
            .map(|(path, new)| (path, new.as_ref()))
            .chain(laid.iter().map(|(path, it)| (path, Some(it))));
        for (path, bytes) in files {
            put(&work, path, bytes)?;
        }
        // A variable that only a run has must not pass for an empty one.
        if !try_in_folder(&self.sandbox, &work, &format!("set -u\n{command}"))? {
            return Ok(None);
        }
        let mut options = StatusOptions::new();
        options.show(StatusShow::Workdir).include_untracked(true).recurse_untracked_dirs(true);
        let statuses =
            self.repo.statuses(Some(options.include_ignored(true).recurse_ignored_dirs(true)))?;
        let paths =
            statuses.iter().map(|entry| PathBuf::from(OsStr::from_bytes(entry.path_bytes())));
        let state = |path: PathBuf| {
            let full = work.join(&path);
            let target =
                full.read_link().map(|target| target.into_os_string().into_encoded_bytes());
            let read = || {
                full.symlink_metadata()
                    .ok()
                    .filter(fs::Metadata::is_file)
                    .and_then(|_| fs::read(&full).ok())
            };
            let bytes = target.ok().or_else(read);
            (path, bytes)
        };
        Ok(Some(paths.filter(|path| !laid.contains_key(path)).map(state).collect()))
    }
}

/// It follows no link, since a commit's may lead anywhere.
fn put(work: &Path, path: &Path, bytes: Option<&Vec<u8>>) -> Result<()> {
    let parts = Vec::from_iter(path.ancestors().map(|part| work.join(part)));
    let in_the_way = parts
        .iter()
        .rev()
        .skip(1)
        .find(|part| part.symlink_metadata().is_ok_and(|it| !it.is_dir()));
    in_the_way.map(fs::remove_file).transpose()?;
    if let Some(bytes) = bytes {
        fs::create_dir_all(&parts[1])?;
        fs::write(&parts[0], bytes)?;
        fs::set_permissions(&parts[0], fs::Permissions::from_mode(0o755))?;
    }
    Ok(())
}
