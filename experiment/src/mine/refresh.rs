//! The mined tasks that are there already, to be made anew from their commits.

use anyhow::Result;
use serde_json::{Map, Value};
use thunderjar_common::{ids::TaskId, limits::CONFIG_FILE_BYTES, text_file::read_text};

use super::screening::Candidate;
use crate::{
    Session,
    config::{CHECK_FILE, SETTINGS_FILE, TEXT_FILE},
};

/// How every check.sh that `mine` has written goes on after its first line.
pub const MINED_MARK: &str = "# Runs every test";

/// What its owner may have corrected, and so stays.
pub struct Renewal {
    pub id: TaskId,
    pub text: String,
    pub settings: Map<String, Value>,
}

pub fn mined_tasks(Session { checkout, loaded, .. }: &Session) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    for (id, task) in &loaded.config.tasks {
        let (Some(folder), Some(base), Some(solution)) =
            (&task.folder, &task.commit_hash, &task.solution)
        else {
            continue;
        };
        let read =
            |name| read_text(&checkout.root.join(folder.as_path()).join(name), CONFIG_FILE_BYTES);
        if !read(CHECK_FILE)?.contains(MINED_MARK) {
            continue;
        }
        let mut settings: Map<String, Value> = toml::from_str(&read(SETTINGS_FILE)?)?;
        if let Some(Value::Object(check)) = settings.get_mut("check") {
            check.retain(|key, _| !["report", "knownFailures"].contains(&key.as_str()));
        }
        let text = read(TEXT_FILE)?.trim_end().to_owned();
        candidates.push(Candidate {
            base: checkout.resolve(base)?,
            solution: checkout.resolve(solution)?,
            subject: id.to_string(),
            messages: Vec::new(),
            obstacle: None,
            renews: Some(Renewal { id: id.clone(), text, settings }),
        });
    }
    Ok(candidates)
}
