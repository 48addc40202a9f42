//! The agent's step: a harness, nothing, or a given patch.

mod ending;
mod home_files;
mod session_files;
mod tool_files;
mod usage_file;
mod watch;

use std::{fs::File, io, path::Path, sync::Arc, time::Instant};

use anyhow::{Result, ensure};
use thunderjar_agents::{
    AgentHome, AgentOutput, Credentials, Invocation, OutputSummary, Preset, Sightings,
    set_up::SetUp,
};
use thunderjar_common::{
    ids::BlobId,
    plan::{AgentStep, Harness},
    process::{Ending, EnvVars},
    result::{ErrorKind, Execution, FlagKind, RunError},
    shell::{Failures, Script, quote},
    words::some_of,
};

use self::{
    ending::{HarnessEnd, HarnessRun},
    tool_files::ToolFiles,
    usage_file::UsageFile,
    watch::AgentWatch,
};
use super::{
    Finished,
    lifecycle::{Attempt, seconds_since},
    network::agent_reach,
    variables::{TEXT_FILE, USAGE_FILE},
};
use crate::{
    files::Beneath,
    sandbox::Reach,
    steps::Step,
    version::{VERSION_TIMEOUT, remembered_version, version_command},
    workspace::{Area, Snapshot},
};

const GIVEN_PATCH: &str = "given.patch";
const FAILURES_FILE: &str = "failures";
/// For the files in which a harness tells us of its usage and its failures.
const NOTE_FILE_BYTES: u64 = 64 * 1024;

impl Attempt<'_> {
    pub(super) fn run_agent(
        &mut self,
        baseline: &Snapshot,
        finished: &mut Finished,
    ) -> Result<Option<HarnessEnd>> {
        match &self.spec.arm.agent {
            AgentStep::Harness(harness) => self.run_harness(harness, baseline, finished).map(Some),
            AgentStep::Nothing => Ok(None),
            AgentStep::Patch(patch) => self.apply_patch(&patch.blob).map(|()| None),
        }
    }

    fn run_harness(
        &self,
        harness: &Harness,
        baseline: &Snapshot,
        finished: &mut Finished,
    ) -> Result<HarnessEnd> {
        let (credentials, nothing) = (self.variables.credentials.as_ref(), SetUp::default());
        // Without a preset or the gateway, nothing could be learnt of it.
        let set_up = match credentials.is_some() || !self.variables.model_access.routes.is_empty() {
            true => baseline.set_up(&self.slot.contents(&self.cache.repo))?,
            false => &nothing,
        };
        let sightings = Arc::new(Sightings::of(set_up, credentials.map(|it| it.preset)));
        let execution = &mut finished.execution;
        let (ran, mut summary) = match credentials {
            Some(credentials) => {
                self.run_preset(harness, credentials, set_up, &sightings, execution)?
            }
            None => {
                let (variables, text) = (&self.variables.harness, &self.spec.task.text);
                (
                    self.start(harness, variables, text, None, &sightings, execution)?,
                    OutputSummary::default(),
                )
            }
        };
        let reported = self.usage_file()?;
        record_usage(&summary, &reported, harness, &ran, execution);
        let files = baseline.prompt_changes.clone();
        execution.treatment =
            Some(sightings.treatment(files, &summary.extensions, ran.calls.has_answer));
        let cut = sightings.cut_short();
        if !cut.is_empty() {
            let names = some_of(cut.iter().map(|path| path.display()), 3);
            execution.flag(
                FlagKind::InstructionsCutShort,
                format!("the end of {names} never reached the model"),
            );
        }
        if let Some(Credentials { preset, .. }) = credentials {
            finished.transcript =
                serde_json::to_vec(&summary.take_transcript(preset.id, execution))?;
        }
        Ok(HarnessEnd::new(
            ran,
            &execution.usage,
            reported.error,
            credentials.map(|it| (summary, it)),
        ))
    }

    fn run_preset(
        &self,
        harness: &Harness,
        credentials: &Credentials,
        set_up: &SetUp,
        sightings: &Arc<Sightings>,
        execution: &mut Execution,
    ) -> Result<(HarnessRun, OutputSummary)> {
        credentials.check_current()?;
        let task = &self.spec.task;
        let (preset, home) = (credentials.preset, self.slot.area(Area::Home));
        let run = AgentHome::new(
            credentials,
            set_up,
            self.variables.harness.clone(),
            task.text.clone(),
            self.paths.of(Area::Work),
            agent_reach(self.spec) == Reach::Open,
        );
        let logins = home_files::install(&run, &home)?;
        let tool_files = ToolFiles::before_run(preset, self.slot.area(Area::Work));
        let invocation = Invocation::of(preset, &harness.command);
        let ends_with_result = invocation.as_ref().is_none_or(|found| found.is_last);
        let mut reader = AgentOutput::new(preset, &task.text, task.timeout, ends_with_result);

        let ran =
            self.start(harness, &run.variables, &run.text, Some(&mut reader), sightings, execution);
        logins.into_iter().try_for_each(|path| Beneath::open(&home)?.remove(path))?;
        let ran = ran?;
        if let Some(folder) = preset.sessions {
            session_files::read_lines(&home, folder, |line| reader.session_line(line));
        }
        let mut summary = reader.finish(ran.output.ending);
        tool_files.remove()?;

        let program = invocation.as_ref().map_or(preset.program(), |found| &found.program);
        execution.harness_version =
            summary.version.take().or_else(|| self.version_of(program, &run.variables));
        execution.answering_model = summary.model.clone();

        if let Some(model) = execution.answering_model.clone()
            && preset.is_other_model(&harness.model, &model)
        {
            let detail = format!("{model} answered, not {}", harness.model);
            execution.flag(FlagKind::OtherModelAnswered, detail);
        }
        if !summary.denied.is_empty() {
            execution.flag(
                FlagKind::ToolDenied,
                format!("the agent was denied {}", some_of(&summary.denied, 5)),
            );
        }
        Ok((ran, summary))
    }

    fn start(
        &self,
        harness: &Harness,
        variables: &EnvVars,
        text: &str,
        reader: Option<&mut AgentOutput>,
        sightings: &Arc<Sightings>,
        execution: &mut Execution,
    ) -> Result<HarnessRun> {
        let exchange = self.paths.of(Area::Exchange);
        let files = Beneath::open(&self.slot.area(Area::Exchange))?;
        let has_own_deadline =
            Script::read(&harness.command).started().any(|it| it.file_name() == "timeout");
        files.write(Path::new(TEXT_FILE), text.as_bytes(), 0o644)?;
        let timeout = self.spec.task.timeout;
        let step = Step { name: "harness", command: &harness.command, variables, timeout };
        let input = harness.text_on_stdin.then(|| exchange.join(TEXT_FILE));
        let started = Instant::now();
        let command = Failures::with_notes(&harness.command, &exchange.join(FAILURES_FILE));
        execution.credential_visible = self.variables.model_access.is_credential_visible;
        let meter = self.open_for_agent(harness, sightings.clone());
        let ran = self.shell.run_agent(
            &step,
            command,
            input,
            Some(&mut AgentWatch { reader, meter, deadline: timeout }),
        );
        let (calls, refused) = (self.shell.network.end_agent(), self.shell.network.refused());
        let ran = ran?;
        execution.timings.agent_seconds = Some(seconds_since(started));
        let Ending::Exited(code) = ran.ending else {
            return Ok(HarnessRun {
                output: ran,
                failures: Failures::default(),
                has_own_deadline,
                calls,
                refused,
            });
        };
        execution.exit_code = Some(code.into());
        let notes = files.read(Path::new(FAILURES_FILE), NOTE_FILE_BYTES)?.unwrap_or_default();
        let failures = Failures::read(&harness.command, &String::from_utf8_lossy(&notes), code);
        Ok(HarnessRun { output: ran, failures, has_own_deadline, calls, refused })
    }

    /// For a CLI whose output does not say.
    fn version_of(&self, program: &str, variables: &EnvVars) -> Option<String> {
        let program = which::which_in(program, variables.get("PATH"), "/").ok()?;
        remembered_version(&program, || {
            let command = &version_command(&program);
            let step = Step { name: "version", command, variables, timeout: VERSION_TIMEOUT };
            let ran = self.shell.run(&step, None).ok()?;
            (ran.ending == Ending::Exited(0)).then_some(ran.tail)
        })
    }

    fn usage_file(&self) -> Result<UsageFile> {
        let json = Beneath::open(&self.slot.area(Area::Exchange))?
            .read(Path::new(USAGE_FILE), NOTE_FILE_BYTES)?;
        let ignore = |problem| {
            let mut note = format!("the figures of the usage file are ignored: {problem}");
            self.shell.secrets.mask_text(&mut note);
            self.shell.log.note(&note);
        };
        Ok(json.map(|json| UsageFile::read(&json, ignore)).unwrap_or_default())
    }

    pub(super) fn apply_patch(&self, patch: &BlobId) -> Result<()> {
        let exchange = Beneath::open(&self.slot.area(Area::Exchange))?;
        io::copy(
            &mut File::open(self.host.assets.path(patch))?,
            &mut exchange.create(Path::new(GIVEN_PATCH), 0o644)?,
        )?;
        let path = self.paths.of(Area::Exchange).join(GIVEN_PATCH);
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
            variables: &self.variables.run,
            timeout: self.spec.environment.timeouts.hook,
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

fn record_usage(
    summary: &OutputSummary,
    file: &UsageFile,
    harness: &Harness,
    ran: &HarnessRun,
    execution: &mut Execution,
) {
    let (reported, metered) = (file.usage, &ran.calls.metered);
    let own = summary.usage(reported, &harness.model, &harness.prices);
    execution.usage = metered.correct(own, reported.is_some(), &harness.prices);
    // A budget stops a run by the gateway's count, so it must be charged no less.
    let counted = metered.cost_usd(&harness.prices);
    if ran.output.ending == Ending::Stopped && counted > execution.usage.cost_usd {
        (execution.usage.cost_usd, execution.usage.cost_estimated) = (counted, true);
    }
    execution.usage_by_model = metered.by_model(&harness.prices);
}
