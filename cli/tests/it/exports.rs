//! Every format of `export` but HTML.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::{
    samples::{
        ESCAPES, FORMULA, SCRIPT, assert_no_escapes, import, put_artifact, result,
        store_hostile_run, two_agents,
    },
    support::{Fleet, Output, Project},
};

fn rows(output: Output) -> Vec<HashMap<String, String>> {
    let text = output.ok().stdout;
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn lines(output: &Output) -> Vec<Value> {
    output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn every_outcome() -> Project {
    let project = Project::new(&[]);
    let error = json!({ "error": { "kind": "rate-limit", "message": "Slow down." } });
    let results = [
        result("a", "t1", "m", "PASS", json!({ "durationSeconds": 1.5 })),
        result("b", "t2", "m", "FAIL", json!({ "durationSeconds": 2 })),
        result("c", "t3", "m", "TIMEOUT", json!({})),
        result("d", "t4", "m", "ERROR", error),
        result("e", "t5", "m", "CANCELLED", json!({})),
    ];
    project.thunderjar(&import(&project, &results)).ok();
    project
}

#[test]
fn csv_is_the_scoreboard() {
    let project = two_agents();
    let output = project.thunderjar("export --format csv");
    assert!(
        output.stdout.starts_with("agent,task,passed,seconds,files_changed,insertions,deletions,")
    );
    let rows = rows(output);
    let columns = ["agent", "task", "passed", "files_changed", "insertions", "deletions", "trial"];
    let mut shown: Vec<_> =
        rows.iter().map(|row| columns.map(|name| &*row[name]).join(",")).collect();
    shown.sort();
    assert_eq!(
        shown,
        ["bad,t,0,1,2,0,1", "bad,t,0,1,2,0,2", "good,t,1,1,1,0,1", "good,t,1,1,1,0,2"]
    );
    assert!(rows.iter().all(|row| row["seconds"].parse::<f64>().is_ok()));
}

#[test]
fn csv_never_scores_what_was_not_graded_nor_fills_in_the_unknown() {
    let rows = rows(every_outcome().thunderjar("export --format csv"));
    let shown: Vec<_> = rows
        .iter()
        .map(|row| ["outcome", "passed", "seconds", "cost_usd"].map(|name| &*row[name]).join(","))
        .collect();
    assert_eq!(shown, ["PASS,1,1.5,", "FAIL,0,2,", "TIMEOUT,0,,", "ERROR,,,", "CANCELLED,,,"]);
}

#[test]
fn junit_tells_failures_from_errors() {
    let xml = every_outcome().thunderjar("export --format junit").ok().stdout;
    let document = roxmltree::Document::parse(&xml).unwrap();
    let suite = document.root_element().first_element_child().unwrap();
    let totals =
        ["tests", "failures", "errors", "skipped", "time"].map(|name| suite.attribute(name));
    assert_eq!(totals.map(Option::unwrap), ["5", "2", "1", "1", "3.500"]);
    let cases = suite.children().filter(|node| node.has_tag_name("testcase"));
    let endings: Vec<_> = cases
        .map(|case| case.first_element_child().map_or("", |child| child.tag_name().name()))
        .collect();
    assert_eq!(endings, ["", "failure", "failure", "error", "skipped"]);
    assert!(xml.contains("Slow down."), "{xml}");
}

#[test]
fn markdown_has_the_verdict_of_compare_and_a_table() {
    let project = two_agents();
    let verdict = "good against bad is inconclusive on this task, at +100 points";
    project.thunderjar("compare --experiment e --baseline bad").ok().says(verdict);
    project
        .thunderjar("export --format markdown --baseline bad")
        .ok()
        .says("## Thunderjar: e")
        .says(verdict)
        .says("| | good | bad | | --- | ---: | ---: | | Passed | 2/2 | 0/2 |");
}

#[test]
fn a_swebench_prediction_applies_to_the_repository() {
    let project = two_agents();
    let all = project.thunderjar("export --format swebench").ok().says("reads only the last");
    assert_eq!(lines(&all).len(), 4);

    let one = project.thunderjar("export --format swebench --arm good --trial 2").ok();
    assert_eq!(one.stderr, "");
    let [prediction] = &lines(&one)[..] else { panic!("{one:#?}") };
    assert_eq!(prediction["instance_id"], "t");
    assert_eq!(prediction["model_name_or_path"], "good/default/default");
    project.write("prediction.patch", prediction["model_patch"].as_str().unwrap());
    project.git(&["apply", "prediction.patch"]);
    assert_eq!(std::fs::read_to_string(project.root.join("answer")).unwrap(), "right\n");
}

#[test]
fn a_patch_that_is_lost_or_not_text_is_never_passed_off_as_another() {
    let project = Project::new(&[]);
    let fleet = Fleet::start(&project, "");
    let nothing = json!({ "diff": { "filesChanged": 0, "insertions": 0, "deletions": 0 } });
    let latin = json!({ "artifacts": { "patch": put_artifact(&fleet, *b"caf\xe9") } });
    let results = [
        result("a", "idle", "m", "FAIL", nothing),
        result("b", "latin", "m", "FAIL", latin),
        result("c", "lost", "m", "PASS", json!({ "artifacts": { "patch": "0".repeat(64) } })),
    ];
    fleet.ctl(&import(&project, &results)).ok();
    let output = fleet.ctl("export --format swebench").ok();
    let output = output.says("1 run whose patch is not in this store").says("is not UTF-8");
    let idle =
        json!({ "instance_id": "idle", "model_name_or_path": "h/default/m", "model_patch": "" });
    assert_eq!(lines(&output), [idle]);
    let whole = lines(&fleet.ctl("export --include patches").ok());
    assert_eq!([&whole[1]["patch"], &whole[1]["patchBase64"]], [&Value::Null, &json!("Y2Fm6Q==")]);
}

#[test]
fn hostile_text_stays_text_in_every_format() {
    let project = Project::new(&[]);
    let fleet = Fleet::start(&project, "");
    store_hostile_run(&fleet);
    let export = |options: &str| {
        let output = fleet.ctl(&format!("export --format {options}")).ok();
        assert_no_escapes(&output.stdout);
        output
    };

    let row = &rows(export("csv"))[0];
    assert!(row["task"].starts_with("'=HYPERLINK(\"x\");'@SUM(1)"), "{row:?}");
    assert_eq!(row["model"], format!("'+{SCRIPT}"));

    let xml = export("junit").stdout;
    let document = roxmltree::Document::parse(&xml).unwrap();
    assert!(!document.descendants().any(|node| node.has_tag_name("script")));
    let failure = document.descendants().find(|node| node.has_tag_name("failure")).unwrap();
    assert!(failure.text().unwrap().contains(&format!("in-detail {SCRIPT} ]]>")));
    assert!(failure.parent().unwrap().attribute("name").unwrap().starts_with(FORMULA));

    let markdown = export("markdown").stdout;
    for live in ["<script", "[link]", "://", "@team", "> | "] {
        assert!(!markdown.contains(live), "{live} in {markdown}");
    }
    assert!(markdown.contains("&lt;/script&gt; \\| \\[link\\]"), "{markdown}");

    let bare = export("jsonl").stdout;
    assert!(!bare.contains("in-patch") && !bare.contains("in-transcript"));
    let whole = &lines(&export("jsonl --include patches,transcripts"))[0];
    assert!(whole["patch"].as_str().unwrap().contains(ESCAPES));
    assert!(whole["transcript"]["steps"][0]["message"].as_str().unwrap().ends_with(ESCAPES));
    assert_eq!(lines(&export("swebench"))[0]["model_patch"], whole["patch"]);
}

#[test]
fn options_that_would_do_nothing_are_refused() {
    let project = every_outcome();
    for (options, reason) in [
        ("csv --include patches", "no place for that --include"),
        ("markdown --trial 1", "leave out --arm and --trial"),
        ("junit --baseline m", "leave out --baseline and --margin"),
        ("csv --arm nobody", "must name exactly one of these arms: m"),
        ("csv --experiment other", "no stored result matches"),
        ("markdown --experiment other", "no stored result matches"),
    ] {
        project.thunderjar(&format!("export --format {options}")).exits(2).says(reason);
    }
}

#[test]
fn the_projects_of_a_fleet_never_pool() {
    let project = Project::new(&[]);
    let fleet = Fleet::start(&project, "");
    let results = [
        result("a", "t", "m", "PASS", json!({ "project": "one" })),
        result("b", "t", "m", "FAIL", json!({ "project": "two" })),
    ];
    fleet.ctl(&import(&project, &results)).ok();
    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    fleet.ctl("export --format markdown").ok().says("Thunderjar: one · e").says("Passed | 0/1");
    fleet.ctl("export --format markdown --experiment e").exits(2).says("--project: one, two");
}
