//! The user's checkout: where it is, and what it is called.

use anyhow::ensure;
use git2::ObjectFormat;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use git2::Repository;
use thunderjar_common::ids::{CommitId, ProjectId, UserName};

use crate::local::DataFolders;

pub struct Checkout {
    pub repo: Repository,
    pub root: PathBuf,
    /// Shared by all the repository's worktrees.
    pub git_dir: PathBuf,
}

impl Checkout {
    pub fn here() -> Result<Self> {
        Self::around(Path::new("."))
    }

    pub fn around(folder: &Path) -> Result<Self> {
        let repo = Repository::discover(folder).map_err(|error| match error.code() {
            git2::ErrorCode::NotFound => anyhow!("this folder is not in a git repository; go to the one under test, or try `thunderjar demo`"),
            _ if error.message().contains("extensions.partialclone") => anyhow!("this partial clone has the old setting `extensions.partialClone`; run `git config remote.origin.promisor true`, with your remote's name, and then `git config --unset extensions.partialClone`"),
            _ => anyhow!("cannot open the git repository: {}", error.message()),
        })?;
        ensure!(
            repo.object_format() == ObjectFormat::Sha1,
            "this repository names its objects by SHA-256, which Thunderjar cannot read; copy its history into an ordinary one with `git fast-export --all` and `git fast-import`"
        );
        let root = repo
            .workdir()
            .context("this repository is bare; work in a checkout of it")?
            .canonicalize()?;
        Ok(Self { git_dir: repo.commondir().canonicalize()?, root, repo })
    }

    /// Its results go where `git clean` cannot reach them.
    pub fn data(&self) -> DataFolders {
        DataFolders::in_folder(self.git_dir.clone())
    }

    /// Every folder that holds this repository's files or history.
    pub fn folders(&self) -> Vec<PathBuf> {
        let names = self.repo.worktrees().ok();
        let names = names
            .iter()
            .flat_map(|names| names.iter_bytes())
            .filter_map(|name| str::from_utf8(name).ok());
        let linked =
            names.filter_map(|name| Some(self.repo.find_worktree(name).ok()?.path().to_owned()));
        let all =
            linked.chain([self.root.clone(), self.git_dir.clone(), self.main_root().to_owned()]);
        // HOME is closed to runs already, apart from the toolchains in it.
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        all.filter(|folder| Some(folder) != home.as_ref()).collect()
    }

    fn main_root(&self) -> &Path {
        self.git_dir.parent().filter(|_| self.git_dir.ends_with(".git")).unwrap_or(&self.root)
    }

    /// Each remote's name and URL, `origin` first.
    pub fn remotes(&self) -> Vec<(String, String)> {
        let names = self.repo.remotes().ok();
        let names = names
            .iter()
            .flat_map(|names| names.iter_bytes())
            .filter_map(|name| str::from_utf8(name).ok());
        let with_url = |name: &str| {
            Some((
                name.to_owned(),
                String::from_utf8(self.repo.find_remote(name).ok()?.url_bytes().to_vec()).ok()?,
            ))
        };
        let mut remotes: Vec<_> = names.filter_map(with_url).collect();
        remotes.sort_by_key(|(name, _)| name != "origin");
        remotes
    }

    pub fn default_project(&self) -> Result<ProjectId> {
        let folder =
            || self.main_root().file_name().unwrap_or_default().to_string_lossy().into_owned();
        let name = self.remotes().first().map_or_else(folder, |(_, url)| project_in_url(url));
        name.parse().context("cannot name the project; set `project` in the config")
    }

    pub fn resolve(&self, revision: &str) -> Result<CommitId> {
        let commit = self.repo.revparse_single(revision).and_then(|object| object.peel_to_commit());
        let commit = commit.map_err(|error| match error.code() {
            _ if revision == "HEAD" => anyhow!("the repository has no commits yet; make one"),
            git2::ErrorCode::Ambiguous => {
                anyhow!("{revision:?} could be several commits; give more of its id")
            }
            _ if self.repo.is_shallow() => anyhow!(
                "this shallow clone has no commit {revision:?}; run `git fetch --unshallow`"
            ),
            _ => anyhow!(
                "this repository has no commit {revision:?}; check it with `git log`, or fetch it"
            ),
        })?;
        Ok(commit.id().to_string().parse()?)
    }
}

/// The same for a repository's SSH and HTTPS URLs: its path on the host.
fn project_in_url(url: &str) -> String {
    let path = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/').map_or(rest, |(_, path)| path),
        None => url.split_once(':').map_or(url, |(_, path)| path),
    };
    path.trim_matches('/').trim_end_matches(".git").trim_end_matches('/').to_owned()
}

/// Who submits and cancels. It is a courtesy between colleagues, not a credential.
pub fn user_name() -> Result<UserName> {
    let in_git = || git2::Config::open_default().ok()?.get_string("user.email").ok();
    let login = || ["USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    let name = std::env::var("THUNDERJAR_USER")
        .ok()
        .or_else(in_git)
        .or_else(login)
        .filter(|name| !name.is_empty());
    Ok(name.unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw())).parse()?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_url_of_a_repository_names_one_project() {
        for url in [
            "git@example.com:team/app.git",
            "https://me:token@example.com/team/app",
            "ssh://git@example.com:22/team/app.git/",
        ] {
            assert_eq!(super::project_in_url(url), "team/app");
        }
    }
}
