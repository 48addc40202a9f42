//! `resume`.

use anyhow::Result;
use clap::Args;
use thunderjar_common::ids::BatchId;

use super::{
    Format, Machine, Signals, compare::Judge, follow::Follow, options::parse_dollars,
    result_files::ResultFiles, venue::Shift,
};
use crate::{checkout::Checkout, client::Client, exit::Exit, local};

#[derive(Args)]
#[group(skip)]
pub struct Resume {
    /// The batch's id, as `list batches` shows it
    batch: BatchId,
    /// A new budget for the whole batch, counting what it has spent
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    budget: Option<f64>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    judge: Judge,
}

impl Resume {
    pub async fn here(self, checkout: &Checkout, machine: &Machine) -> Result<Exit> {
        let (client, files) =
            (local::connect(checkout).await?, ResultFiles::create(&checkout.root)?);
        let options = machine.options(checkout, vec![self.batch.clone()], u32::MAX)?;
        self.follow(&client, Shift::here(checkout, options).await?, Some(&files)).await
    }

    pub async fn on_fleet(self, client: &Client, detach: bool) -> Result<Exit> {
        if detach {
            return client.resume(&self.batch, self.budget).await.map(|_| Exit::Done);
        }
        self.follow(client, Shift::FLEET, None).await
    }

    async fn follow(
        self,
        client: &Client,
        shift: Shift,
        files: Option<&ResultFiles>,
    ) -> Result<Exit> {
        let mut signals = Signals::listen()?;
        let news_from = client.resume(&self.batch, self.budget).await?;
        let follow = Follow::new(shift.watch(client, self.batch), self.format, &self.judge);
        shift.during(Follow { news_from, files, ..follow }.run(&mut signals)).await
    }
}
