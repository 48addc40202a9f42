//! `demo`: a real experiment on a small sample repository, with scripted agents.

use std::{fs, path::Path};

use anyhow::Result;
use clap::{Args, Parser};
use git2::{IndexAddOption, Repository, Signature};
use thunderjar_experiment::Checkout;

use super::{Launch, MachineArgs};
use crate::{exit::Exit, view::progress::say};

macro_rules! sample {
    ($($path:literal),* $(,)?) => { [$(($path, include_str!(concat!("../../demo/", $path)))),*] };
}

const SAMPLE: [(&str, &str); 9] = sample![
    "thunderjar.config.ts",
    "scripted-agent.sh",
    "text.sh",
    "prompts/conventions.md",
    "prompts/minimal.md",
    "bench/templates/initials.sh",
    "bench/templates/slug.sh",
    "bench/templates/trim.sh",
    "README.md",
];

#[derive(Args)]
pub struct Demo {
    /// Options for `thunderjar run`, such as --sandbox none
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "RUN OPTIONS")]
    options: Vec<String>,
}

#[derive(Parser)]
#[command(name = "thunderjar demo", args_override_self = true)]
struct DemoRun {
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    machine: MachineArgs,
}

impl Demo {
    pub async fn run(self) -> Result<Exit> {
        let defaults =
            ["thunderjar demo", "--slots", "2", "--yes", "--no-base-check"].map(String::from);
        let DemoRun { launch, machine } =
            DemoRun::parse_from(defaults.into_iter().chain(self.options));
        let folder = tempfile::Builder::new().prefix("thunderjar-demo-").tempdir()?;
        create_sample(folder.path())?;
        let session = launch.open(Checkout::around(folder.path())?, machine.target()).await?;
        say("This demo uses scripted agents: no model, key or network. The rest is real.\n");
        let exit = launch.run(&session, false).await;
        session.checkout.data().clean()?;
        let exit = exit?;
        say(format!(
            "\nThe sample repository stays, for you to explore:\n  cd {}\n  thunderjar list results",
            folder.keep().display()
        ));
        Ok(exit)
    }
}

fn create_sample(root: &Path) -> Result<()> {
    for (path, text) in SAMPLE {
        fs::create_dir_all(root.join(path).with_file_name(""))?;
        fs::write(root.join(path), text)?;
    }
    let repo = Repository::init(root)?;
    let mut index = repo.index()?;
    index.add_all(["*"], IndexAddOption::FORCE, None)?;
    index.write()?;
    let author = Signature::now("Thunderjar", "thunderjar@localhost")?;
    repo.commit(
        Some("HEAD"),
        &author,
        &author,
        "Add the sample\n",
        &repo.find_tree(index.write_tree()?)?,
        &[],
    )?;
    Ok(())
}
