//! JUnit XML: one test case a run, with its experiment and arm as the class.

use std::io::{
    BufWriter, Seek, Write, {self},
};

use anyhow::{Context, Result};
use quick_xml::{
    Writer,
    events::{BytesDecl, BytesText, Event},
};
use thunderjar_common::{
    comparison::ArmName,
    result::{Mark, Outcome, RunResult},
    status::Counts,
};

use super::stream::ResultStream;
use crate::view::{
    measurement::long_label,
    report::conclusion,
    text::{safe, safe_output, uncoloured},
};

/// Within `one_batch`, a task and a trial name a run, and will name it again in the next batch.
pub async fn write(
    results: &mut ResultStream<'_>,
    one_batch: bool,
    out: &mut impl Write,
) -> Result<()> {
    // The totals stand before the cases, which wait on disk until those are known.
    let spool = tempfile::tempfile().context("cannot create a temporary file; check TMPDIR")?;
    let mut cases = Writer::new(BufWriter::new(spool));
    let (mut counts, mut seconds) = (Counts::default(), 0.0);
    while let Some(result) = results.next().await? {
        *counts.of(result.outcome) += 1;
        seconds += result.duration_seconds.unwrap_or(0.0);
        write_case(&mut cases, &result, one_batch)?;
    }
    let mut spool = cases.into_inner().into_inner()?;
    spool.rewind()?;

    let totals = [
        ("name", "thunderjar".to_owned()),
        ("tests", (counts.finished() + counts.cancelled).to_string()),
        ("failures", (counts.failed + counts.timeouts).to_string()),
        ("errors", counts.errors.to_string()),
        ("time", format!("{seconds:.3}")),
    ];
    let totals = totals.each_ref().map(|(name, value)| (*name, value.as_str()));
    let mut xml = Writer::new_with_indent(&mut *out, ' ', 0);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").with_attributes(totals).write_inner_content(|xml| {
        let skipped = counts.cancelled.to_string();
        let suite = xml.create_element("testsuite").with_attributes(totals);
        suite
            .with_attribute(("skipped", skipped.as_str()))
            .write_inner_content(|xml| io::copy(&mut spool, xml.get_mut()).map(drop))
            .map(drop)
    })?;
    Ok(writeln!(out)?)
}

fn write_case(xml: &mut Writer<impl Write>, result: &RunResult, one_batch: bool) -> io::Result<()> {
    let class = format!("{}.{}", result.experiment_id, ArmName::from(result));
    let trial = result.trial.map(|trial| format!(" #{trial}")).unwrap_or_default();
    let id = if one_batch { String::new() } else { format!(" ({})", result.id) };
    let name = format!("{}{trial}{id}", result.task_id);
    let time = result.duration_seconds.map(|seconds| format!("{seconds:.3}"));
    writeln!(xml.get_mut())?;
    let case = xml
        .create_element("testcase")
        .with_attributes([("classname", &*safe(&class)), ("name", &*safe(&name))])
        .with_attributes(time.as_deref().map(|time| ("time", time)));
    let element = match result.outcome {
        Outcome::Pass => return case.write_empty().map(drop),
        Outcome::Fail | Outcome::Timeout => "failure",
        Outcome::Error => "error",
        Outcome::Cancelled => "skipped",
    };
    case.write_inner_content(|xml| {
        let (message, kind) = (uncoloured(&conclusion(result)), result.outcome.to_string());
        xml.create_element(element)
            .with_attributes([("message", message.as_str()), ("type", kind.as_str())])
            .write_text_content(BytesText::new(&explanation(result)))
            .map(drop)
    })
    .map(drop)
}

fn explanation(result: &RunResult) -> String {
    let failed = result.measurements.iter().filter(|measured| measured.result == Mark::Fail);
    let lines = failed
        .flat_map(|measured| [Some(long_label(&measured.measurement)), measured.detail.clone()])
        .chain([result.error.as_ref().map(|error| error.message.clone())])
        .chain([Some(format!("See: thunderjar show {}", result.id))]);
    safe_output(&lines.flatten().collect::<Vec<_>>().join("\n"))
}
