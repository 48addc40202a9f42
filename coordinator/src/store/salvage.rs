//! Finds the results that a damaged index of format 1 has lost. Each is still a line of `documents`.

use std::{
    collections::{HashMap, HashSet},
    time::SystemTime,
};

use anyhow::Result;
use thunderjar_common::{
    ids::{BlobId, ResultId},
    result::RunResult,
};

use super::{
    Row,
    catalog::Records,
    contents::Content,
    documents::{DocumentRef, Documents},
    keys::{self, Table},
};

/// Adds them to `records`, with their patches and logs. Returns how many there were.
pub fn add_unlisted(records: &mut Records, documents: &Documents) -> Result<usize> {
    let (mut known, mut rows) = (Vec::new(), HashMap::new());
    for content in records.iter().filter_map(|(key, value)| Content::of(key, value).transpose()) {
        let content = content?;
        known.extend(content.document());
        if let Content::Result(row) = content {
            rows.insert(row.id.clone(), *row);
        }
    }
    let (mut found, now) = (HashSet::<ResultId>::new(), SystemTime::now());
    for part in documents.all_but(known)? {
        let (offset, bytes) = part?;
        let (mut start, mut wanted, mut others) = (0, HashSet::new(), Vec::new());
        for line in bytes.split(|&byte| byte == b'\n') {
            let range = start..start + line.len();
            start = range.end + 1;
            let Ok(result) = serde_json::from_slice::<RunResult>(line) else {
                others.push(range);
                continue;
            };
            wanted.extend(result.artifacts.blobs().cloned());
            let at = DocumentRef::of(offset + range.start as u64, line)?;
            let mut row = Row::new(&result, at, result.run_at.min(now));
            row.graded_at = result.graded_at().min(now);
            if rows.get(&row.id).is_none_or(|listed| replaces(&row, listed)) {
                let key = keys::result(&result.project, &result.experiment_id, &row.id);
                records.insert(key.clone(), postcard::to_stdvec(&row)?);
                records.insert(Table::ResultKeys.key([row.id.as_str()]), key);
                found.insert(row.id.clone());
                rows.insert(row.id.clone(), row);
            }
        }
        // Only its hash shows where an artifact ends.
        for lines in others.chunk_by(|line, next| line.end + 1 == next.start) {
            let (mut start, mut hasher) = (lines[0].start, blake3::Hasher::new());
            for line in lines {
                hasher.update(&bytes[line.clone()]);
                let id: BlobId = hasher.finalize().to_hex().parse()?;
                let is_plan = line.start == start && bytes[start..].starts_with(b"{\"project\"");
                if wanted.contains(&id) {
                    let at = DocumentRef::of(offset + start as u64, &bytes[start..line.end])?;
                    records.insert(Table::Artifacts.key([id.as_str()]), serde_json::to_vec(&at)?);
                } else if !is_plan {
                    hasher.update(b"\n");
                    continue;
                }
                (start, hasher) = (line.end + 1, blake3::Hasher::new());
            }
        }
    }
    Ok(found.len())
}

/// A run's first grade counts, until a regrade replaces it.
fn replaces(row: &Row, listed: &Row) -> bool {
    let is_later = row.document.range().start > listed.document.range().start;
    is_later && (row.is_regraded || !listed.outcome.is_graded())
}
