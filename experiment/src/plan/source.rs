//! How a fleet's workers get a plan's commits: from a remote, and from a bundle of what it lacks.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    io::{Seek, Write},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use git2::{Oid, Repository};
use thunderjar_common::{
    git::{borrow_objects, git_command},
    ids::BlobId,
    plan::{Origin, Plan},
};

use super::Assets;
use crate::{Event, Monitor, checkout::Checkout};

/// What takes the place of the checkout in a plan for a fleet.
pub struct RemoteSource {
    checkout: Origin,
    origin: Origin,
    bundle: Option<BlobId>,
}

impl RemoteSource {
    pub fn give_to(&self, plan: &mut Plan) {
        let sources = plan.environments.iter_mut().map(|environment| &mut environment.source);
        for source in sources.filter(|source| source.origin == self.checkout) {
            (source.origin, source.bundle) = (self.origin.clone(), self.bundle.clone());
        }
    }

    /// `url` is the user's choice of remote, if they made one.
    pub fn for_plan(
        checkout: &Checkout,
        plan: &Plan,
        url: Option<&str>,
        assets: &mut Assets,
        monitor: &Monitor,
    ) -> Result<Self> {
        let remotes = checkout.remotes();
        let url = url.or(remotes.first().map(|(_, url)| url.as_str()));
        let on_remote = match url {
            Some(url) => tips_on_remote(
                checkout,
                url,
                remotes.iter().find(|remote| remote.1 == url).map(|remote| remote.0.as_str()),
                monitor,
            )?,
            None => BTreeSet::new(),
        };
        ensure!(
            url.is_some() || !checkout.repo.is_shallow(),
            "this shallow clone has no remote to fill in its history; pass --repo URL"
        );
        let mut walk = checkout.repo.revwalk()?;
        let (local, mut wanted) = (Origin::Local(checkout.git_dir.clone()), BTreeSet::new());
        let sources = plan.environments.iter().map(|environment| &environment.source);
        for (index, source) in sources.enumerate().filter(|(_, source)| source.origin == local) {
            for commit in plan.commits_in(index) {
                wanted.insert(Oid::from_str(source.files_of(commit).as_str())?);
            }
        }
        wanted.iter().try_for_each(|&commit| walk.push(commit))?;
        on_remote.iter().try_for_each(|&tip| walk.hide(tip))?;
        let missing: Vec<_> = walk.flatten().filter(|commit| wanted.contains(commit)).collect();
        let bundle = (!missing.is_empty())
            .then(|| bundle(checkout, &missing, &on_remote, assets))
            .transpose()?;
        Ok(Self {
            checkout: local,
            origin: url.map_or(Origin::Bundle, |url| Origin::Remote(for_workers(checkout, url))),
            bundle,
        })
    }
}

/// The commits that the remote is known to have, of those that we have too.
fn tips_on_remote(
    checkout: &Checkout,
    url: &str,
    name: Option<&str>,
    monitor: &Monitor,
) -> Result<BTreeSet<Oid>> {
    let repo = &checkout.repo;
    let commit_of = |id: Oid| Some(repo.find_object(id, None).ok()?.peel_to_commit().ok()?.id());
    let mut git = git_command(&checkout.git_dir);
    git.args(["ls-remote", "--heads", "--tags", "--", url])
        .current_dir(&checkout.root)
        .stderr(Stdio::null());
    let listing = git.output().context("cannot run git; install it")?;
    if !listing.status.success() {
        let url = for_workers(checkout, url);
        ensure!(
            !url.starts_with('.') && url.contains(['/', ':']),
            "{url} is no repository; give --repo a URL or a path that the workers can fetch"
        );
        monitor.send(Event::Warning(&format!(
            "git cannot read {url} from here. Unless the workers can, every run will end in ERROR; check --repo and `repo` in the config")));
    }
    let text = String::from_utf8_lossy(&listing.stdout);
    let listed: HashMap<_, _> = text
        .lines()
        .filter_map(|line| line.split_once('\t'))
        .filter_map(|(id, name)| Some((name, Oid::from_str(id).ok()?)))
        .collect();
    // Our last fetch of a branch stands in where it has moved on to commits that we lack, and for
    // all of them where only the workers can reach the remote.
    let stands_in = |tracking: &git2::Reference| {
        let branch = String::from_utf8_lossy(tracking.name_bytes())
            .splitn(4, '/')
            .last()
            .map(|branch| format!("refs/heads/{branch}"));
        let has_moved = branch
            .and_then(|branch| listed.get(branch.as_str()))
            .is_some_and(|&id| commit_of(id).is_none());
        !listing.status.success() || name.is_some() && has_moved
    };
    let fetched =
        repo.references_glob(&format!("refs/remotes/{}/*", name.unwrap_or("*")))?.flatten();
    let tips = fetched
        .filter(stands_in)
        .filter_map(|tracking| tracking.target())
        .chain(listed.values().copied());
    Ok(tips.filter_map(commit_of).collect())
}

/// Workers use their own credentials, so one in the URL is dropped, and never stored.
fn for_workers(checkout: &Checkout, url: &str) -> String {
    if let Some((scheme, rest)) =
        url.split_once("://").filter(|(scheme, _)| scheme.starts_with("http"))
    {
        let host_starts = rest
            .split('/')
            .next()
            .and_then(|authority| authority.rfind('@'))
            .map_or(0, |at| at + 1);
        return format!("{scheme}://{}", &rest[host_starts..]);
    }
    checkout
        .root
        .join(url)
        .canonicalize()
        .map_or_else(|_| url.to_owned(), |path| path.to_string_lossy().into_owned())
}

/// A bundle needs refs. They are made in a scratch repository, to leave the user's alone.
fn bundle(
    checkout: &Checkout,
    commits: &[Oid],
    on_remote: &BTreeSet<Oid>,
    assets: &mut Assets,
) -> Result<BlobId> {
    let scratch = tempfile::tempdir()?;
    Repository::init_bare(scratch.path())?;
    borrow_objects(scratch.path(), &checkout.git_dir)?;
    let mut revisions = tempfile::tempfile()?;
    for commit in commits {
        fs::write(scratch.path().join(format!("refs/heads/c{commit}")), format!("{commit}\n"))?;
        writeln!(revisions, "refs/heads/c{commit}")?;
    }
    on_remote.iter().try_for_each(|tip| writeln!(revisions, "^{tip}"))?;
    revisions.rewind()?;
    let written = assets.add_written(|file| {
        let mut git = git_command(scratch.path());
        let output = git
            .args(["bundle", "create", "--quiet", "-", "--stdin"])
            .stdin(revisions)
            .stdout(file.try_clone()?)
            .output()?;
        if output.status.success() {
            Ok(())
        } else {
            Err(std::io::Error::other(String::from_utf8_lossy(&output.stderr)))
        }
    });
    written.context("cannot bundle the commits that the remote lacks; push them")
}
