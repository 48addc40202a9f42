//! A patch, as a diff.

use std::ops::Range;

use anyhow::Result;
use maud::{Markup, html};
use thunderjar_common::result::RunResult;
use thunderjar_experiment::client::{Client, if_stored};

use crate::web::diff::{Diff, File, LineKind, Reader};

/// `None` if the store has no patch of this run.
pub async fn read(
    client: &Client,
    result: &RunResult,
    rows: Range<usize>,
    filter: &str,
) -> Result<Option<Diff>> {
    let Some(id) = &result.artifacts.patch else { return Ok(None) };
    let mut reader = Reader::new(rows, filter);
    let receive = |bytes: &[u8]| {
        reader.push(bytes);
        Ok(())
    };
    Ok(if_stored(client.artifact(id, receive).await)?.map(|()| reader.finish()))
}

pub fn patch(diff: Option<&Diff>, result: &RunResult) -> Markup {
    let changed_nothing = result.diff.is_some_and(|diff| diff.files_changed == 0);
    html! {
        @match diff {
            Some(diff) if diff.files.is_empty() => p.card.none { "No file matches." },
            Some(diff) => { @for file in &diff.files { (one_file(file)) } },
            None if changed_nothing => p.card.none { "The agent changed nothing." },
            None => p.card.none { "This store has no patch of this run." },
        }
    }
}

fn one_file(file: &File) -> Markup {
    html! {
        details.file open {
            summary {
                span.mono { (file.path) } " "
                span.good { "+" (file.added) } " " span.bad { "−" (file.removed) }
                @for remark in &file.remarks { " " span.badge { (remark) } }
            }
            table.diff {
                @for line in &file.lines {
                    @let (class, sign) = match line.kind {
                        LineKind::Added => ("added", "+"),
                        LineKind::Removed => ("removed", "−"),
                        LineKind::Context => ("context", ""),
                        LineKind::Remark => ("remark", ""),
                    };
                    tr class=(class) {
                        @for number in [line.old, line.new] { td.line { @if let Some(number) = number { (number) } } }
                        td.sign { (sign) }
                        td { (line.text) }
                    }
                }
            }
        }
    }
}
