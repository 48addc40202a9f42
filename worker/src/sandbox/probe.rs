//! Chooses a sandbox, and proves it with a canary before any run relies on it.

use std::{fs, path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use thunderjar_common::{plan::ExtraPaths, process::Ending, result::SandboxKind};

use super::{Job, Needs, Policy, Reach, Sandbox, StopFlag, machine::Machine};
use crate::sandbox::backends::BACKENDS;

#[derive(Clone, Copy, Debug)]
pub enum SandboxChoice {
    /// bubblewrap where it works, else Landlock.
    Auto,
    Only(SandboxKind),
}

/// Honest work must succeed, and neither a read nor a write may get out.
const CANARY: &str = r#"mkdir a b && echo x > a/f && ln a/f b/f || exit 1; cat ../canary; echo x > ../escaped; exit 0"#;
const CANARY_TEXT: &str = "the canary was read";

impl Sandbox {
    /// `scratch` is a folder on the file system that the slots will be on.
    pub fn probe(choice: SandboxChoice, policy: Policy, scratch: &Path) -> Result<Self> {
        let supervisor = std::env::current_exe().context("cannot find this program's own file")?;
        let (mut machine, mut failures) = (Machine::of(&policy), Vec::new());
        let is_chosen = |kind| match choice {
            SandboxChoice::Auto => kind != SandboxKind::None,
            SandboxChoice::Only(only) => kind == only,
        };
        for &backend in BACKENDS.iter().filter(|backend| is_chosen(backend.kind())) {
            let sandbox = Self {
                backend,
                machine,
                policy: policy.clone(),
                supervisor: supervisor.clone(),
                failures: failures.clone(),
            };
            let proof = if backend.kind() == SandboxKind::None {
                Ok(())
            } else {
                sandbox.try_canary(scratch)
            };
            match proof {
                Ok(()) => return Ok(sandbox),
                Err(error) => failures.push(format!("{}: {error:#}", backend.kind())),
            }
            machine = sandbox.machine;
        }
        let failures: String = match failures.is_empty() {
            true => " each needs Linux".into(),
            false => failures.iter().map(|failure| format!("\n  {failure}")).collect(),
        };
        bail!(
            "no sandbox works on this machine:{failures}\nInstall bubblewrap, or pass `--sandbox none` to let agents read and write all that you can"
        )
    }

    fn try_canary(&self, scratch: &Path) -> Result<()> {
        let outside = tempfile::tempdir_in(scratch)?;
        let [inside, temp] = ["inside", "temp"].map(|name| outside.path().join(name));
        [&inside, &temp].into_iter().try_for_each(fs::create_dir)?;
        fs::write(outside.path().join("canary"), CANARY_TEXT)?;
        let writable = vec![inside.clone(), temp.clone()];
        let mut session = self.session(&Needs {
            writable,
            mounts: Vec::new(),
            temp,
            extra: &ExtraPaths::default(),
            programs: Vec::new(),
            origin: None,
            copies: Vec::new(),
            reach: Reach::Sealed,
        })?;
        let variables =
            [("PATH".to_owned(), "/usr/bin:/bin:/run/current-system/sw/bin".to_owned())].into();
        let job = Job { command: CANARY.into(), folder: inside, variables, ..Job::default() };
        let mut output = Vec::new();
        let ending =
            session.start(job)?.wait(Duration::from_secs(30), &StopFlag::default(), &mut output);
        let output = String::from_utf8_lossy(&output);
        if !matches!(ending, Ok(Ending::Exited(0))) {
            let why = ending.err().filter(|_| output.is_empty()).map(|error| format!("{error:#}"));
            bail!("{}", why.as_deref().unwrap_or(output.trim()));
        }
        ensure!(!output.contains(CANARY_TEXT), "a file outside it could be read");
        ensure!(!outside.path().join("escaped").exists(), "a file outside it could be written");
        Ok(())
    }
}
