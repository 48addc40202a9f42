//! The agent's step: a harness, nothing, or a given patch.

mod ending;

use std::{fs, path::Path, time::Instant};

use anyhow::{Result, ensure};
use thunderjar_common::{
    ids::BlobId,
    plan::{AgentStep, Harness, PresetName},
    result::{ErrorKind, Execution, FlagKind, RunError, SandboxKind, Usage},
    shell::quote,
};

use self::ending::HarnessEnd;
use super::{
    Finished, Ran, Step,
    environment::{TEXT_FILE, USAGE_FILE},
    life::{Attempt, seconds_since},
};
use crate::{
    files::Beneath,
    harness::{
        Credentials, Furnishing, Invocation, Litter, Preset, Reader, Report, VERSION_TIMEOUT,
        is_other_model, remembered_version, version_command,
    },
    sandbox::{Ending, Environment, Watcher},
    workspace::Area,
};

const USAGE_FILE_BYTES: u64 = 64 * 1024;

impl Attempt<'_> {
    pub(super) fn run_agent(&mut self, finished: &mut Finished) -> Result<Option<HarnessEnd>> {
        match &self.spec.arm.agent {
            AgentStep::Harness(harness) => self.run_harness(harness, finished).map(Some),
            AgentStep::Nothing => Ok(None),
            AgentStep::Patch(patch) => self.apply_patch(&patch.blob).map(|()| None),
        }
    }

    fn run_harness(&self, harness: &Harness, finished: &mut Finished) -> Result<HarnessEnd> {
        if let Some((preset, credentials)) =
            Preset::of(harness).zip(self.environments.credentials.as_ref())
        {
            return self.run_preset(harness, preset, credentials, finished);
        }
        let (environment, text) = (&self.environments.harness, &self.spec.task.text);
        let execution = &mut finished.execution;
        let ran = self.start(harness, environment, text, None, execution)?;
        execution.usage =
            Report::default().usage(self.reported_usage()?, &harness.model, &harness.prices);
        Ok(HarnessEnd::of_custom(ran, &execution.usage))
    }

    fn run_preset(
        &self,
        harness: &Harness,
        preset: &'static Preset,
        credentials: &Credentials,
        finished: &mut Finished,
    ) -> Result<HarnessEnd> {
        credentials.check_current()?;
        let (task, execution) = (&self.spec.task, &mut finished.execution);
        let mut run = Furnishing::new(
            self.environments.harness.clone(),
            task.text.clone(),
            [Area::Work, Area::Home].map(|area| self.slot.area(area)),
            self.host.sandbox.kind() != SandboxKind::None,
        );
        run.install(preset, credentials)?;
        let litter = Litter::before_run(preset, self.slot.area(Area::Work));
        let invocation = Invocation::of(preset, &harness.command);
        let ends_with_result = invocation.as_ref().is_none_or(|found| found.is_last);
        let mut reader = Reader::new(preset, &task.text, task.timeout, ends_with_result);

        let ran = self.start(harness, &run.environment, &run.text, Some(&mut reader), execution);
        run.take_back_login()?;
        let ran = ran?;
        let mut report = reader.finish(ran.ending, &self.slot.area(Area::Home));
        execution.usage = report.usage(self.reported_usage()?, &harness.model, &harness.prices);
        litter.sweep()?;

        let program = invocation.as_ref().map_or(preset.program(), |found| &found.program);
        execution.harness_version =
            report.version.take().or_else(|| self.version_of(program, &run.environment));
        execution.answering_model = report.model.take();
        // Cursor gives a name for people to read, which matches no id.
        if let Some(model) = execution.answering_model.clone()
            && preset.name != PresetName::Cursor
            && is_other_model(&harness.model, &model)
        {
            let detail = format!("{model} answered, not {}", harness.model);
            execution.flag(FlagKind::OtherModelAnswered, detail);
        }
        finished.transcript = serde_json::to_vec(&report.take_transcript(preset.id, execution))?;
        Ok(HarnessEnd::of_preset(ran, report, preset, credentials))
    }

    fn start(
        &self,
        harness: &Harness,
        environment: &Environment,
        text: &str,
        watcher: Option<&mut dyn Watcher>,
        execution: &mut Execution,
    ) -> Result<Ran> {
        let exchange = self.slot.area(Area::Exchange);
        Beneath::open(&exchange)?.write(Path::new(TEXT_FILE), text.as_bytes(), 0o644)?;
        let timeout = self.spec.task.timeout;
        let step = Step { name: "harness", command: &harness.command, environment, timeout };
        let input = harness.text_on_stdin.then(|| exchange.join(TEXT_FILE));
        let started = Instant::now();
        let ran = self.shell.run_agent(&step, input.as_deref(), watcher)?;
        execution.timings.agent_seconds = Some(seconds_since(started));
        if let Ending::Exited(code) = ran.ending {
            execution.exit_code = Some(code.into());
        }
        Ok(ran)
    }

    /// For a CLI whose output does not say.
    fn version_of(&self, program: &str, environment: &Environment) -> Option<String> {
        let program = which::which_in(program, environment.get("PATH"), "/").ok()?;
        remembered_version(&program, || {
            let command = &version_command(&program);
            let step = Step { name: "version", command, environment, timeout: VERSION_TIMEOUT };
            let ran = self.shell.run(&step, None).ok()?;
            (ran.ending == Ending::Exited(0)).then_some(ran.tail)
        })
    }

    /// What a custom harness wrote to `$THUNDERJAR_USAGE_FILE`.
    fn reported_usage(&self) -> Result<Option<Usage>> {
        let Some(json) = Beneath::open(&self.slot.area(Area::Exchange))?
            .read(Path::new(USAGE_FILE), USAGE_FILE_BYTES)?
        else {
            return Ok(None);
        };
        let problem = match serde_json::from_slice::<Usage>(&json) {
            Ok(usage) if usage.cost_usd.is_none_or(|cost| (0.0..1e9).contains(&cost)) => {
                return Ok(Some(usage));
            }
            Ok(_) => "its costUsd is out of range".to_owned(),
            Err(error) => error.to_string(),
        };
        let mut note = format!("the usage file is ignored: {problem}");
        self.shell.secrets.mask_text(&mut note);
        self.shell.log.note(&note);
        Ok(None)
    }

    /// This comes after the patch is read, so what setup rewrites is not taken for the agent's work.
    pub(super) fn set_up_for_patch(&self) -> Result<()> {
        match (&self.spec.arm.agent, &self.spec.workspace.setup) {
            (AgentStep::Patch(patch), Some(command)) if patch.needs_setup => {
                self.run_setup(command)
            }
            _ => Ok(()),
        }
    }

    fn apply_patch(&self, patch: &BlobId) -> Result<()> {
        let path = self.slot.area(Area::Exchange).join("given.patch");
        fs::copy(self.host.assets.path(patch), &path)?;
        let apply = format!(
            "git apply --allow-empty --whitespace=nowarn {}",
            quote(&path.to_string_lossy())
        );
        // Setup often rewrites a lockfile, which a solution's change to it then no longer fits.
        let command = format!(
            "{apply} || {apply} --exclude='*.lock' --exclude='*.lockb' --exclude='*-lock.*'"
        );
        let step = Step {
            name: "patch",
            command: &command,
            environment: &self.environments.run,
            timeout: self.spec.workspace.timeouts.hook,
        };
        let ran = self.shell.run(&step, None)?;
        let misfit = "the patch does not fit the baseline; see whether `setup` or the prompt changes the same lines";
        ensure!(
            ran.ending == Ending::Exited(0),
            RunError::new(ErrorKind::Apply, ran.explain(misfit))
        );
        Ok(())
    }
}
