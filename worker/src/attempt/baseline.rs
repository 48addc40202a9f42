//! Brings a slot to a run's baseline: checkout, setup, then the prompt. Each stage ends in a
//! snapshot, so later runs only restore.

use std::{
    fs,
    path::Path,
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use anyhow::{Context, Result};
use git2::Oid;
use thunderjar_common::{
    ids::Digest,
    paths::PathGlob,
    plan::Install,
    process::EnvVars,
    result::{ErrorKind, RunError},
};

use super::{
    lifecycle::Attempt, mirrors, seed, set_up::digest_of_changes, variables::RUN_VARIABLES,
};
use crate::{
    files::{Beneath, Kind, Node, Overlay},
    measure::{ASIDE, lay_assets},
    steps::{Step, Stopped},
    workspace::{Area, BaseFiles, Downloads, Snapshot, SnapshotEntry, Tracking},
};

/// Tests that make repositories of their own take one for granted.
const GIT_IDENTITY: &str = "[user]\n\tname = Thunderjar\n\temail = thunderjar@localhost\n";

/// The git trees that a stage starts from.
struct Trees {
    /// The one whose objects the worktree's `.git` was first given.
    checkout: Oid,
    previous: Oid,
}

impl Attempt<'_> {
    /// Returns the baseline's snapshot and its key.
    pub(super) fn reach_baseline(&mut self) -> Result<(Arc<Snapshot>, Digest)> {
        let reached = match self.build_or_restore() {
            Err(error) if !error.is::<RunError>() && !error.is::<Stopped>() => {
                self.shell.log.note(&format!("starting the slot afresh: {error:#}"));

                self.slot.wipe()?;
                self.build_or_restore()
            }
            other => other,
        };

        self.slot.warm_for = reached.is_ok().then(|| self.spec.task.commit.clone());
        reached
    }

    fn build_or_restore(&mut self) -> Result<(Arc<Snapshot>, Digest)> {
        let (environment, install) = (&self.spec.environment, &self.spec.arm.install);
        // Passed values are left out: a renewed token should not cost a new setup.
        let mut settings = self.variables.open_setup.clone();
        let passed = [&environment.pass_env, &environment.setup_pass_env];
        passed.into_iter().flatten().for_each(|name| drop(settings.remove(name.as_str())));
        let definition =
            (&environment.setup, settings, passed, &environment.sandbox, self.host.sandbox.kind());
        let setup = Digest::of(&(
            self.host.data.cache_for(self.spec),
            definition,
            &environment.hidden,
            environment.history,
            &environment.cache,
            Vec::from_iter(self.host.sandbox.mirrors().iter().map(|file| &file.public_text)),
        ));
        let setup_key = Digest::of(&(&setup, &self.spec.task.commit));

        let apply_variables = self.apply_variables();
        let of_run: Vec<_> = RUN_VARIABLES.iter().map(|&name| apply_variables.get(name)).collect();
        let key = if *install == Install::default() {
            setup_key.clone()
        } else {
            Digest::of(&(&setup_key, install, of_run, &environment.network))
        };
        if let Some(snapshot) = self.restore(&key)? {
            return Ok((snapshot, key));
        }
        let mut snapshot = match self.restore(&setup_key)? {
            Some(snapshot) => snapshot,
            None => self.set_up(setup_key.clone(), setup)?,
        };
        if key != setup_key {
            snapshot = self.install_prompt(&snapshot, key.clone(), &apply_variables)?;
        }
        Ok((snapshot, key))
    }

    /// A prompt is installed once for many runs, so `apply` learns only what it asks for by name.
    fn apply_variables(&self) -> EnvVars {
        let command = self.spec.arm.install.apply.as_deref().unwrap_or_default();
        let mut variables = self.variables.apply.clone();
        let asked_for = RUN_VARIABLES.into_iter().filter(|name| command.contains(name));
        variables.extend(
            asked_for
                .filter_map(|name| Some((name.to_owned(), self.variables.run.get(name)?.clone()))),
        );
        variables
    }

    fn restore(&mut self, key: &Digest) -> Result<Option<Arc<Snapshot>>> {
        let Some(snapshot) = self.slot.snapshots.get(key) else { return Ok(None) };
        self.cache
            .repo
            .find_tree(snapshot.baseline()?)
            .context("the clone has lost the baseline")?;
        self.slot.restore(&snapshot.root, &self.cache.repo)?;
        Ok(Some(snapshot))
    }

    fn set_up(&mut self, key: Digest, setup: Digest) -> Result<Arc<Snapshot>> {
        let (environment, commit) =
            (&self.spec.environment, Oid::from_str(self.spec.task.commit.as_str())?);
        let materialized =
            Oid::from_str(self.spec.environment.source.files_of(&self.spec.task.commit).as_str())?;
        let BaseFiles { tree, mut files, attributes } =
            BaseFiles::of(&self.cache.repo, materialized, &environment.hidden)?;
        let tracked = files.clone();
        if !environment.cache.is_empty()
            && let Some(ancestor) =
                seed::nearest_ancestor(self.slot, &self.cache.repo, &setup, commit)
        {
            seed::plant(&mut files, ancestor.work(), &environment.cache);
        }
        self.slot.restore(&self.empty_areas_around(files), &self.cache.repo)?;
        let git_config = self.slot.area(Area::Home).join(".gitconfig");
        if !git_config.is_symlink() {
            fs::write(git_config, GIT_IDENTITY)?;
        }
        let work = self.slot.area(Area::Work);
        self.cache.create_git_dir(&work, commit, tree, &attributes, environment.history)?;
        if let Some(command) = &environment.setup {
            self.cache.commit_baseline(&work, commit, tree, tree, environment.history)?;
            let (downloads, home) =
                (Downloads(self.host.data.downloads_for(self.spec)), self.slot.area(Area::Home));
            let _first_turn = downloads.await_first_setup(&self.shell.stop)?;
            let lent = downloads.copy_into(&home, &self.cache.repo, commit)?;
            let lent_mirrors = self.host.sandbox.mirrors();
            mirrors::lend(lent_mirrors, &home)?;
            self.run_setup(command)?;
            mirrors::take_tokens_back(
                lent_mirrors,
                &self.variables.mirror_tokens,
                &home,
                &work.with_file_name(""),
                |path, bytes| {
                    let node =
                        path.strip_prefix(Area::Work.name()).ok().and_then(|it| tracked.get(it));
                    node.is_some_and(|it| {
                        self.slot.contents(&self.cache.repo).read(it).is_ok_and(|it| it == bytes)
                    })
                },
            )?;
            downloads.collect_from(&home, commit, &lent)?;
        }
        let entry =
            SnapshotEntry { key, commit: self.spec.task.commit.clone(), setup: Some(setup) };
        self.seal(entry, &tracked, Trees { checkout: tree, previous: tree }, None)
    }

    /// So that `setup` can ask for the dependencies of that time.
    pub(super) fn with_base_date(&self, variables: &EnvVars) -> Result<EnvVars> {
        let commit = self.cache.repo.find_commit(Oid::from_str(self.spec.task.commit.as_str())?)?;
        let time =
            UNIX_EPOCH + Duration::from_secs(commit.time().seconds().clamp(0, 1 << 36) as u64);
        let date = (
            "THUNDERJAR_BASE_DATE".to_owned(),
            humantime::format_rfc3339_seconds(time).to_string(),
        );
        Ok([date].into_iter().chain(variables.clone()).collect())
    }

    fn run_setup(&self, command: &str) -> Result<()> {
        let (variables, timeout) =
            (&self.with_base_date(&self.variables.setup)?, self.spec.environment.timeouts.setup);
        self.shell.prepare(&Step { name: "setup", command, variables, timeout }, ErrorKind::Setup)
    }

    /// What the config grants below the user's HOME is linked into the run's, where tools look.
    fn empty_areas_around(&self, work: Node) -> Node {
        let mut root = Node::default();
        let entries = Area::ALL.map(|area| (area.name().into(), Node::default()));
        root.entries_mut().into_iter().for_each(|root| root.extend(entries.clone()));
        let extra = &self.spec.environment.sandbox;
        for path in extra.read.iter().chain(&extra.write) {
            let real = self.host.sandbox.expand_home(path);
            let below_home = path
                .strip_prefix("~")
                .ok()
                .filter(|rest| rest.file_name().is_some() && real.exists());
            if let Some(node) =
                below_home.and_then(|rest| root.make(Path::new(Area::Home.name()).join(rest)))
            {
                *node = Node::fresh(Kind::Link(real.into()), 0o777);
            }
        }
        root.entries_mut().map(|root| root.insert(Area::Work.name().into(), work));
        root
    }

    fn install_prompt(
        &mut self,
        after_setup: &Snapshot,
        key: Digest,
        variables: &EnvVars,
    ) -> Result<Arc<Snapshot>> {
        let (install, repo) = (&self.spec.arm.install, &self.cache.repo);
        let (work, aside) = (self.slot.area(Area::Work), self.slot.private(ASIDE));
        let (worktree, own_instructions) = (Beneath::open(&work)?, PathGlob::set(&install.remove)?);
        let tracking = after_setup.tracking(&self.slot.contents(repo))?;
        let mut doomed = Vec::new();
        let enters = |folder: &Path| tracking.enters(folder) || own_instructions.is_match(folder);
        after_setup.work().visit(&enters, &mut |path, _| {
            doomed.extend(own_instructions.is_match(path).then(|| path.to_owned()));
        });
        doomed.iter().try_for_each(|path| worktree.remove_with_empty_folders(path))?;
        let missing = install
            .missing_files
            .iter()
            .filter(|it| after_setup.work().get(it.path.as_path()).is_none());
        for file in install.files.iter().chain(missing) {
            worktree.write(
                file.path.as_path(),
                &fs::read(self.host.assets.path(&file.blob))?,
                if file.executable { 0o755 } else { 0o644 },
            )?;
        }
        if let Some(command) = &install.apply {
            lay_assets(
                &mut Overlay::begin(&work, aside.clone())?,
                &install.assets,
                &self.host.assets,
            )?;
            let step = Step {
                name: "apply",
                command,
                variables,
                timeout: self.spec.environment.timeouts.hook,
            };
            self.shell.prepare(&step, ErrorKind::Apply)?;
            Overlay::lift(&work, &aside, false)?;
        }
        let entry = SnapshotEntry { key, commit: self.spec.task.commit.clone(), setup: None };
        let trees = Trees {
            checkout: Oid::from_bytes(&after_setup.checkout)?,
            previous: after_setup.baseline()?,
        };
        self.seal(entry, after_setup.work(), trees, Some(&after_setup.root))
    }

    /// Commits what a stage did to the worktree, which was `before`, and takes its snapshot.
    fn seal(
        &mut self,
        entry: SnapshotEntry,
        before: &Node,
        trees: Trees,
        without_prompt: Option<&Node>,
    ) -> Result<Arc<Snapshot>> {
        let (repo, work) = (&self.cache.repo, self.slot.area(Area::Work));
        self.slot.refresh_work(&|_| true)?;
        let worktree = Beneath::open(&work)?;
        let read = |path: &Path, _: &Node| Ok(worktree.read(path, u64::MAX)?.unwrap_or_default());
        let tracking = Tracking::new(repo, trees.previous, self.slot.work(), &read)?;
        let tree = tracking.write_tree(repo, &worktree, before, self.slot.work())?;
        let commit = Oid::from_str(entry.commit.as_str())?;
        self.cache.commit_baseline(
            &work,
            commit,
            trees.checkout,
            tree,
            self.spec.environment.history,
        )?;
        let snapshot = self.slot.snapshot(entry, trees.checkout, tree, |slot, root| {
            digest_of_changes(without_prompt.unwrap_or(root), root, &slot.contents(repo))
        })?;
        // What a snapshot leaves out must be gone for the first run too.
        self.slot.restore(&snapshot.root, repo)?;
        Ok(snapshot)
    }
}
