//! What counts, and what is pooled with what.

use serde_json::{Value, json};

use crate::support::{Project, command, done};

fn graded(project: &Project) -> Value {
    project.thunderjar("compare --experiment e --format json").ok().json()["arms"][0]["graded"]
        .clone()
}

#[test]
fn results_pool_until_the_template_or_the_harness_changes() {
    let project = Project::new(&[]);
    let configure = |agent: &str, description: &str| {
        let test = json!({ "type": "correctness-test", "templatePath": "bench/templates/t.sh" });
        project.configure(agent, [test], json!({ "commands": { "testRunner": "sh" }, "tasks": { "t": { "description": description } } }));
    };
    project.write("bench/templates/t.sh", "test -e done\n");
    for description in ["one", "a new description changes nothing"] {
        configure("touch done", description);
        project.thunderjar("run").ok();
    }
    assert_eq!(graded(&project), 2);
    project
        .thunderjar("run --trials 3 --missing")
        .ok()
        .says("1 of 1 run finished")
        .says("Passed 3/3");

    project.write("bench/templates/t.sh", "test -e done # stricter\n");
    project.thunderjar("run --dry-run").ok().says(
        "3 stored results of agent/default/default on t would stop counting (changed: grader)",
    );
    project.thunderjar("run").ok();
    project
        .thunderjar("compare --experiment e")
        .ok()
        .says("Left out 3 older results of t: the grader changed.");

    configure("touch done other", "one");
    project.thunderjar("run").ok();
    assert_eq!(graded(&project), 1);
    let batches: Vec<_> = project
        .results()
        .iter()
        .map(|result| result["batchId"].as_str().unwrap().to_owned())
        .collect();
    project
        .thunderjar(&format!("compare --batch {} --batch {}", batches[0], batches[4]))
        .ok()
        .says("differ in the arm and grader on t");
}

#[test]
fn arms_with_different_graders_are_not_set_against_each_other() {
    let project = Project::new(&[]);
    for (model, check) in [("old", "test -e done"), ("new", "false")] {
        project.configure(
            "touch done # {model}",
            [command(check)],
            json!({ "experiments": { "e": { "trials": 12, "variables": { "models": [model] } } } }),
        );
        project.thunderjar("run -j 2").ok();
    }
    let comparison = project
        .thunderjar("compare --experiment e --format json")
        .ok()
        .says("differ in the grader")
        .json();
    assert_eq!(comparison["comparisons"][0]["verdict"], "inconclusive");
}

#[test]
fn a_quick_failure_is_never_retried_and_an_exit_code_is_no_grade() {
    let project = Project::new(&[]);
    let result = project.grade(
        "echo x >> \"$SHARED/launches\"; echo 'HTTP 429' > notes; exit 1",
        [command("false")],
        json!({}),
    );
    assert_eq!(
        (&result["outcome"], &result["attempts"], project.shared_lines("launches").len()),
        (&json!("FAIL"), &json!(1), 1)
    );
    let result = project.grade("touch done; exit 1", [command("test -f done")], json!({}));
    assert_eq!((&result["outcome"], &result["exitCode"]), (&json!("PASS"), &json!(1)));
}

#[test]
fn a_harness_that_never_got_going_is_outside_the_pass_rate() {
    let project = Project::new(&[]);
    project.configure(
        "[ $THUNDERJAR_TRIAL = 1 ] || [ -e \"$SHARED/fixed\" ] || no-such-agent && touch done",
        [done()],
        json!({}),
    );
    let summary =
        project.thunderjar("run --trials 2 --format json").exits(3).says("no-such-agent").json();
    let arm = &summary["arms"][0];
    assert_eq!(
        (&arm["graded"], &arm["errors"], &arm["passRate"]),
        (&json!(1), &json!(1), &json!(1.0))
    );

    project.signal("fixed");
    project.thunderjar(&format!("resume {}", summary["batch"]["id"])).ok();
    let results = project.results();
    assert_eq!(
        results.iter().map(|result| (&result["outcome"], &result["attempts"])).collect::<Vec<_>>(),
        [(&json!("PASS"), &json!(1)), (&json!("PASS"), &json!(2))]
    );
}

#[test]
fn result_files_have_distinct_valid_names_and_ignore_themselves() {
    let project = Project::new(&[]);
    project.configure("touch done # {model}", [done()], json!({ "experiments": { "e": { "trials": 4, "variables": { "models": ["openrouter/qwen/x:free"] } } } }));
    project.commit(&[]);
    project.thunderjar("run -j 4").ok();
    let names = std::fs::read_dir(project.root.join("bench/results"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = names.filter(|name| name.ends_with(".json")).collect();
    assert_eq!(names.len(), 4);
    for name in &names {
        assert!(
            name.starts_with("e--default--openrouter_qwen_x_free--agent-2") && !name.contains(':'),
            "{name}"
        );
        let saved: Value = serde_json::from_slice(
            &std::fs::read(project.root.join("bench/results").join(name)).unwrap(),
        )
        .unwrap();
        assert!(project.results().contains(&saved));
    }
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn editing_a_harness_script_sets_its_old_results_aside() {
    let mut project = Project::new(&[]);
    let script = project.outside("agent.sh");
    for (round, command_line) in
        [format!("sh -e {}", script.display()), "cd . && nice our-agent".into()].iter().enumerate()
    {
        let task = format!("t{round}");
        let more = json!({ "tasks": { "t": null, &task: { "prompt": "Do it.", "measurements": [command("test -e done")] } } });
        for body in ["touch done", "true", "true"] {
            project.write(&script, body);
            project.install("our-agent", body);
            project.configure(command_line, json!([]), more.clone());
            project.thunderjar("run").ok();
        }
        let compared = project.thunderjar(&format!("compare --task {task}")).ok();
        compared.says("0/2").says("Left out 1 older result").says("the arm changed");
    }
}
