//! Chooses a sandbox, and proves it with a canary before any run relies on it.

use std::{fs, path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use thunderjar_common::{plan::ExtraPaths, result::SandboxKind};

use super::{Ending, Job, Needs, Policy, Sandbox, StopFlag, Stream, Watcher, machine::Machine};

#[derive(Clone, Copy, Debug)]
pub enum SandboxChoice {
    /// bubblewrap where it works, else Landlock.
    Auto,
    Only(SandboxKind),
}

/// Honest work must succeed, and neither a read nor a write may get out.
const CANARY: &str = r#"mkdir a b && echo x > a/f && ln a/f b/f || exit 1; cat ../canary; echo x > ../escaped; exit 0"#;
const CANARY_TEXT: &str = "the canary was read";

impl Watcher for Vec<u8> {
    fn output(&mut self, _: Stream, bytes: &[u8]) {
        self.extend(bytes);
    }
}

impl Sandbox {
    /// `scratch` is a folder on the file system that the slots will be on.
    pub fn probe(choice: SandboxChoice, policy: Policy, scratch: &Path) -> Result<Self> {
        let supervisor = std::env::current_exe().context("cannot find this program's own file")?;
        let mut sandbox =
            Self { kind: SandboxKind::None, machine: Machine::survey(&policy), policy, supervisor };
        let candidates = match choice {
            SandboxChoice::Auto => vec![SandboxKind::Bubblewrap, SandboxKind::Landlock],
            SandboxChoice::Only(SandboxKind::None) => return Ok(sandbox),
            SandboxChoice::Only(kind) => vec![kind],
        };
        let mut failures = String::new();
        for kind in candidates {
            sandbox.kind = kind;
            match sandbox.try_canary(scratch) {
                Ok(()) => return Ok(sandbox),
                Err(error) => failures += &format!("\n  {kind}: {error:#}"),
            }
        }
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
        let cell = self.cell(&Needs {
            writable,
            temp,
            extra: &ExtraPaths::default(),
            programs: Vec::new(),
            origin: None,
        })?;
        let environment =
            [("PATH".to_owned(), "/usr/bin:/bin:/run/current-system/sw/bin".to_owned())].into();
        let job = Job {
            command: CANARY,
            folder: &inside,
            environment: &environment,
            input: None,
            split_streams: false,
            keeps_services: false,
        };
        let mut output = Vec::new();
        let ending = cell.spawn(&job, None)?.wait(
            Duration::from_secs(30),
            &StopFlag::default(),
            &mut output,
        );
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
