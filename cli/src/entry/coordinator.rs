//! `thunderjar-coordinator`.

use std::{net::SocketAddr, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use thunderjar_common::{ids::WorkerName, quantities::check_deadline};
use thunderjar_coordinator::{Listen, Options, restore_backup, rotate_tokens, serve};

use super::runtime::{Logging, finish};
use crate::{commands::Signals, exit::Exit, view::progress::say};

/// Hand runs to Thunderjar workers and keep their results.
///
/// On its first start it writes client.access and worker.access into the data folder. Copying one
/// of them is all the set-up that a client or a worker needs.
#[derive(Parser)]
#[command(name = "thunderjar-coordinator", version)]
#[command(
    after_help = "Example: thunderjar-coordinator --data /var/lib/thunderjar --listen 0.0.0.0:7420 --name bench.example.com"
)]
pub(super) struct Cli {
    /// The folder for the store and the access files
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// The IP address and port to serve gRPC on, always with TLS
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7420", value_parser = parse_address)]
    listen: SocketAddr,
    /// A host name or address that others reach this machine by. The certificate covers each,
    /// and the access files hold the first
    #[arg(long = "name", value_name = "HOST[:PORT]", value_delimiter = ',')]
    names: Vec<String>,
    /// How long a worker may stay silent before its runs move to others
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = humantime::parse_duration)]
    lost_after: Duration,
    /// Serve /metrics, /healthz and /readyz here, over plain HTTP
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    metrics_listen: Option<SocketAddr>,
    #[command(flatten)]
    logging: Logging,
    /// Fill a new data folder from an archive of `thunderjar-ctl backup`, then exit
    #[arg(long, value_name = "FILE", group = "chore")]
    restore: Option<PathBuf>,
    /// Put new tokens in the access files, then exit; the old ones work until they are revoked
    #[arg(long, group = "chore")]
    rotate_tokens: bool,
    /// Withdraw every token but the newest, then exit
    #[arg(long, group = "chore")]
    revoke_old_tokens: bool,
}

fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let address =
        std::net::ToSocketAddrs::to_socket_addrs(text).ok().and_then(|mut found| found.next());
    address.ok_or("give an address and a port, such as 0.0.0.0:7420")
}

impl Cli {
    async fn run(mut self) -> Result<Exit> {
        if let Some(backup) = &self.restore {
            restore_backup(backup, &self.data)?;
            say(
                "Restored. Start the coordinator on this folder, and hand out its new access files.",
            );
        } else if self.rotate_tokens || self.revoke_old_tokens {
            rotate_tokens(&self.data, self.revoke_old_tokens)?;
            say(if self.rotate_tokens {
                "The access files hold new tokens. Hand them out, then use --revoke-old-tokens."
            } else {
                "Only the tokens in the access files work from now on."
            });
        } else {
            ensure!(
                self.lost_after >= Duration::from_secs(1),
                "workers report once a second, so --lost-after must be at least 1s"
            );
            check_deadline(self.lost_after).context("--lost-after")?;
            if self.names.is_empty() && self.listen.ip().is_unspecified() {
                self.names.push(WorkerName::of_this_host()?.to_string());
            }
            let listen = Listen::Tcp { address: self.listen, names: self.names };
            let mut signals = Signals::listen()?;
            serve(
                Options {
                    data: self.data,
                    listen,
                    lost_after: self.lost_after,
                    metrics_listen: self.metrics_listen,
                },
                |repair| tracing::warn!("{repair}"),
                signals.next(),
            )
            .await?;
        }
        Ok(Exit::Done)
    }
}

pub fn coordinator_main() -> ExitCode {
    let cli = Cli::parse();
    cli.logging.start("info");
    finish(cli.run())
}
