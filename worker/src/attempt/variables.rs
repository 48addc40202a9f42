//! The variables of each phase, and the secrets among them.

use std::{env, path::Path, sync::LazyLock};
use thunderjar_common::toolchains::tokens_in_urls;

use anyhow::Result;
use regex::{Captures, Regex};
use thunderjar_agents::{Credentials, LocalPorts, ModelAccess};
use thunderjar_common::{
    ids::VariableName,
    pattern::pattern,
    plan::{RunSpec, Variables},
    process::EnvVars,
    secrets::password_in_url,
};

use super::network::Proxying;
use crate::{
    sandbox::Sandbox,
    secrets::Secrets,
    workspace::{Area, RunPaths, Slot},
};

pub const TEXT_FILE: &str = "prompt.md";
pub const USAGE_FILE: &str = "usage.json";

/// The variables that differ from run to run of one task and arm, or from arm to arm.
pub const RUN_VARIABLES: [&str; 3] = ["THUNDERJAR_MODEL", "THUNDERJAR_TASK", "THUNDERJAR_TRIAL"];

pub struct PhaseVariables {
    /// A snapshot serves many runs, so setup learns nothing of any one.
    pub setup: EnvVars,
    /// The same without `setupPassEnv`, for a setup that runs an agent's code.
    pub open_setup: EnvVars,
    pub apply: EnvVars,
    /// `beforeRun`, the measurements and `afterRun`.
    pub run: EnvVars,
    pub harness: EnvVars,
    /// Set for a harness that has a preset.
    pub credentials: Option<Credentials>,
    pub secrets: Secrets,
    pub model_access: ModelAccess,
    /// They are among the `secrets` too.
    pub mirror_tokens: Secrets,
}

impl PhaseVariables {
    pub fn new(spec: &RunSpec, slot: &Slot, paths: &RunPaths, sandbox: &Sandbox) -> Result<Self> {
        let text_of = |path: &Path| path.to_string_lossy().into_owned();
        let passed = |names: &[VariableName]| -> Result<EnvVars> {
            names.iter().try_for_each(|name| sandbox.policy().check_variable(name))?;
            Ok(names
                .iter()
                .filter_map(|name| Some((name.to_string(), env::var(name.as_str()).ok()?)))
                .collect())
        };
        let (environment, harness) = (&spec.environment, spec.arm.agent.harness());
        let to_all = passed(&environment.pass_env)?;
        let to_setup = passed(&environment.setup_pass_env)?;
        let to_harness = passed(harness.map_or(&[], |harness| &harness.pass_env))?;
        let credentials =
            harness.and_then(|harness| sandbox.credentials(harness, &environment.env));
        let of_preset = credentials.as_ref().map(|it| it.variables.clone()).unwrap_or_default();

        let mut shared = sandbox.variables().clone();
        shared.extend(to_all.clone());
        shared.extend(owned([
            ("HOME", text_of(&paths.of(Area::Home))),
            ("TMPDIR", text_of(&paths.of(Area::Temp))),
            ("PWD", text_of(&paths.of(Area::Work))),
            ("THUNDERJAR_PORT", slot.ports.first.to_string()),
        ]));
        if paths.are_real() {
            // Java takes neither folder from the variables that others do.
            let [home, temp] = [Area::Home, Area::Temp].map(|area| text_of(&paths.of(area)));
            *shared.entry("JAVA_TOOL_OPTIONS".into()).or_default() +=
                &format!(" -Duser.home={home:?} -Djava.io.tmpdir={temp:?}");
        }
        let model =
            harness.map_or_else(|| spec.arm.model.to_string(), |harness| harness.model.clone());
        let of_run = owned(RUN_VARIABLES.into_iter().zip([
            model,
            spec.task.id.to_string(),
            spec.trial.to_string(),
        ]));
        let of_task = owned([
            ("THUNDERJAR_PROMPT", spec.task.text.clone()),
            ("THUNDERJAR_PROMPT_FILE", text_of(&paths.of(Area::Exchange).join(TEXT_FILE))),
            ("THUNDERJAR_USAGE_FILE", text_of(&paths.of(Area::Exchange).join(USAGE_FILE))),
        ]);
        let no_variables = Variables::new();
        let build = |parts: &[&EnvVars], own: &Variables| {
            let mut variables = shared.clone();
            parts.iter().for_each(|&part| variables.extend(part.clone()));
            for values in [&environment.env, own] {
                let expanded: Vec<_> = values
                    .iter()
                    .map(|(name, value)| (name.to_string(), expand(value, &variables)))
                    .collect();
                variables.extend(expanded);
            }
            variables
        };

        let passed_on = [&to_all, &to_setup, &to_harness]
            .into_iter()
            .flatten()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        let in_urls = sandbox
            .variables()
            .values()
            .flat_map(|value| value.split(' '))
            .filter_map(password_in_url);
        let mut of_harness = build(
            &[&of_run, &of_task, &of_preset, &to_harness],
            harness.map_or(&no_variables, |harness| &harness.env),
        );
        let in_logins =
            Vec::from_iter(sandbox.mirror_logins().values().flat_map(|it| tokens_in_urls(it)));
        let in_files = sandbox.mirrors().iter().flat_map(|file| &file.tokens);
        let mirror_tokens = Vec::from_iter(
            in_logins.iter().chain(in_files).map(|token| ("MIRROR", token.as_str())),
        );
        let secrets = Secrets::new(
            passed_on
                .chain(in_urls.map(|password| ("PASSWORD", password)))
                .chain(mirror_tokens.iter().copied())
                .chain(credentials.iter().flat_map(|it| it.secrets(&of_harness))),
        )?;
        let (mut apply, mut run) = (build(&[], &no_variables), build(&[&of_run], &no_variables));
        let ports =
            LocalPorts { gateway: slot.ports.last(), own: slot.ports.first..slot.ports.last() };
        let arrange =
            |harness| ModelAccess::arrange(harness, credentials.as_ref(), &ports, &mut of_harness);
        let mut model_access = harness.map(arrange).unwrap_or_default();
        // The tests run the agent's code.
        model_access.is_credential_visible |= model_access.shows_key_in(&run);
        Proxying::of_agent(spec, sandbox).set(&mut of_harness, ports.gateway);
        for variables in [&mut apply, &mut run] {
            Proxying::of_other_phases(spec, sandbox).set(variables, ports.gateway);
        }
        Ok(Self {
            setup: build(&[sandbox.mirror_logins(), &to_setup], &no_variables),
            mirror_tokens: Secrets::new(mirror_tokens)?,
            open_setup: build(&[], &no_variables),
            apply,
            run,
            model_access,
            harness: of_harness,
            credentials,
            secrets,
        })
    }
}

fn owned<'a>(pairs: impl IntoIterator<Item = (&'a str, String)>) -> EnvVars {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// Fills in Thunderjar's own variables and the few that it sets. Any other `$` is plain text.
fn expand(value: &str, variables: &EnvVars) -> String {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        let name = "THUNDERJAR_[A-Z_]+|PATH|HOME|PWD|TMPDIR";
        pattern(&format!(r"\$\{{({name})\}}|\$({name})(?-u:\b)"))
    });
    let value_of =
        |found: &Captures| variables.get(found.extract::<1>().1[0]).cloned().unwrap_or_default();
    REFERENCE.replace_all(value, value_of).into_owned()
}
