//! `import`.

use std::{
    cell::Cell,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use serde::de::{
    Deserializer, SeqAccess, Visitor, {self},
};
use serde_json::{Value, json, value::RawValue};
use thunderjar_common::{
    ids::{ProjectId, ResultId},
    limits::RESULT_BYTES,
    result::{Mark, Measured, Outcome, RunResult},
    words::count,
};
use thunderjar_experiment::{
    Checkout,
    client::{Client, ImportGroup},
    config::{KeyPath, LoadedConfig},
};
use tokio::sync::mpsc;

use super::Format;

/// Leaves room for indentation. The coordinator holds a result to the exact limit.
const RECORD_BYTES: usize = 2 * RESULT_BYTES;

#[derive(Args)]
pub struct Import {
    /// Each holds one result, an array of them, or one a line
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    format: Format,
}

impl Import {
    pub async fn run(self, client: &Client) -> Result<()> {
        let project = client
            .project
            .clone()
            .or_else(|| LoadedConfig::project_of(&Checkout::here().ok()?).ok());
        let (sender, mut groups) = mpsc::channel(2);
        let reading = tokio::task::spawn_blocking(move || {
            let mut importer =
                Importer { project, sender, group: ImportGroup::default(), total: 0 };
            self.files.iter().try_for_each(|path| importer.file(path))?;
            importer.send().map(|()| importer.total)
        });
        let mut added = 0;
        while let Some(group) = groups.recv().await {
            added += u64::from(client.import(group).await?);
        }
        let total = reading.await?.map_err(|error| {
            anyhow!(
                "{error:#}\n{} stored before this; importing again adds none twice",
                count(added, "result")
            )
        })?;
        let skipped = total - added;
        self.format.print(&json!({ "imported": added, "alreadyStored": skipped }), |out| {
            std::io::Write::write_fmt(
                out,
                format_args!("Imported {}; {skipped} already stored.\n", count(added, "result")),
            )
        })
    }
}

struct Importer {
    /// For results that name none.
    project: Option<ProjectId>,
    sender: mpsc::Sender<ImportGroup>,
    group: ImportGroup,
    total: u64,
}

impl Importer {
    fn file(&mut self, path: &Path) -> Result<()> {
        let cannot_read = || format!("cannot read {}", path.display());
        let file = File::open(path).with_context(cannot_read)?;
        let record_bytes = &Cell::new(0);
        let mut input = BufReader::with_capacity(1 << 16, LimitedFile { file, record_bytes });
        let start = input.fill_buf().with_context(cannot_read)?;
        ensure!(
            !start.starts_with(&[0xff, 0xfe]) && !start.starts_with(&[0xfe, 0xff]),
            "{} is UTF-16; save it as UTF-8",
            path.display()
        );
        let mark = if start.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        let is_array = start[mark..].trim_ascii_start().starts_with(b"[");
        input.consume(mark);
        let mut records = Records { importer: self, path, number: 0, record_bytes, failure: None };
        let mut json = serde_json::Deserializer::from_reader(input);
        let parsed = if is_array {
            json.deserialize_seq(&mut records).and_then(|()| json.end())
        } else {
            json.into_iter().try_for_each(|value| records.take(value?))
        };
        ensure!(
            parsed.is_ok() || record_bytes.get() <= RECORD_BYTES,
            "{}, result {}: it is larger than the limit of {} MiB; leave it out",
            path.display(),
            records.number + 1,
            RESULT_BYTES >> 20
        );
        records.failure.map_or_else(
            || parsed.with_context(|| format!("{} is not JSON or JSON Lines", path.display())),
            Err,
        )
    }

    fn add(&mut self, record: &RawValue, at: &KeyPath) -> Result<()> {
        let value = serde_json::from_str(record.get()).map_err(|error| at.error(error))?;
        self.group.push(&complete(value, self.project.as_ref(), at)?);
        self.total += 1;
        if self.group.is_full() { self.send() } else { Ok(()) }
    }

    fn send(&mut self) -> Result<()> {
        Ok(self.sender.blocking_send(std::mem::take(&mut self.group))?)
    }
}

/// Fails once a record is too long, before any of it is parsed into values.
struct LimitedFile<'a> {
    file: File,
    /// Read since the last record ended.
    record_bytes: &'a Cell<usize>,
}

impl Read for LimitedFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.record_bytes.get() > RECORD_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let length = self.file.read(buffer)?;
        self.record_bytes.update(|bytes| bytes + length);
        Ok(length)
    }
}

/// The records of one file, taken one at a time so that a large array needs no more memory.
struct Records<'a> {
    importer: &'a mut Importer,
    path: &'a Path,
    number: u64,
    record_bytes: &'a Cell<usize>,
    failure: Option<anyhow::Error>,
}

impl Records<'_> {
    fn take<E: de::Error>(&mut self, record: Box<RawValue>) -> Result<(), E> {
        self.record_bytes.set(0);
        self.number += 1;
        self.failure = self
            .importer
            .add(
                &record,
                &KeyPath::root(format!("{}, result {}", self.path.display(), self.number)),
            )
            .err();
        if self.failure.is_some() { Err(E::custom("stopped")) } else { Ok(()) }
    }
}

impl<'de> Visitor<'de> for &mut Records<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an array of results")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(value) = items.next_element()? {
            self.take(value)?;
        }
        Ok(())
    }
}

/// Fills in what a result needs beyond the first published form, which had no id or outcome.
fn complete(mut value: Value, project: Option<&ProjectId>, at: &KeyPath) -> Result<RunResult> {
    let fields = value.as_object_mut().ok_or_else(|| at.error("a result is a JSON object"))?;
    let lacks =
        |fields: &serde_json::Map<_, _>, key: &str| fields.get(key).is_none_or(Value::is_null);
    let needs_id = lacks(fields, "id");
    if needs_id {
        fields.insert("id".into(), json!("0"));
    }
    if lacks(fields, "project") {
        fields.insert(
            "project".into(),
            json!(project.ok_or_else(|| at.error("it names no project; pass --project"))?),
        );
    }
    if let Some(measurements) = fields.get("measurements").filter(|_| lacks(fields, "outcome")) {
        let marks: Vec<_> = at
            .key("measurements")
            .parse::<Vec<Measured>>(measurements.clone())?
            .iter()
            .map(|measured| measured.result)
            .collect();
        let outcome = match marks.iter().find(|mark| **mark != Mark::Pass) {
            _ if marks.contains(&Mark::Fail) => Outcome::Fail,
            None if !marks.is_empty() => Outcome::Pass,
            _ => {
                return Err(
                    at.error("its measurements neither pass nor fail; give it an `outcome`")
                );
            }
        };
        fields.insert("outcome".into(), json!(outcome));
    }
    let mut result: RunResult = at.parse(value)?;
    result.check().map_err(|error| at.error(error))?;
    if needs_id {
        // From the content, so that the same result gets the same id however it is laid out.
        result.id = ResultId::derived_from(&result);
    }
    Ok(result)
}
