//! Shell completions and man pages for all four programs.

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result};
use clap::{Command, CommandFactory, Subcommand};
use clap_complete::Shell;
use thunderjar_experiment::config::suggestion;

use crate::{exit::Exit, view::progress::say};

#[derive(Subcommand)]
pub enum Manuals {
    /// Print a shell's completions
    #[command(
        after_help = "Example: thunderjar completions fish > ~/.config/fish/completions/thunderjar.fish"
    )]
    Completions {
        shell: Shell,
        /// Which of the four programs to complete
        #[arg(default_value = "thunderjar")]
        program: String,
    },
    /// Write the man pages
    #[command(after_help = "Example: thunderjar man ~/.local/share/man/man1")]
    Man {
        /// Where they go
        folder: PathBuf,
    },
}

fn programs() -> [Command; 4] {
    [
        super::thunderjar::Cli::command(),
        super::ctl::Cli::command(),
        super::coordinator::Cli::command(),
        super::worker::Cli::command(),
    ]
}

impl Manuals {
    pub fn write(self) -> Result<Exit> {
        match self {
            Self::Completions { shell, program } => {
                let mut programs = programs();
                let hint = suggestion(&program, programs.iter().map(Command::get_name));
                let command = programs.iter_mut().find(|command| command.get_name() == program);
                let command =
                    command.with_context(|| format!("unknown program {program:?}; {hint}"))?;
                // The generator panics on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, command, program, &mut script);
                std::io::stdout().write_all(&script)?;
            }
            Self::Man { folder } => {
                let write = |command| clap_mangen::generate_to(command, &folder);
                std::fs::create_dir_all(&folder)
                    .and_then(|()| programs().into_iter().try_for_each(write))
                    .with_context(|| {
                        format!("cannot write to {}; choose another folder", folder.display())
                    })?;
                say(format!("Wrote the man pages to {}.", folder.display()));
            }
        }
        Ok(Exit::Done)
    }
}
