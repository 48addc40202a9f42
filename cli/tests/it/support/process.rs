use std::{
    fs::{
        File, {self},
    },
    io::{Read, Seek},
    os::unix::{fs::FileExt, process::CommandExt},
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

pub const PATIENCE: Duration = Duration::from_secs(120);

/// `THUNDERJAR_TEST_BINARIES` names a copy, for a user who cannot read the build folder.
pub fn binary(name: &str) -> PathBuf {
    let built = || PathBuf::from(env!("CARGO_BIN_EXE_thunderjar")).with_file_name("");
    std::env::var_os("THUNDERJAR_TEST_BINARIES").map_or_else(built, PathBuf::from).join(name)
}

/// Waits until `find` has something.
#[track_caller]
pub fn eventually<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether any process has `marker` as one of its arguments.
pub fn is_running(marker: &str) -> bool {
    let command_lines = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
    command_lines
        .into_iter()
        .any(|line| line.split(|&byte| byte == 0).any(|word| word == marker.as_bytes()))
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            Some(code),
            "\n--- stdout\n{}\n--- stderr\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Looks in both streams, however lines were wrapped or columns padded.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let said = squeeze(&self.stdout).contains(&squeeze(text))
            || squeeze(&self.stderr).contains(&squeeze(text));
        assert!(
            said,
            "expected {text:?}\n--- stdout\n{}\n--- stderr\n{}",
            self.stdout, self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    #[track_caller]
    pub fn list(self) -> Vec<Value> {
        self.ok().json().as_array().unwrap().clone()
    }
}

/// A child process, which is killed when this is dropped.
pub struct Background {
    child: Child,
    streams: [File; 2],
}

impl Background {
    pub fn start(command: &mut Command) -> Self {
        let streams = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let [stdout, stderr] = streams.each_ref().map(|file| file.try_clone().unwrap());
        Self {
            child: command
                .stdin(Stdio::null())
                .stdout(stdout)
                .stderr(stderr)
                .process_group(0)
                .spawn()
                .unwrap(),
            streams,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Both streams so far.
    pub fn printed(&self) -> String {
        let read = |file: &File| {
            let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
            file.read_exact_at(&mut bytes, 0).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        self.streams.iter().map(read).collect()
    }

    #[track_caller]
    pub fn wait_to_say(&self, text: &str) {
        eventually(text, || self.printed().contains(text).then_some(()));
    }

    #[track_caller]
    pub fn finish(mut self) -> Output {
        let status = eventually("a process to exit", || self.child.try_wait().unwrap());
        let [stdout, stderr] = self.streams.each_mut().map(|file| {
            let mut bytes = Vec::new();
            file.rewind().unwrap();
            file.read_to_end(&mut bytes).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        Output { code: status.code(), stdout, stderr }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            eprintln!("--- process {} printed\n{}", self.id(), self.printed());
        }
    }
}
