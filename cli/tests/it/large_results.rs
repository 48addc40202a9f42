//! A result that would pass the limit is cut to fit, and keeps its grade.

use serde_json::{Value, json};
use thunderjar_common::limits::RESULT_BYTES;

use crate::support::{Project, command};

#[track_caller]
fn assert_kept(measurements: Vec<Value>, more: Value) -> Value {
    let project = Project::new(&[]).without_base_check();
    let result = project.grade("echo x >> \"$SHARED/launches\"", measurements, more);
    assert_eq!((&result["outcome"], project.shared_lines("launches").len()), (&json!("FAIL"), 1));
    assert!(result.to_string().len() <= RESULT_BYTES);

    let other = Project::new(&[]);
    other.write("result.json", result.to_string());
    other.thunderjar("import result.json").ok().says("Imported 1 result");
    result
}

#[test]
fn details_are_cut_until_the_json_fits() {
    // JSON spells each of these bytes with six.
    let noisy = command("head -c 3900 /dev/zero | tr '\\0' '\\1'; false");
    let more = json!({ "experiments": { "e": { "shortCircuit": false } } });
    let result = assert_kept(vec![noisy; 200], more);
    let last = &result["measurements"][199];
    assert_eq!(last["result"], "FAIL");
    assert!(last["detail"].as_str().unwrap().starts_with("exited with code 1"));
}

#[test]
fn long_definitions_are_cut_whether_or_not_they_were_reached() {
    let long = |run: &str| command(&format!("{run} # {}", "x".repeat(100_000)));
    let measurements = [vec![long("true"); 24], vec![long("false"); 24]].concat();
    let result = assert_kept(measurements, json!({}));
    assert_eq!(result["measurements"][47]["result"], "SKIPPED");
}
