//! A log, a part at a time.

use anyhow::Result;
use maud::{Markup, html};
use thunderjar_common::{ids::ResultId, result::RunResult};
use thunderjar_experiment::client::Client;

use crate::{
    view::text::safe_output,
    web::address::{Address, Key},
};

const PART_BYTES: u32 = 128 * 1024;

fn text(bytes: &[u8]) -> Markup {
    html! { pre.log tabindex="0" { (safe_output(&String::from_utf8_lossy(bytes))) } }
}

/// The end of what a running attempt has printed.
pub async fn live(client: &Client, id: &ResultId) -> Result<Markup> {
    let mut end = Vec::new();
    let receive = |bytes: &[u8]| {
        end.extend(bytes);
        end.drain(..end.len().saturating_sub(PART_BYTES as usize));
        Ok(())
    };
    client.tail_log(id, false, receive).await?;
    Ok(text(&end))
}

/// Without an offset, the log's end. `None` if the store has no log of this run.
pub async fn stored(
    client: &Client,
    result: &RunResult,
    offset: Option<u64>,
    address: &Address,
) -> Result<Option<Markup>> {
    let Some(id) = &result.artifacts.log else { return Ok(None) };
    let Some(read) = client.artifact_part(id, offset, PART_BYTES).await? else { return Ok(None) };
    let (start, end) = (read.offset, read.offset + read.bytes.len() as u64);
    let from = |offset: u64| address.with(Key::OFFSET, offset);
    Ok(Some(html! {
        (text(&read.bytes))
        nav.paging aria-label="Parts of the log" hidden[end - start == read.size] {
            @if start > 0 {
                a.button href=(from(0)) { "Start" }
                a.button href=(from(start.saturating_sub(PART_BYTES.into()))) data-key="p" { "← Earlier" }
            }
            span.muted { "Bytes " (start) " to " (end) " of " (read.size) }
            @if end < read.size {
                a.button href=(from(end)) data-key="n" { "Later →" }
                a.button href=(address.without(&[Key::OFFSET])) { "End" }
            }
        }
    }))
}
