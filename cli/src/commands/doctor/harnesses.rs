//! Whether a harness is installed, starts in the sandbox and has a credential.

use std::path::Path;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use thunderjar_agents::{CredentialSource, Invocation, Preset};
use thunderjar_common::{
    ids::{HarnessId, ModelId, PromptId},
    plan::Harness,
};
use thunderjar_experiment::config::{ArmConfig, LoadedConfig, harness_for};
use thunderjar_worker::{Sandbox, installed_version};

use super::diagnosis::{Diagnosis, Severity};

pub struct HarnessCheck {
    id: HarnessId,
    model: ModelId,
    /// False for a preset that neither the config nor the command line names.
    is_wanted: bool,
}

/// The harnesses to check, each with the first model that an experiment gives it.
pub fn harness_checks(
    loaded: &LoadedConfig,
    named: &[HarnessId],
    model: Option<&ModelId>,
) -> Result<Vec<HarnessCheck>> {
    let mut used = IndexMap::new();
    for experiment in loaded.config.experiments.values() {
        for arm in loaded.arms_of(experiment, &loaded.at)? {
            used.entry(arm.harness).or_insert(arm.model);
        }
    }
    let mut ids: indexmap::IndexSet<_> = match named {
        [] => used.keys().chain(loaded.config.commands.harnesses.keys()).cloned().collect(),
        _ => named.iter().cloned().collect(),
    };
    let is_wanted = !ids.is_empty();
    if !is_wanted {
        ids = Preset::all().map(|preset| preset.id.parse()).collect::<Result<_, _>>()?;
    }
    let check = |id| {
        let model = model.or(used.get(&id)).cloned().unwrap_or_else(ModelId::harness_default);
        HarnessCheck { id, model, is_wanted }
    };
    Ok(ids.into_iter().map(check).collect())
}

impl HarnessCheck {
    pub fn into_arm(self) -> ArmConfig {
        ArmConfig { model: self.model, harness: self.id, prompt: PromptId::repository_default() }
    }

    pub fn run(&self, loaded: &LoadedConfig, sandbox: &Sandbox) -> Diagnosis {
        match self.describe(loaded, sandbox) {
            Err(error) if !self.is_wanted => {
                Diagnosis::new(&self.id, Severity::Note, format!("{error:#}"))
            }
            found => Diagnosis::of(&self.id, found),
        }
    }

    fn describe(&self, loaded: &LoadedConfig, sandbox: &Sandbox) -> Result<String> {
        let (harness, _) = harness_for(loaded, &self.id, &self.model)?;
        let credentials = sandbox.credentials(&harness, &loaded.config.env);
        let Some((preset, credentials)) = Preset::of(&harness).zip(credentials) else {
            return Ok("a command of your own, which only --smoke tries".to_owned());
        };
        let version = version_of(&harness, preset, loaded, sandbox)?;
        let passed = harness.pass_env.iter().find(|name| std::env::var_os(name.as_str()).is_some());
        let login = match (credentials.source(), passed) {
            (CredentialSource::Variable(name), _) => format!("key in ${name}"),
            (CredentialSource::Login(path), _) => format!("login in {}", path.display()),
            (CredentialSource::ExpiredLogin(_), _) => {
                bail!("{version}, but its login has expired; {}", credentials.remedy())
            }
            (CredentialSource::Provider(name), _) => format!("set up for {name}"),
            (CredentialSource::None, Some(name)) => format!("given ${name}"),
            (CredentialSource::None, None) => {
                bail!("{version}, but no credential; {}", credentials.remedy())
            }
        };
        Ok(format!("{version}, {login}"))
    }
}

fn version_of(
    harness: &Harness,
    preset: &Preset,
    loaded: &LoadedConfig,
    sandbox: &Sandbox,
) -> Result<String> {
    let by_path = Invocation::of(preset, &harness.command).map(|found| found.program);
    let program = match (&harness.program, by_path) {
        (Some(name), _) => sandbox.find_program(name).with_context(|| preset.missing(name))?,
        (None, Some(path)) if Path::new(&path).is_absolute() => path.into(),
        _ => return Ok("version unknown until it runs".to_owned()),
    };
    let version = installed_version(&program, sandbox, &loaded.config.sandbox).with_context(|| {
        format!(
            "{} does not start in the sandbox; list the folders that it needs under `sandbox.read`",
            program.display()
        )
    })?;
    Ok(format!("version {version}"))
}
