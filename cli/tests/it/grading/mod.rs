//! A grade is earned by the patch, and by nothing else.

mod causes;
mod mined;
mod patch_alone;
mod same_grade;

use serde_json::{Value, json};

use crate::support::Project;

/// Runs `tests/*.sh`, and reports on them as JUnit. Exit code 77 skips.
const RUNNER: &str = r#"for test in tests/*.sh; do
  sh -e "$test"
  case $? in 0) end=;; 77) end='<skipped/>';; *) end='<failure/>' status=1;; esac
  cases="$cases<testcase classname=\"$test\" name=\"$(sed -n 's/^# .\(.*\).$/\1/p' "$test")\">$end</testcase>"
done
echo "<testsuite>$cases</testsuite>" > "$THUNDERJAR_JUNIT"; exit ${status:-0}"#;

/// A hidden check with this script.
fn check(project: &Project, script: &str) -> Value {
    project.write("grade.sh", script);
    json!({ "type": "check", "path": "grade.sh" })
}

/// The outcome or the error's kind, and then the kinds of the flags.
fn grade_of(result: &Value) -> String {
    let flags = result["flags"].as_array().unwrap().iter().map(|flag| &flag["kind"]);
    let first = Some(&result["error"]["kind"]).filter(|kind| !kind.is_null());
    let words = [first.unwrap_or(&result["outcome"])].into_iter().chain(flags);
    Vec::from_iter(words.map(|word| word.as_str().unwrap())).join(" ")
}
