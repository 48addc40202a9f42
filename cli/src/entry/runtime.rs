//! What every binary does around its command: logging, the runtime, errors and the exit status.

use std::{io, process::ExitCode};

use anyhow::Result;
use clap::{Args, ValueEnum};
use thunderjar_experiment::{Interrupted, StoppedShort};
use tracing_subscriber::EnvFilter;

use crate::{
    exit::Exit,
    view::{progress::say, text::safe},
};

#[derive(Clone, Copy, Default, ValueEnum)]
enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Default, Args)]
pub struct Logging {
    /// How to write the log to standard error; THUNDERJAR_LOG sets its level
    #[arg(long, value_enum, default_value_t, env = "THUNDERJAR_LOG_FORMAT")]
    log_format: LogFormat,
}

impl Logging {
    /// `level` is the default for Thunderjar's own messages.
    pub fn start(self, level: &str) {
        let filter = EnvFilter::try_from_env("THUNDERJAR_LOG")
            .unwrap_or_else(|_| EnvFilter::new(format!("error,thunderjar={level}")));
        let log = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(io::stderr)
            .with_target(false);
        match self.log_format {
            LogFormat::Text => log.with_ansi(console::colors_enabled_stderr()).init(),
            LogFormat::Json => log.json().init(),
        }
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let error = error.downcast_ref::<StoppedShort>().map_or(error, |stopped| &stopped.0);
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

pub fn finish(command: impl Future<Output = Result<Exit>>) -> ExitCode {
    // The work that needs cores runs on blocking threads, so a few are enough here.
    let threads = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 4);
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    let ended = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let ended = runtime.block_on(command);
        runtime.shutdown_background();
        ended
    });
    let exit = ended.unwrap_or_else(|error| {
        if error.is::<Interrupted>() {
            return Exit::Interrupted;
        }
        // The reader has what it wanted, as `head` does.
        if is_broken_pipe(&error) {
            return Exit::Done;
        }
        say(format!(
            "{} {}",
            console::style("error:").red().bold().for_stderr(),
            safe(&format!("{error:#}"))
        ));
        if error.is::<StoppedShort>() { Exit::StoppedShort } else { Exit::Refused }
    });
    ExitCode::from(exit as u8)
}
