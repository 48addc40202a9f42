//! The commands that should answer at once.

use std::{
    fs::File,
    io::{BufWriter, Write},
};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use crate::{
    support::{Dashboard, Project, command, eventually, grep},
    timing::{median_of, memory, row, time_page, time_thunderjar},
};

/// Copies of one real result, spread over 50 tasks and 4 arms.
fn write_results(project: &Project, sample: &Value, count: usize) {
    let mut file = BufWriter::new(File::create(project.root.join("results.jsonl")).unwrap());
    let (mut rng, mut result) = (StdRng::seed_from_u64(1), sample.clone());
    for number in 0..count {
        result["id"] = format!("{:016x}", rng.random::<u64>()).into();
        result["taskId"] = format!("task-{}", number / 4 % 50).into();
        result["variables"]["model"] = format!("model-{}", number % 4).into();
        result["position"] =
            json!({ "draw": number / 4, "arm": number % 4, "commitVaries": false });
        result["outcome"] = if rng.random() { "PASS" } else { "FAIL" }.into();
        result["measurements"][3]["result"] = result["outcome"].clone();
        result["durationSeconds"] = rng.random_range(30..600).into();
        writeln!(file, "{result}").unwrap();
    }
}

fn coordinator_of(project: &Project) -> Option<u32> {
    let store = project.root.join(".git/thunderjar");
    let serves = |entry: &std::fs::DirEntry| {
        std::fs::read_to_string(entry.path().join("cmdline"))
            .is_ok_and(|line| line.contains(store.to_str().unwrap()))
    };
    std::fs::read_dir("/proc").unwrap().flatten().find(serves)?.file_name().to_str()?.parse().ok()
}

pub fn measure() {
    let project = Project::new(&[]).without_base_check();
    let measurements = json!([command("true"), command("true || npm test"), grep("src/**", "as any", "absent"), { "type": "fileExists", "path": "README" }]);
    let sample = project.grade("echo x > y", measurements.clone(), json!({}));
    let tasks: serde_json::Map<_, _> = (0..1000)
        .map(|number| {
            (
                format!("task-{number}"),
                json!({ "prompt": "Fix it. ".repeat(30), "measurements": measurements }),
            )
        })
        .collect();
    project.configure("true", measurements, json!({ "tasks": tasks }));
    println!("Start-up, in ms");
    row("--version", format!("{:7.1}", median_of(21, || time_thunderjar(&project, "--version"))));
    row(
        "list tasks, from a config of 1,000",
        format!("{:7.1}", median_of(11, || time_thunderjar(&project, "list tasks"))),
    );

    for count in [2000, 100_000] {
        let project = Project::new(&[]);
        write_results(&project, &sample, count);
        let wait_for_exit = || {
            eventually("the coordinator to leave", || {
                coordinator_of(&project).is_none().then_some(())
            })
        };
        let peak = |when: &str| {
            row(
                &format!("the coordinator's peak memory {when}, MB"),
                format!(
                    "{:7.0}",
                    coordinator_of(&project).and_then(|pid| memory(pid, "VmHWM")).unwrap()
                ),
            )
        };
        println!("Over {count} results, in ms");
        row("import", format!("{:7.0}", time_thunderjar(&project, "import results.jsonl")));
        peak("in import");
        for query in ["compare --experiment e", "list results"] {
            let cold = median_of(3, || {
                wait_for_exit();
                time_thunderjar(&project, query)
            });
            row(&format!("{query}, starting the coordinator"), format!("{cold:7.1}"));
        }
        wait_for_exit();
        std::fs::remove_dir_all(project.root.join(".git/thunderjar/index")).unwrap();
        row(
            "list batches, rebuilding the index",
            format!("{:7.0}", time_thunderjar(&project, "list batches")),
        );
        peak("in that rebuild");
        row("verify", format!("{:7.0}", time_thunderjar(&project, "verify")));
        wait_for_exit();
        let first_id = std::io::BufRead::lines(std::io::BufReader::new(
            File::open(project.root.join("results.jsonl")).unwrap(),
        ))
        .next()
        .unwrap()
        .unwrap();
        let show = format!(
            "show {}",
            serde_json::from_str::<Value>(&first_id).unwrap()["id"].as_str().unwrap()
        );
        for query in [
            "compare --experiment e",
            "list results",
            "list results --format json",
            "export --format jsonl",
            "export --format csv",
            "export --format html",
            &show,
        ] {
            row(query, format!("{:7.1}", median_of(5, || time_thunderjar(&project, query))));
        }
        peak("in queries");
        let dashboard = Dashboard::start(&project);
        for page in ["/", "/compare?experiment=e", "/runs?experiment=e&outcome=FAIL"] {
            row(
                &format!("the page {page}"),
                format!("{:7.1}", time_page(&project, &dashboard, page)),
            );
        }
    }
}
