//! The commands that both CLIs have.

use anyhow::Result;
use clap::Subcommand;
use thunderjar_common::{ids::BatchId, status::BatchState};
use thunderjar_experiment::{client::Client, user_name};

use super::{
    Format,
    compare::Compare,
    export::Export,
    import::Import,
    list::List,
    show::Show,
    upkeep::{Delete, Prune, verify},
};
use crate::{exit::Exit, view::progress::say, web::View};

#[derive(Subcommand)]
pub enum Query {
    /// Compare arms from stored results, without running anything
    #[command(after_help = "Example: thunderjar compare --experiment model-comparison")]
    Compare(Compare),
    /// List what is configured and what is stored
    #[command(after_help = "Example: thunderjar list results --experiment model-comparison")]
    List(List),
    /// Show one run's report, patch, log or transcript
    #[command(after_help = "Example: thunderjar show 3f9a --patch | git apply")]
    Show(Show),
    /// Serve a dashboard of batches, verdicts and runs on this machine
    #[command(after_help = "Example: thunderjar view --port 8080")]
    View(View),
    /// Write results out for other tools
    #[command(after_help = "Example: thunderjar export --format csv --output scoreboard.csv")]
    Export(Export),
    /// Store results from JSON or JSON Lines files
    #[command(after_help = "Example: thunderjar import bench/results/*.json")]
    Import(Import),
    /// Check every stored byte, and name what is damaged
    #[command(after_help = "Example: thunderjar verify")]
    Verify(Format),
    /// Erase results for good, with their patches and logs
    #[command(after_help = "Example: thunderjar delete 3f9a")]
    Delete(Delete),
    /// Drop old logs and transcripts, and keep results and patches
    #[command(after_help = "Example: thunderjar prune --older-than 30d")]
    Prune(Prune),
    /// Stop a batch and keep its finished results
    #[command(after_help = "Example: thunderjar cancel 7k2m9xq4ab")]
    Cancel {
        /// The batch's id, as `list batches` shows it
        batch: BatchId,
        /// Cancel it even if someone else submitted it
        #[arg(long)]
        force: bool,
    },
}

impl Query {
    /// Whether it needs to know the project.
    pub fn is_of_a_project(&self) -> bool {
        !matches!(self, Self::Show(_) | Self::Verify(_) | Self::Cancel { .. })
    }

    /// `connect` is not called for what the config alone can answer.
    pub async fn run(
        self,
        connect: impl Future<Output = Result<Client>>,
        in_fleet: bool,
    ) -> Result<Exit> {
        match self {
            Self::Compare(compare) => return compare.run(&connect.await?, in_fleet).await,
            Self::List(list) => return list.run(connect).await,
            Self::Show(show) => show.run(&connect.await?).await?,
            Self::View(view) => view.run(connect.await?, in_fleet).await?,
            Self::Export(export) => return export.run(&connect.await?, in_fleet).await,
            Self::Verify(format) => return verify(&connect.await?, format).await,
            Self::Delete(delete) => delete.run(&connect.await?).await?,
            Self::Prune(prune) => prune.run(&connect.await?).await?,
            Self::Import(import) => import.run(&connect.await?).await?,
            Self::Cancel { batch, force } => {
                let client = connect.await?;
                client.cancel(&batch, &user_name()?, force).await?;
                let summary = client
                    .batches()
                    .await?
                    .into_iter()
                    .map(|status| status.summary)
                    .find(|summary| summary.id == batch);
                say(match summary.filter(|summary| summary.state != BatchState::Cancelled) {
                    Some(summary) => format!("Batch {batch} had already ended: {}.", summary.state),
                    None => format!(
                        "Batch {batch} starts no more runs. `resume {batch}` runs any that are left."
                    ),
                });
            }
        }
        Ok(Exit::Done)
    }
}
