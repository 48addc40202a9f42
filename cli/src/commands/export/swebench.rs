//! SWE-bench predictions: the patch of each graded run.

use std::{collections::HashSet, io::Write};

use anyhow::Result;
use serde_json::json;
use thunderjar_common::{comparison::ArmName, words::count};

use super::{jsonl::write_line, stream::ResultStream};
use crate::view::progress::say;

pub async fn write(results: &mut ResultStream<'_>, out: &mut impl Write) -> Result<()> {
    let (mut ungraded, mut without_patch, mut not_text) = (0u64, 0, 0);
    let (mut tasks, mut repeats) = (HashSet::new(), false);
    while let Some(result) = results.next().await? {
        if !result.outcome.is_graded() {
            ungraded += 1;
            continue;
        }
        // An empty or a mended patch would be scored as if the agent had written it.
        let changed_nothing = result.diff.is_some_and(|diff| diff.files_changed == 0);
        let stored = results.client.patch(&result).await;
        let Some(stored) = results.unless_damaged(&result.id, stored)? else { continue };
        let Some(patch) = stored.or(changed_nothing.then(Vec::new)) else {
            without_patch += 1;
            continue;
        };
        let Ok(patch) = String::from_utf8(patch) else {
            not_text += 1;
            continue;
        };
        let prediction = json!({
            "instance_id": result.task_id,
            "model_name_or_path": ArmName::from(&result).to_string(),
            "model_patch": patch,
        });
        write_line(out, &prediction.to_string())?;
        repeats |= !tasks.insert(result.task_id);
    }
    for (runs, why) in [
        (ungraded, "that ended in ERROR or CANCELLED"),
        (without_patch, "whose patch is not in this store"),
        (not_text, "whose patch is not UTF-8; `show ID --patch` prints any patch"),
    ] {
        if runs > 0 {
            say(format!("Left out {} {why}.", count(runs, "run")));
        }
    }
    if repeats {
        say("Some tasks have several predictions, and SWE-bench reads only the last. \
             Narrow the export with --batch, --arm and --trial.");
    }
    Ok(())
}
