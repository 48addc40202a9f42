//! The checks, in order. One that fails stops only those that depend on it.

use anyhow::{Context, Result, ensure};
use clap::Args;
use thunderjar_common::{
    ids::{HarnessId, ModelId},
    result::SandboxKind,
    words::count,
};
use thunderjar_worker::{Policy, Sandbox};

use super::{
    finding::{Finding, State, write_findings},
    harnesses::{Patient, patients},
    smoke::smoke_test,
};
use crate::{
    checkout::Checkout,
    commands::{Format, SandboxOption, venue::local_policy},
    config::{CONFIG_FILES, KeyPath, Loaded},
    exit::{Exit, Interrupted},
    plan::{Choice, freeze},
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
        let mut findings = Vec::new();
        let checkout = note(&mut findings, "git", Checkout::here(), describe_repository);
        let sandbox =
            note(&mut findings, "sandbox", self.probe(checkout.as_ref()), describe_sandbox);
        let loaded = match &checkout {
            Some(checkout) => note(&mut findings, "config", Loaded::from(checkout), |loaded| {
                describe_config(checkout, loaded)
            }),
            None => None,
        };
        let is_configured = loaded.is_some();
        let loaded = loaded.unwrap_or_else(|| Loaded {
            config: Default::default(),
            root: ".".into(),
            at: KeyPath::command_line(),
            imports: Vec::new(),
        });
        let mut ready = Vec::new();
        // With a broken config, it is not known which harnesses matter.
        let knows_harnesses = is_configured || checkout.is_none() || !self.harness.is_empty();
        if let Some(sandbox) = sandbox.as_ref().filter(|_| knows_harnesses) {
            findings.extend(missing_grants(&loaded, sandbox));
            for patient in patients(&loaded, &self.harness, self.model.as_ref())? {
                let finding = patient.examine(&loaded, sandbox);
                ready.extend((finding.state == State::Ok).then_some(patient));
                findings.push(finding);
            }
            if ready.is_empty() && findings.iter().all(|finding| finding.state != State::Problem) {
                let detail = "none is ready; install one and give it a credential";
                findings.push(Finding::new("harnesses", State::Problem, detail));
            }
        }
        if let Some(checkout) =
            checkout.filter(|_| self.smoke && is_configured && !ready.is_empty())
        {
            let arms = ready.into_iter().map(Patient::into_arm).collect();
            match smoke_test(&checkout, loaded, arms, self.sandbox).await {
                Ok(smoked) => findings.extend(smoked),
                Err(error) if error.is::<Interrupted>() => return Err(error),
                Err(error) => findings.push(Finding::of("smoke", Err(error))),
            }
        }
        self.format.print(&findings, |out| write_findings(out, &findings))?;
        let is_well = findings.iter().all(|finding| finding.state != State::Problem);
        Ok(if is_well { Exit::Done } else { Exit::GateFailed })
    }

    fn probe(&self, checkout: Option<&Checkout>) -> Result<Sandbox> {
        let scratch = Checkout::cache_root()?;
        std::fs::create_dir_all(&scratch).with_context(|| {
            format!("cannot create {}; check its permissions", scratch.display())
        })?;
        let policy = checkout.map_or(Ok(Policy::default()), local_policy)?;
        Sandbox::probe(self.sandbox.into(), policy, &scratch)
    }
}

/// Adds a finding about `subject`, and passes it on to the checks that need it.
fn note<T>(
    findings: &mut Vec<Finding>,
    check: &str,
    subject: Result<T>,
    describe: impl FnOnce(&T) -> Result<String>,
) -> Option<T> {
    let (found, subject) = match subject {
        Ok(subject) => (describe(&subject), Some(subject)),
        Err(error) => (Err(error), None),
    };
    findings.push(Finding::of(check, found));
    subject
}

/// Runs pass over such a path, since it may be on some workers only.
fn missing_grants(loaded: &Loaded, sandbox: &Sandbox) -> Vec<Finding> {
    let granted = loaded.config.sandbox.read.iter().chain(&loaded.config.sandbox.write);
    let missing = granted.filter(|path| !sandbox.expand_home(path).exists());
    let detail = |path: &std::path::PathBuf| {
        format!(
            "{} is listed under `sandbox`, but is not on this machine; check its spelling",
            path.display()
        )
    };
    missing.map(|path| Finding::new("config", State::Note, detail(path))).collect()
}

fn describe_repository(checkout: &Checkout) -> Result<String> {
    let head = checkout.resolve("HEAD")?;
    let git = std::process::Command::new("git").arg("--version").output();
    let git = git.context("cannot start git; install it")?;
    ensure!(git.status.success(), "`git --version` failed; reinstall git");
    Ok(format!("{}, HEAD at {}", String::from_utf8_lossy(&git.stdout).trim(), head.short()))
}

fn describe_sandbox(sandbox: &Sandbox) -> Result<String> {
    Ok(match sandbox.kind() {
        SandboxKind::None => "none, so agents can read and write all that you can".to_owned(),
        kind => format!("{kind}, which kept a test process in"),
    })
}

/// Freezing a plan also checks its commits and files.
fn describe_config(checkout: &Checkout, loaded: &Loaded) -> Result<String> {
    let config = &loaded.config;
    // Between `init` and `mine` there is no task to plan.
    for id in config.experiments.keys().filter(|_| !config.tasks.is_empty()) {
        freeze(checkout, loaded, &Choice::of_experiment(id.clone()))?;
    }
    let file = CONFIG_FILES.into_iter().find(|name| checkout.root.join(name).exists());
    Ok(format!(
        "{}: {}, {}",
        file.unwrap_or("no file"),
        count(config.tasks.len(), "task"),
        count(config.experiments.len(), "experiment")
    ))
}
