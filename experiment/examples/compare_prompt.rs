//! In a repository that has tasks: `compare_prompt HARNESS "Run the tests before you finish."`

use std::num::NonZeroU32;

use anyhow::{Context, Result, bail};
use thunderjar_experiment::{
    BatchEnd, Checkout, Monitor, RunOptions, Session, Target, config::PromptConfig, local::Machine,
};

fn main() -> Result<()> {
    thunderjar_experiment::become_helper_if_asked();
    let mut arguments = std::env::args().skip(1);
    let (harness, text) = arguments.next().zip(arguments.next()).context("give HARNESS TEXT")?;
    tokio::runtime::Runtime::new()?.block_on(compare(&harness, text))
}

/// Sets instructions that exist only in memory against having none.
async fn compare(harness: &str, text: String) -> Result<()> {
    let target = Target::Here(Machine::default());
    let mut session = Session::open(Checkout::here()?, target, Monitor::default()).await?;
    session.loaded.config.prompts.insert("candidate".parse()?, PromptConfig::of_text(text));

    let mut options = RunOptions::default();
    options.selection.harnesses = vec![harness.parse()?];
    options.selection.prompts = vec!["none".parse()?, "candidate".parse()?];
    options.selection.trials = NonZeroU32::new(8);
    let mut frozen = session.plan(&options).await?;
    let followed = session.run(frozen.plans.remove(0), &mut frozen.assets, &options).await?;

    let BatchEnd::Ended(report) = followed.end else {
        bail!("batch {} did not start; `thunderjar validate` says why", followed.batch);
    };
    let comparison = report.comparison.context("no run finished")?;
    for contrast in &comparison.comparisons {
        println!("{}: {}", comparison.arms[contrast.candidate].label, contrast.verdict);
    }
    Ok(())
}
