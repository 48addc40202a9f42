//! The JSON reports of jest and rspec. `hook.cjs` writes mocha's in jest's form.

use serde::Deserialize;

use super::{Tests, tally::Status};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestReport {
    test_results: Vec<JestFile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestFile {
    name: String,
    status: Option<String>,
    assertion_results: Vec<JestTest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestTest {
    /// Old versions take any value for a title, and only this is always text.
    full_name: String,
    status: String,
}

#[derive(Deserialize)]
struct RspecReport {
    examples: Vec<RspecExample>,
    summary: RspecSummary,
}

#[derive(Deserialize)]
struct RspecExample {
    file_path: String,
    full_description: String,
    status: String,
}

#[derive(Deserialize)]
struct RspecSummary {
    #[serde(default)]
    errors_outside_of_examples_count: usize,
}

fn status(word: &str) -> Status {
    match word {
        "passed" => Status::Passed,
        "failed" => Status::Failed,
        _ => Status::Skipped,
    }
}

/// A runner that has begun leaves its report empty until it ends.
pub fn read_jest(json: &str, tests: &mut Tests) {
    let Ok(JestReport { test_results }) = serde_json::from_str(json) else {
        return tests.unfinished += 1;
    };
    for file in test_results {
        let failed_before = tests.failed;
        for test in file.assertion_results {
            tests.add(&file.name, &test.full_name, status(&test.status));
        }
        if file.status.as_deref() == Some("failed") && tests.failed == failed_before {
            tests.add(&file.name, "(outside its tests)", Status::Failed);
        }
    }
}

pub fn read_rspec(json: &str, tests: &mut Tests) {
    let Ok(RspecReport { examples, summary }) = serde_json::from_str(json) else {
        return tests.unfinished += 1;
    };
    for example in examples {
        tests.add(&example.file_path, &example.full_description, status(&example.status));
    }
    if summary.errors_outside_of_examples_count > 0 {
        tests.add("rspec", "(outside its tests)", Status::Failed);
    }
}
