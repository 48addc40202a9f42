//! The checks, in order. One that fails stops only those that depend on it.

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use thunderjar_common::{
    ids::{HarnessId, ModelId},
    result::{Outcome, RunResult, SandboxKind},
    words::{count, some_of},
};
use thunderjar_experiment::{
    Checkout, Interrupted, RunSelection, SMOKE_FILE,
    config::{CONFIG_FILES, LoadedConfig},
    freeze, local,
    local::{DataFolders, Machine, policy_for},
    smoke_test,
};
use thunderjar_worker::{Policy, Sandbox};

use super::{
    diagnosis::{Diagnosis, Severity, write_diagnoses},
    harnesses::{HarnessCheck, harness_checks},
    network::network_diagnosis,
};
use crate::{
    commands::{Format, SandboxOption, terminal_monitor},
    exit::Exit,
    view::{
        progress::say,
        text::{dollars, or_dash, seconds},
    },
};

#[derive(Args)]
pub struct Doctor {
    /// Check these harnesses [default: those that the config uses, else every preset]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    harness: Vec<HarnessId>,
    /// Check them with this model [default: an experiment's, else the CLI's own]
    #[arg(long, value_name = "MODEL")]
    model: Option<ModelId>,
    /// Have each harness write one file, in a real run that is paid for but not stored
    #[arg(long)]
    smoke: bool,
    #[command(flatten)]
    sandbox: SandboxOption,
    #[command(flatten)]
    format: Format,
}

impl Doctor {
    pub async fn run(self) -> Result<Exit> {
        let mut diagnoses = Vec::new();
        let checkout = note(&mut diagnoses, "git", Checkout::here(), describe_repository);
        let sandbox =
            note(&mut diagnoses, "sandbox", self.probe(checkout.as_ref()), describe_sandbox);
        diagnoses.extend(sandbox.as_ref().map(network_diagnosis));
        let loaded = match &checkout {
            Some(checkout) => {
                note(&mut diagnoses, "config", LoadedConfig::read(checkout), |loaded| {
                    describe_config(checkout, loaded)
                })
            }
            None => None,
        };
        if let Some(checkout) = checkout.as_ref().filter(|it| it.data().store_dir().exists()) {
            diagnoses.push(Diagnosis::of("store", describe_store(checkout).await));
        }
        let is_configured = loaded.is_some();
        let loaded = loaded.unwrap_or_else(LoadedConfig::empty);
        let mut ready = Vec::new();
        // With a broken config, it is not known which harnesses matter.
        let knows_harnesses = is_configured || checkout.is_none() || !self.harness.is_empty();
        if let Some(sandbox) = sandbox.as_ref().filter(|_| knows_harnesses) {
            diagnoses.extend(missing_grants(&loaded, sandbox));
            for check in harness_checks(&loaded, &self.harness, self.model.as_ref())? {
                let diagnosis = check.run(&loaded, sandbox);
                ready.extend((diagnosis.state == Severity::Ok).then_some(check));
                diagnoses.push(diagnosis);
            }
            if ready.is_empty()
                && diagnoses.iter().all(|diagnosis| diagnosis.state != Severity::Problem)
            {
                let detail = "none is ready; install one and give it a credential";
                diagnoses.push(Diagnosis::new("harnesses", Severity::Problem, detail));
            }
        }
        if let Some(checkout) =
            checkout.filter(|_| self.smoke && is_configured && !ready.is_empty())
        {
            say(format!("Asking {} to write a file.\n", count(ready.len(), "harness")));
            let arms = ready.into_iter().map(HarnessCheck::into_arm).collect();
            let machine = Machine { sandbox: self.sandbox.into(), ..Machine::default() };
            match smoke_test(&checkout, &loaded, arms, machine, &terminal_monitor(self.format))
                .await
            {
                Ok(results) => diagnoses.extend(results.iter().map(|result| {
                    Diagnosis::of(
                        format!("smoke {}", result.variables.harness),
                        describe_smoke(result),
                    )
                })),
                Err(error) if error.is::<Interrupted>() => return Err(error),
                Err(error) => diagnoses.push(Diagnosis::of("smoke", Err(error))),
            }
        }
        self.format.print(&diagnoses, |out| write_diagnoses(out, &diagnoses))?;
        let is_well = diagnoses.iter().all(|diagnosis| diagnosis.state != Severity::Problem);
        Ok(if is_well { Exit::Done } else { Exit::GateFailed })
    }

    fn probe(&self, checkout: Option<&Checkout>) -> Result<Sandbox> {
        let scratch = DataFolders::cache_root()?;
        std::fs::create_dir_all(&scratch).with_context(|| {
            format!("cannot create {}; check its permissions", scratch.display())
        })?;
        let policy = checkout.map_or(Ok(Policy::default()), policy_for)?;
        Sandbox::probe(self.sandbox.into(), policy, &scratch)
    }
}

/// Adds a diagnosis about `subject`, and passes it on to the checks that need it.
fn note<T>(
    diagnoses: &mut Vec<Diagnosis>,
    check: &str,
    subject: Result<T>,
    describe: impl FnOnce(&T) -> Result<String>,
) -> Option<T> {
    let (found, subject) = match subject {
        Ok(subject) => (describe(&subject), Some(subject)),
        Err(error) => (Err(error), None),
    };
    diagnoses.push(Diagnosis::of(check, found));
    subject
}

/// Runs pass over such a path, since it may be on some workers only.
fn missing_grants(loaded: &LoadedConfig, sandbox: &Sandbox) -> Vec<Diagnosis> {
    let granted = loaded.config.sandbox.read.iter().chain(&loaded.config.sandbox.write);
    let missing = granted.filter(|path| !sandbox.expand_home(path).exists());
    let detail = |path: &std::path::PathBuf| {
        format!(
            "{} is listed under `sandbox`, but is not on this machine; check its spelling",
            path.display()
        )
    };
    missing.map(|path| Diagnosis::new("config", Severity::Note, detail(path))).collect()
}

fn describe_repository(checkout: &Checkout) -> Result<String> {
    let head = checkout.resolve("HEAD")?;
    let git = std::process::Command::new("git").arg("--version").output();
    let git = git.context("cannot start git; install it")?;
    ensure!(git.status.success(), "`git --version` failed; reinstall git");
    Ok(format!("{}, HEAD at {}", String::from_utf8_lossy(&git.stdout).trim(), head.short()))
}

async fn describe_store(checkout: &Checkout) -> Result<String> {
    let check = local::connect(&checkout.data()).await?.verify().await?;
    ensure!(check.damaged.is_empty(), "damaged: {}; run `verify`", some_of(&check.damaged, 3));
    let mended = check.repairs.iter().map(|repair| format!("\n{repair}"));
    Ok(format!("{}, all sound{}", count(check.results, "result"), mended.collect::<String>()))
}

fn describe_sandbox(sandbox: &Sandbox) -> Result<String> {
    Ok(match sandbox.kind() {
        SandboxKind::None => "none, so agents can read and write all that you can".to_owned(),
        kind => format!("{kind}, which kept a test process in"),
    })
}

/// Freezing a plan also checks its commits and files.
fn describe_config(checkout: &Checkout, loaded: &LoadedConfig) -> Result<String> {
    let config = &loaded.config;
    // Between `init` and `mine` there is no task to plan.
    for id in config.experiments.keys().filter(|_| !config.tasks.is_empty()) {
        freeze(
            checkout,
            loaded,
            &RunSelection::of_experiment(id.clone()),
            &terminal_monitor(Format::default()),
        )?;
    }
    let file = CONFIG_FILES.into_iter().find(|name| checkout.root.join(name).exists());
    Ok(format!(
        "{}: {}, {}",
        file.unwrap_or("no file"),
        count(config.tasks.len(), "task"),
        count(config.experiments.len(), "experiment")
    ))
}

fn describe_smoke(result: &RunResult) -> Result<String> {
    match (result.outcome, &result.error) {
        (_, Some(error)) => Err(error.clone().into()),
        (Outcome::Pass, _) => {
            let took = format!("wrote the file in {}", or_dash(result.duration_seconds, seconds));
            let cost = result.usage.cost_usd.map(dollars);
            let parts = [Some(took), result.answering_model.clone(), cost];
            Ok(parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
        }
        (outcome, _) => Err(anyhow!(
            "{outcome}: it did not write {SMOKE_FILE}; run it on a task, and read `show ID --log`"
        )),
    }
}
