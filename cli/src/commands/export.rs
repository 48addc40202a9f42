//! `export`.

use std::{
    io::{BufWriter, Write},
    path::PathBuf,
};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use thunderjar_common::durable;

use super::options::{Filter, stdout};
use crate::client::Client;

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    /// One whole result a line, which `import` reads
    Jsonl,
}

#[derive(Args)]
pub struct Export {
    #[arg(long, value_enum, default_value = "jsonl")]
    format: Kind,
    /// Write here in place of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    filter: Filter,
}

impl Export {
    pub async fn run(self, client: &Client) -> Result<()> {
        let Some(path) = &self.output else { return self.write(client, &mut stdout()).await };
        let cannot_write = || format!("cannot write {}", path.display());
        // A device or a pipe must be written to, not replaced.
        if path.metadata().is_ok_and(|existing| !existing.is_file()) || path.is_symlink() {
            return self
                .write(
                    client,
                    &mut BufWriter::new(std::fs::File::create(path).with_context(cannot_write)?),
                )
                .await;
        }
        // An export that fails leaves an earlier one as it was.
        let mut file = durable::temporary_beside(path).with_context(cannot_write)?;
        self.write(client, &mut BufWriter::new(&mut file)).await?;
        durable::persist(file, path).with_context(cannot_write)
    }

    async fn write(&self, client: &Client, out: &mut impl Write) -> Result<()> {
        let selection = self.filter.selection();
        match self.format {
            Kind::Jsonl => {
                client
                    .results(&selection, false, |json| {
                        Ok(out.write_all(json).and_then(|()| out.write_all(b"\n"))?)
                    })
                    .await?
            }
        }
        Ok(out.flush()?)
    }
}
