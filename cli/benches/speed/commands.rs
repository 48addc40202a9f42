//! The other commands, at a usual size and at ten times it.

use serde_json::json;

use crate::{
    overhead::generated,
    support::{Dashboard, Project, command},
    timing::{median_of, row, time_page, time_script, time_thunderjar},
};

type Figures = Vec<(String, f64)>;

/// The test suite and the agent take next to no time, so what is left is Thunderjar's own.
fn of_tasks(scale: usize) -> Figures {
    let (project, tasks) = (generated(1000).without_base_check(), 10 * scale);
    project.commit(&[("test.sh", "for test in tests/*.sh; do . ./$test || exit; done\n")]);
    let fix = "echo done > src/fix$n.sh; echo \"test -e src/fix$n.sh\" > tests/fix$n.sh; git add src/fix$n.sh tests";
    let commit = "git -c user.name=T -c user.email=t@example.com -c gc.auto=0 commit -qm \"Add the missing part number $n\"";
    time_script(
        &project,
        &format!("mkdir tests; for n in $(seq {tasks}); do {fix}; {commit}; done"),
    );
    let configure = |timeout: &str| {
        let more = json!({ "tasks": null, "commands": { "testSuite": "sh test.sh" }, "timeouts": { "measurement": timeout } });
        project.configure("echo edited >> README", json!([]), more)
    };
    let timed =
        |what: &str, arguments: &str| (what.to_owned(), time_thunderjar(&project, arguments));
    configure("10m");
    let mut figures = vec![
        timed("mine, 10 tasks", &format!("mine -j2 --limit {tasks}")),
        timed("validate, 10 tasks", "validate -j2"),
        timed("run, 50 runs of 10 tasks", "run -j2 --trials 5"),
    ];
    configure("9m");
    figures.push(timed("regrade, 50 results", "regrade -j2 --experiment e"));
    figures
}

fn of_grep(scale: usize) -> Figures {
    let project = generated(1000 * scale).without_base_check();
    let grep = json!({ "type": "grep", "glob": "**", "pattern": r"as\s+any", "expect": "absent", "scope": "worktree" });
    project.configure("true", [grep], json!({}));
    time_thunderjar(&project, "run");
    let whole = median_of(3, || time_thunderjar(&project, "run --trials 5 --fail-under 1")) / 5.0;
    vec![("a run with a grep over 1,000 files".into(), whole)]
}

fn of_one_run(scale: usize) -> Figures {
    let project = Project::new(&[]).without_base_check();
    let agent = format!(
        "for n in $(seq {}); do seq $n $((n + 50)) > file$n; done; seq {}",
        100 * scale,
        100_000 * scale
    );
    let result = project.grade(&agent, [command("true")], json!({}));
    let id = result["id"].as_str().unwrap();
    let shown = |part| median_of(5, || time_thunderjar(&project, &format!("show {id} {part}")));
    let dashboard = Dashboard::start(&project);
    let page = |part| time_page(&project, &dashboard, &format!("/run?id={id}&part={part}"));
    vec![
        ("show --patch, 100 files".into(), shown("--patch")),
        ("show --log, 100,000 lines".into(), shown("--log")),
        ("the page of that patch".into(), page("patch")),
        ("the page of that log".into(), page("log")),
    ]
}

pub fn measure() {
    println!("In ms, at the size that is named and at ten times it");
    for figures in [of_tasks, of_grep, of_one_run] {
        for ((what, usual), (_, tenfold)) in figures(1).into_iter().zip(figures(10)) {
            row(&what, format!("{usual:7.0} {tenfold:7.0}   {:.1} times as long", tenfold / usual));
        }
    }
}
