use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};
use tempfile::TempDir;
use thunderjar_experiment::Checkout;

use super::{Background, Output, binary};

pub fn command(run: &str) -> Value {
    json!({ "type": "command", "run": run })
}

/// Fails on the base, as the base check demands, and passes once the agent has run `touch done`.
pub fn done() -> Value {
    command("test -e done")
}

pub fn grep(glob: &str, pattern: &str, expect: &str) -> Value {
    json!({ "type": "grep", "glob": glob, "pattern": pattern, "expect": expect })
}

/// A repository with one commit, beside a HOME of its own and a folder that runs may write to.
pub struct Project {
    folder: TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    /// For agents to signal through. [`Self::configure`] grants it, and sets `$SHARED` to it.
    pub shared: PathBuf,
    pub env: Vec<(String, String)>,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::Builder::new().prefix("thunderjar-test-").tempdir().unwrap();
        // The space is there to catch careless quoting.
        let [root, home, shared] = ["my repo", "home", "shared"]
            .map(|name| folder.path().canonicalize().unwrap().join(name));
        [&root, &home, &shared].into_iter().for_each(|path| fs::create_dir(path).unwrap());
        let project = Self { folder, root, home, shared, env: Vec::new() };
        project.git(&["init", "-q", "-b", "main"]);
        project.commit(&[&[("README", "A sample.\n")], files].concat());
        project
    }

    /// A path beside the repository.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    /// Where its slots are. Under Landlock they move out of HOME.
    pub fn cache(&self) -> PathBuf {
        let spare = Checkout::around(&self.root).unwrap().data().spare_worker_dir();
        if spare.exists() { spare } else { self.home.join(".cache") }
    }

    /// A file that starts with `#!` is made executable.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, &content).unwrap();
        if content.as_ref().starts_with(b"#!") {
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }

    /// Commits everything, and returns the commit's id.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        files.iter().for_each(|(path, content)| self.write(path, content));
        self.git(&["add", "--all"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", "Change things"]);
        self.git(&["rev-parse", "HEAD"])
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = self.program("git");
        git.args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.com",
            "-c",
            "protocol.file.allow=always",
            "-c",
            "gc.auto=0",
            "-c",
            "maintenance.auto=false",
        ]);
        Background::start(git.args(arguments)).finish().ok().stdout.trim().to_owned()
    }

    /// Any program, in the repository, with nothing of the user's but their toolchains.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.root)
            .env_clear()
            .env("HOME", &self.home)
            .env("THUNDERJAR_USER", "tester");
        for name in
            ["PATH", "THUNDERJAR_SANDBOX", "RUSTUP_TOOLCHAIN", "LLVM_PROFILE_FILE", "SSL_CERT_FILE"]
        {
            command.envs(std::env::var_os(name).map(|value| (name, value)));
        }
        for (name, usual) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
            command.env(
                name,
                std::env::var_os(name)
                    .map_or_else(|| std::env::home_dir().unwrap().join(usual), PathBuf::from),
            );
        }
        command.envs(self.env.iter().cloned());
        command
    }

    pub fn set_env(&mut self, name: &str, value: impl ToString) {
        self.env.push((name.to_owned(), value.to_string()));
    }

    /// For benchmarks, whose figures leave the check out.
    pub fn without_base_check(mut self) -> Self {
        self.set_env("THUNDERJAR_NO_BASE_CHECK", 1);
        self
    }

    /// Puts a shell script on the PATH, as if it were installed.
    pub fn install(&mut self, name: &str, script: &str) {
        let folder = self.outside("programs");
        self.write(folder.join(name), format!("#!/bin/sh\n{script}\n"));
        self.set_env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
    }

    /// `arguments` are split as a shell would.
    pub fn start(&self, arguments: &str) -> Background {
        Background::start(self.program(binary("thunderjar")).args(shlex::split(arguments).unwrap()))
    }

    #[track_caller]
    pub fn thunderjar(&self, arguments: &str) -> Output {
        self.start(arguments).finish()
    }

    /// Writes a config with harness `agent`, task `t` and experiment `e`, then lays `more` over it.
    /// A null in `more` removes a key.
    pub fn configure(&self, agent: &str, measurements: impl Into<Value>, more: Value) {
        let mut config = json!({
            "env": { "SHARED": self.shared },
            "sandbox": { "write": [self.shared] },
            "commands": { "harnesses": { "agent": agent } },
            "tasks": { "t": { "prompt": "Do the task.", "measurements": measurements.into() } },
            "experiments": { "e": {} },
        });
        merge(&mut config, more);
        self.write("thunderjar.config.ts", format!("export default {config:#};\n"));
    }

    pub fn results(&self) -> Vec<Value> {
        self.thunderjar("list results --format json").list()
    }

    /// What base checks and `validate` have stored.
    pub fn validations(&self) -> Vec<Value> {
        self.thunderjar("list results --experiment validation --format json").list()
    }

    /// Runs one agent once, and returns its result.
    #[track_caller]
    pub fn grade(&self, agent: &str, measurements: impl Into<Value>, more: Value) -> Value {
        self.configure(agent, measurements, more);
        self.result_of("run")
    }

    /// The one result that a command adds.
    #[track_caller]
    pub fn result_of(&self, arguments: &str) -> Value {
        let earlier = self.results().len();
        let output = self.thunderjar(arguments);
        let mut results = self.results();
        // A refusal by the base check can exit with 3 too, and adds none.
        assert!(matches!(output.code, Some(0 | 3)) && results.len() == earlier + 1, "{output:#?}");
        results.pop().unwrap()
    }

    /// `part` is `patch`, `log` or `transcript`.
    #[track_caller]
    pub fn show(&self, result: &Value, part: &str) -> String {
        self.thunderjar(&format!("show {} --{part}", result["id"])).ok().stdout
    }

    #[track_caller]
    pub fn assert_outcome(&self, result: &Value, outcome: &str) {
        assert!(
            result["outcome"] == outcome,
            "expected {outcome}: {result:#}\n{}",
            self.show(result, "log")
        );
    }

    /// The lines that runs have appended to `$SHARED/<name>`.
    pub fn shared_lines(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.shared.join(name))
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    #[track_caller]
    pub fn wait_for_lines(&self, name: &str, count: usize) {
        super::eventually(name, || (self.shared_lines(name).len() >= count).then_some(()));
    }

    /// Lets go an agent that waits for `$SHARED/<name>` to exist.
    pub fn signal(&self, name: &str) {
        fs::write(self.shared.join(name), "").unwrap();
    }
}

fn merge(base: &mut Value, more: Value) {
    match (base, more) {
        (Value::Object(base), Value::Object(more)) => {
            for (key, value) in more {
                if value.is_null() {
                    base.shift_remove(&key);
                } else {
                    merge(base.entry(key).or_insert(Value::Null), value);
                }
            }
        }
        (base, more) => *base = more,
    }
}
