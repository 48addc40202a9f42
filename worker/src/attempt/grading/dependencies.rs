//! Runs `setup` again for a patch that changes the dependencies. That runs the agent's code, so it
//! gets no secret of its own and no shared cache, and may not bring in a release of the project.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};
use thunderjar_common::{
    limits::PATCH_FILE_BYTES, paths::PathGlob, toolchains::differ_in_dependencies,
};

use anyhow::Result;
use thunderjar_common::{
    limits::CONFIG_FILE_BYTES,
    plan::AgentStep,
    result::{ErrorKind, FlagKind, RunError},
    shell::Script,
    toolchains::{NAMING_FILES, PackageName, is_source, lists_dependencies},
};

use super::{
    Grading,
    round::{Stage, Subject},
};
use crate::{
    files::{Beneath, Kind},
    steps::Step,
    workspace::{Area, SavedChanges},
};

impl Grading<'_, '_> {
    /// Returns why the changes fail, if they do so here.
    pub(super) fn set_up_again(
        &mut self,
        subject: Subject,
        changes: &SavedChanges,
        stage: Stage,
    ) -> Result<Option<String>> {
        let spec = self.attempt.spec;
        let is_allowed = !matches!(&spec.arm.agent, AgentStep::Patch(given) if !given.needs_setup);
        let Some(setup) = spec.environment.setup.as_ref().filter(|_| is_allowed) else {
            return Ok(None);
        };
        let script = Script::read(setup);
        let is_named = |path: &Path| {
            script
                .commands
                .iter()
                .flat_map(|command| &command.words)
                .any(|word| path == word.text.trim_start_matches("./"))
        };
        let work = Beneath::open(&self.attempt.slot.area(Area::Work))?;
        let changes_dependencies = changes.paths().any(|path| {
            let now = || work.read(path, PATCH_FILE_BYTES).ok().flatten().unwrap_or_default();
            (lists_dependencies(path) || is_named(path))
                && differ_in_dependencies(path, &self.in_baseline(path), &now())
        });
        if !changes_dependencies && stage == Stage::Hidden {
            return Ok(None);
        }
        let failure = self.run_setup_on_patch(setup)?;
        // Among an agent's own files, the commands would have decided by themselves.
        if stage == Stage::Commands {
            return Ok(None);
        }
        let Some(failure) = failure else {
            self.lay_kept_files(changes)?;
            self.lay_solutions_tests()?;
            let copy = if subject == Subject::Solution || self.is_solution() {
                None
            } else {
                self.published_copy(changes)?
            };
            return Ok(copy.map(|path| {
                format!(
                    "the patch installs a published copy of this very project: {}",
                    path.display()
                )
            }));
        };
        self.attempt.shell.log.note("trying setup again without the patch");
        self.return_to_baseline()?;
        // Without its token, a mirror refuses a new dependency whatever that is.
        if self.run_setup(setup)?.is_none() && self.attempt.variables.mirror_tokens.is_empty() {
            return Ok(Some(format!("with the patch, {failure}")));
        }
        if subject == Subject::Patch {
            let problem = "its new dependencies may be missing: `setup` must work when it runs a second time, with no `setupPassEnv` or token of a mirror, and it does not";
            self.execution.flag(FlagKind::SetupNotRepeated, problem);
            self.setup_problem = Some(problem.to_owned());
        }
        // It may still get as far as the dependencies.
        self.lay_on_baseline(subject, changes, stage)?;
        self.run_setup_on_patch(setup)?;
        self.lay_solutions_tests().map(|()| None)
    }

    /// `setup` makes such files too, and the agent's come after its own.
    fn lay_kept_files(&self, changes: &SavedChanges) -> Result<()> {
        let globs = PathGlob::set(&self.attempt.spec.task.keep)?;
        let work = Beneath::open(&self.attempt.slot.area(Area::Work))?;
        let mut kept = changes
            .changes
            .iter()
            .filter(|it| it.path().ancestors().any(|part| globs.is_match(part)));
        Ok(kept.try_for_each(|change| changes.lay(change, &work))?)
    }

    /// It has the open network, so a script that the patch adds could fetch the fix. What it does to
    /// the project's source files is therefore undone.
    fn run_setup_on_patch(&mut self, command: &str) -> Result<Option<String>> {
        let before = self.attempt.save_changes(self.baseline, "before-setup")?;
        let failure = self.run_setup(command)?;
        let after = self.attempt.save_changes(self.baseline, "after-setup")?;
        let [laid, found] = [&before, &after]
            .map(|all| HashMap::<_, _>::from_iter(all.changes.iter().map(|it| (it.path(), it))));
        let slot = &*self.attempt.slot;
        let (contents, work) =
            (slot.contents(&self.attempt.cache.repo), Beneath::open(&slot.area(Area::Work))?);
        let paths: HashSet<_> = before.paths().chain(after.paths()).collect();
        for path in paths.into_iter().filter(|path| is_source(path) && !lists_dependencies(path)) {
            let original =
                self.baseline.work().get(path).filter(|it| !matches!(it.kind, Kind::Link(_)));
            match (laid.get(path), found.get(path), original) {
                // A new time would have it built again.
                (Some(old), Some(new), _)
                    if before.read(old, u64::MAX)? == after.read(new, u64::MAX)? => {}
                (Some(old), ..) => before.lay(old, &work)?,
                (None, _, Some(original)) => {
                    work.write(path, &contents.read(original)?, original.mode)?
                }
                (None, _, None) => {}
            }
        }
        Ok(failure)
    }

    /// Returns how it failed, if it did.
    fn run_setup(&self, command: &str) -> Result<Option<String>> {
        let (variables, timeout) = (
            &self.attempt.with_base_date(&self.attempt.variables.open_setup)?,
            self.attempt.spec.environment.timeouts.setup,
        );
        let ran = self
            .attempt
            .shell
            .prepare(&Step { name: "setup", command, variables, timeout }, ErrorKind::Setup);
        match ran.map_err(anyhow::Error::downcast::<RunError>) {
            Ok(()) => Ok(None),
            Err(Ok(error)) => Ok(Some(error.message)),
            Err(Err(error)) => Err(error),
        }
    }

    /// Where `setup` has newly installed a package that has the name of one which the patch is to.
    fn published_copy(&mut self, changes: &SavedChanges) -> Result<Option<PathBuf>> {
        let (slot, repo) = (&mut *self.attempt.slot, &self.attempt.cache.repo);
        slot.refresh_all()?;
        let (contents, work) = (slot.contents(repo), Beneath::open(&slot.area(Area::Work))?);
        let folders: HashSet<_> =
            changes.paths().flat_map(|path| path.ancestors().skip(1)).collect();
        let mut own = HashMap::new();
        for path in
            folders.into_iter().flat_map(|folder| NAMING_FILES.map(|name| folder.join(name)))
        {
            let Some(node) = self.baseline.work().get(&path) else { continue };
            // A part of the repository may be installed from its own folder, as a copy.
            let local = work.read(&path, CONFIG_FILE_BYTES)?.filter(|_| path.iter().count() > 1);
            own.extend(
                PackageName::in_file(&path, &contents.read(node).unwrap_or_default())
                    .map(|name| (name, local)),
            );
        }
        let mut installed = Vec::new();
        self.baseline.root.differences(
            slot.areas(),
            &|folder| !folder.ends_with(".git"),
            &mut |path, old, new| {
                let is_below = |folder: &str| path.iter().any(|part| part == folder);
                // A download cache may hold a build of the worktree itself.
                let is_installed = match path.file_name().and_then(|name| name.to_str()) {
                    Some("package.json") => is_below("node_modules"),
                    Some("METADATA") => is_below("site-packages"),
                    Some("Cargo.toml" | "go.mod") => path.starts_with(Area::Home.name()),
                    _ => false,
                };
                if new.is_some() && is_installed {
                    installed.push((path.to_owned(), old));
                }
            },
        );
        let areas = Beneath::open(&slot.area(Area::Work).with_file_name(""))?;
        for (path, old) in installed {
            let read =
                |path: &Path| areas.read(path, CONFIG_FILE_BYTES).map(Option::unwrap_or_default);
            let bytes = read(&path)?;
            let Some(local) = PackageName::in_file(&path, &bytes).and_then(|name| own.get(&name))
            else {
                continue;
            };
            let origin =
                String::from_utf8_lossy_owned(read(&path.with_file_name("direct_url.json"))?);
            let was_there = old.is_some_and(|old| contents.read(old).is_ok_and(|old| old == bytes));
            if !(was_there || local.as_ref() == Some(&bytes) || origin.contains("\"dir_info\"")) {
                return Ok(Some(path.iter().skip(1).collect()));
            }
        }
        Ok(None)
    }
}
