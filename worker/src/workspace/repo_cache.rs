//! The worker's own copy of a repository. No run can read it.

use std::{
    fs::{
        File, {self},
    },
    io::{Read, Seek, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use git2::{Oid, Repository, RepositoryOpenFlags};
use thunderjar_common::{
    blobs::BlobDir,
    git::{borrow_objects, git_command},
    held_folder::HeldFolder,
    ids::CommitId,
    plan::{Origin, Source},
    words::clip,
};

use super::layout::touch;
use crate::sandbox::StopFlag;

const FETCH_TIMEOUT: Duration = Duration::from_mins(30);

pub struct RepoCache {
    pub repo: Repository,
    /// The origin, if its objects and tags are read in place.
    local_origin: Option<HeldFolder>,
}

impl RepoCache {
    /// Opens the clone in `folder`, and fetches if it lacks `commit`.
    pub fn with_commit(
        folder: &Path,
        source: &Source,
        commit: &CommitId,
        assets: &BlobDir,
        stop: &StopFlag,
    ) -> Result<Self> {
        fs::create_dir_all(folder)?;
        touch(folder)?;
        let git_dir = folder.join("git");
        // A commit can be present without its files, after a broken fetch. This marks a whole one.
        let marker = format!("refs/thunderjar/{commit}");
        let open = || {
            Repository::open_ext(
                &git_dir,
                RepositoryOpenFlags::NO_SEARCH | RepositoryOpenFlags::BARE,
                [""; 0],
            )
        };
        let oid = Oid::from_str(commit.as_str())?;
        let whole =
            |repo: &Repository| git_dir.join(&marker).exists() && repo.find_commit(oid).is_ok();
        let local_origin = match &source.origin {
            Origin::Local(path) => Some(HeldFolder::open(path).with_context(|| {
                format!("cannot open {}; resume the batch in its checkout", path.display())
            })?),
            _ => None,
        };
        if let Some(repo) = open().ok().filter(whole) {
            return Ok(Self { repo, local_origin });
        }
        let lock = File::create(folder.join("lock"))?;
        lock.lock()?;
        if !open().is_ok_and(|repo| whole(&repo)) {
            Repository::init_bare(&git_dir)?;
            fetch(&git_dir, source, commit, assets, stop)?;
            // Git refuses a ref to a missing object, and checks every ref before each fetch.
            open()?.reference(&marker, oid, true, "").with_context(|| {
                format!("the repository has no commit {}; push it, or submit again", commit.short())
            })?;
        }
        Ok(Self { repo: open()?, local_origin })
    }

    /// Keeps the origin's objects readable if it has been renamed since this was opened.
    pub fn follow_origin(&mut self) -> Result<()> {
        if let Some(origin) = self.local_origin.as_ref().and_then(HeldFolder::moved_to) {
            borrow_objects(self.repo.path(), &origin)?;
            self.repo = Repository::open_bare(self.repo.path())?;
        }
        Ok(())
    }

    /// The standard output of a git command that reads `input`.
    fn output(git_dir: &Path, arguments: &[&std::ffi::OsStr], input: &str) -> Result<String> {
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input.as_bytes())?;
        stdin.rewind()?;
        let output = git_command(git_dir)
            .args(arguments)
            .stdin(stdin)
            .process_group(0)
            .output()
            .context("cannot run git; install it")?;
        ensure!(
            output.status.success(),
            "git failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Writes `pack-<name>.pack` and its index into `folder`, with exactly the objects that the
    /// `revisions` (one a line, as for `git rev-list`) reach.
    pub fn pack(&self, revisions: &str, folder: &Path, name: &str) -> Result<()> {
        let prefix = folder.join("new");
        // Searching for deltas would cost far more time than the space is worth.
        let options = "-c pack.writeReverseIndex=false -c pack.packSizeLimit=0 pack-objects -q --revs --window=0 --compression=1 --delta-base-offset";
        let arguments: Vec<_> =
            options.split(' ').map(AsRef::as_ref).chain([prefix.as_os_str()]).collect();
        let hash = Self::output(self.repo.path(), &arguments, revisions)?;
        for ending in ["pack", "idx"] {
            fs::rename(
                folder.join(format!("new-{}.{ending}", hash.trim())),
                folder.join(format!("pack-{name}.{ending}")),
            )?;
        }
        Ok(())
    }

    /// The tags of `commit` and its ancestors, in the form of a `packed-refs` file.
    pub fn tags_up_to(&self, commit: Oid) -> Result<String> {
        let arguments = [
            "for-each-ref",
            "--format=%(objectname) %(refname)",
            "--merged",
            &commit.to_string(),
            "refs/tags",
        ];
        let origin = self.local_origin.as_ref().map(HeldFolder::path);
        Self::output(
            origin.as_deref().unwrap_or(self.repo.path()),
            &arguments.map(AsRef::as_ref),
            "",
        )
    }
}

fn fetch(
    git_dir: &Path,
    source: &Source,
    commit: &CommitId,
    assets: &BlobDir,
    stop: &StopFlag,
) -> Result<()> {
    let fetch_from = |from: &std::ffi::OsStr, refspecs: &[&str]| {
        let mut git = git_command(git_dir);
        git.args([
            "-c",
            "http.lowSpeedLimit=1",
            "-c",
            "http.lowSpeedTime=60",
            "-c",
            "fetch.unpackLimit=1",
        ]);
        run_until_stopped(
            git.args(["fetch", "--quiet", "--prune", "--no-tags", "--"]).arg(from).args(refspecs),
            stop,
        )
    };
    match &source.origin {
        Origin::Local(origin) => borrow_objects(git_dir, origin)?,
        Origin::Remote(url) => fetch_from(
            url.as_ref(),
            &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"],
        )
        .with_context(|| {
            format!(
                "cannot fetch {url}; give this worker git credentials for it, or submit with --repo"
            )
        })?,
        Origin::Bundle => {}
    }
    if let Some(bundle) = &source.bundle {
        fetch_from(assets.path(bundle).as_ref(), &["+refs/heads/*:refs/bundled/*"])
            .context("cannot read the plan's git bundle")?;
    }
    if let Origin::Remote(url) = &source.origin
        && Repository::open_bare(git_dir)?.find_commit(Oid::from_str(commit.as_str())?).is_err()
    {
        // It may be on no branch, as the head of a pull request is.
        fetch_from(url.as_ref(), &[commit.as_str()])?;
    }
    Ok(())
}

fn run_until_stopped(git: &mut Command, stop: &StopFlag) -> Result<()> {
    let mut errors = tempfile::tempfile()?;
    let mut child = git
        .stdout(Stdio::null())
        .stderr(errors.try_clone()?)
        .process_group(0)
        .spawn()
        .context("cannot run git; install it")?;
    let started = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if stop.is_raised() || started.elapsed() > FETCH_TIMEOUT {
            rustix::process::kill_process_group(
                rustix::process::Pid::from_child(&child),
                rustix::process::Signal::TERM,
            )?;
            child.wait()?;
            bail!("git did not finish in time");
        }
        std::thread::sleep(Duration::from_millis(5));
    };
    let mut text = Vec::new();
    errors.rewind()?;
    errors.read_to_end(&mut text)?;
    ensure!(status.success(), "{}", clip(String::from_utf8_lossy(&text).trim(), 2000));
    Ok(())
}
