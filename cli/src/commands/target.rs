//! The options that say where batches run.

use std::num::NonZeroU32;

use clap::Args;
use thunderjar_experiment::{Target, client::Client, local::Machine};

use super::SandboxOption;

#[derive(Args)]
#[command(next_help_heading = "This machine")]
pub struct MachineArgs {
    /// How many runs to execute at once [default: as many as the machine and the harnesses can bear where runs are sealed, else 1]
    #[arg(long, short = 'j', value_name = "N", value_parser = crate::commands::parse_count::<NonZeroU32>)]
    slots: Option<NonZeroU32>,
    #[command(flatten)]
    sandbox: SandboxOption,
}

#[derive(Args)]
#[command(next_help_heading = "Fleet")]
pub struct RemoteArgs {
    /// Where workers fetch the repository [default: the config's `repo`, else your remote]
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
}

impl From<MachineArgs> for Machine {
    fn from(args: MachineArgs) -> Self {
        Self { slots: args.slots, sandbox: args.sandbox.into() }
    }
}

impl MachineArgs {
    pub fn target(self) -> Target {
        Target::Here(self.into())
    }
}

impl RemoteArgs {
    pub fn target(self, client: &Client) -> Target {
        Target::Fleet { client: client.clone(), repo: self.repo }
    }
}
