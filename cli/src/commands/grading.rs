//! The commands that run batches without agents, on this machine or on a fleet.

use anyhow::Result;
use clap::{Args, Subcommand};
use thunderjar_experiment::{Checkout, Session, Target};

use super::{mine::Mine, regrade::Regrade, validate::Validate};
use crate::{
    commands::{Format, terminal_monitor},
    exit::Exit,
};

#[derive(Subcommand)]
pub enum Grading<Where: Args> {
    /// Turn past fixes into validated tasks
    #[command(after_help = "Example: thunderjar mine --since v2.0 --limit 20")]
    Mine {
        #[command(flatten)]
        mine: Mine,
        #[command(flatten)]
        place: Where,
    },
    /// Check that each task's base fails and its solution passes, with no agent
    #[command(after_help = "Example: thunderjar validate --task 'issue-*'")]
    Validate {
        #[command(flatten)]
        validate: Validate,
        #[command(flatten)]
        place: Where,
    },
    /// Grade stored patches with today's measurements, with no agent
    #[command(after_help = "Example: thunderjar regrade --experiment model-comparison")]
    Regrade {
        #[command(flatten)]
        regrade: Regrade,
        #[command(flatten)]
        place: Where,
    },
}

impl<Where: Args> Grading<Where> {
    pub async fn run(self, into_target: impl FnOnce(Where) -> Target) -> Result<Exit> {
        let checkout = Checkout::here()?;
        let open = |place| {
            Session::open(checkout, into_target(place), terminal_monitor(Format::default()))
        };
        match self {
            Self::Mine { mine, place } => mine.run(&open(place).await?).await,
            Self::Validate { validate, place } => validate.run(&open(place).await?).await,
            Self::Regrade { regrade, place } => regrade.run(&open(place).await?).await,
        }
    }
}
