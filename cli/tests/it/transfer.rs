//! Import, export and the store's format.

use serde_json::{Value, json};

use crate::support::{Background, Fleet, Project, binary, command};

fn bare_result(model: &str, mark: &str) -> Value {
    json!({
        "experimentId": "e", "runId": "e--p--m--h", "runAt": "2026-06-19T10:23:00Z", "durationSeconds": 272, "taskId": "t",
        "variables": { "commitHash": "a1b2c3d", "model": model, "harness": "h", "prompt": "p" },
        "measurements": [
            { "measurement": { "type": "grep", "glob": "src/**/*.ts", "pattern": "as any" }, "result": mark },
            { "measurement": { "type": "correctness-test" }, "result": if mark == "PASS" { "PASS" } else { "SKIPPED" } },
        ],
    })
}

#[test]
fn an_export_imports_elsewhere_unchanged_and_only_once() {
    let (source, target) = (Project::new(&[]), Project::new(&[]));
    source.configure("echo $THUNDERJAR_TRIAL > n", [command("grep 1 n")], json!({}));
    source.thunderjar("run --trials 3").ok();
    let file = source.outside("all.jsonl");
    source.thunderjar(&format!("export --format jsonl --output {}", file.display())).ok();
    target
        .thunderjar(&format!("import {}", file.display()))
        .ok()
        .says("Imported 3 results; 0 already stored");
    target
        .thunderjar(&format!("import {}", file.display()))
        .ok()
        .says("Imported 0 results; 3 already stored");
    assert_eq!(target.results(), source.results());
}

#[test]
fn results_without_the_newer_fields_import_in_any_layout() {
    let project = Project::new(&[]);
    let (failed, passed) = (bare_result("m", "FAIL"), bare_result("n", "PASS"));
    project.write("one.json", format!("\u{feff}{failed:#}").replace('\n', "\r\n"));
    project.write("array.json", format!("\n{:#}", json!([failed, passed])));
    project.write("lines.jsonl", format!("{failed}\n\n{passed}\n"));
    project.thunderjar("import one.json array.json lines.jsonl").ok().says("Imported 2 results");
    project.thunderjar("compare --task t").ok().says("Duration 4m 32s 4m 32s Result FAIL PASS");
    assert_eq!(project.results()[0]["usage"]["costUsd"], Value::Null);

    project.write("bad.jsonl", format!("{passed}\n{}\n", bare_result("m", "MAYBE")));
    project
        .thunderjar("import bad.jsonl")
        .exits(2)
        .says("bad.jsonl, result 2: measurements[0].result: unknown value \"MAYBE\"");
}

#[test]
fn a_time_keeps_its_offset_and_needs_one() {
    let project = Project::new(&[]);
    let import = |time: &str| {
        project.write("r.json", bare_result("m", "PASS").to_string().replace("10:23:00Z", time));
        project.thunderjar("import r.json")
    };
    import("15:53:00.5+05:30").ok();
    assert_eq!(project.results()[0]["runAt"], "2026-06-19T10:23:00.500Z");
    import("10:23:00").exits(2).says("runAt").says("offset");
}

#[test]
fn a_store_of_a_newer_format_is_refused_untouched() {
    let project = Project::new(&[]);
    project.write(".git/thunderjar/format", "3\n");
    project.thunderjar("list results").exits(2).says("upgrade Thunderjar");
    assert!(!project.root.join(".git/thunderjar/index").exists());
}

#[test]
fn large_results_stay_out_of_the_files_that_sled_never_syncs() {
    let project = Project::new(&[]);
    let measurements = vec![command(&format!("seq 2000; false # {}", "x".repeat(2000))); 12];
    project.configure(
        "true",
        measurements,
        json!({ "experiments": { "e": { "shortCircuit": false, "trials": 3 } } }),
    );
    project.thunderjar("run -j 2").ok();
    assert!(project.results()[0].to_string().len() > 16_000);
    assert_eq!(
        std::fs::read_dir(project.root.join(".git/thunderjar/index/blobs")).unwrap().count(),
        0
    );
}

#[test]
fn a_migration_that_is_killed_at_any_point_loses_nothing() {
    let project = Project::new(&[]);
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stores/format-1.tar.gz");
    let data = project.outside("coordinator");
    let has = |name: &str| data.join(name).exists();
    let is_format_2 = || std::fs::read(data.join("format")).is_ok_and(|it| it == b"2\n");
    let steps: [&dyn Fn() -> bool; 5] =
        [&|| true, &is_format_2, &|| has("catalog"), &|| has("index.old"), &|| {
            has("index.old") && has("index/db")
        }];
    for has_reached in steps {
        std::fs::remove_dir_all(&data).ok();
        Background::start(project.program("tar").args(["-xzf", archive, "--no-same-owner"]))
            .finish()
            .ok();
        std::fs::rename(project.root.join("data"), &data).unwrap();
        let mut coordinator = project.program(binary("thunderjar-coordinator"));
        let killed =
            Background::start(coordinator.args(["--listen", "127.0.0.1:0", "--data"]).arg(&data));
        let started = std::time::Instant::now();
        while !has_reached() {
            assert!(started.elapsed().as_secs() < 60, "{}", killed.printed());
            std::thread::yield_now();
        }
        killed.signal(rustix::process::Signal::KILL);
        killed.finish();
        std::fs::remove_file(data.join("client.access")).ok();

        let fleet = Fleet::start(&project, "");
        let export = fleet.ctl("export --project sample --include patches").ok().stdout;
        assert_eq!(export, std::fs::read_to_string(project.root.join("export.jsonl")).unwrap());
        fleet.ctl("verify").ok();
    }
}

/// The archive holds a data folder without its credentials, a backup of it, and its export. Its
/// one batch was cancelled halfway. Never make it anew: add another for each new format.
#[test]
fn a_store_and_a_backup_of_format_1_open_whole_and_their_batch_resumes() {
    for is_backup in [false, true] {
        let project = Project::new(&[]);
        let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stores/format-1.tar.gz");
        Background::start(project.program("tar").args(["-xzf", archive, "--no-same-owner"]))
            .finish()
            .ok();
        let data = project.outside("coordinator");
        if is_backup {
            let mut restore = project.program(binary("thunderjar-coordinator"));
            Background::start(restore.args(["--restore", "backup.tar", "--data"]).arg(data))
                .finish()
                .ok();
        } else {
            std::fs::rename(project.root.join("data"), data).unwrap();
        }

        let fleet = Fleet::start(&project, "");
        let export = fleet.ctl("export --project sample --include patches").ok().stdout;
        assert_eq!(export, std::fs::read_to_string(project.root.join("export.jsonl")).unwrap());
        let first: Value = serde_json::from_str(export.lines().next().unwrap()).unwrap();
        fleet.ctl(&format!("show {} --log", first["id"])).ok().says("19999 20000");
        fleet.ctl("compare --project sample --experiment e").ok().says("Passed 1/2");
        let _worker = fleet.worker("w", "");
        fleet.ctl(&format!("resume {}", first["batchId"])).ok().says("Passed 2/4");
    }
}

#[test]
fn a_store_of_format_1_gets_back_what_its_damaged_index_has_lost() {
    for length in [0, 5000] {
        let project = Project::new(&[]);
        let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stores/format-1.tar.gz");
        Background::start(project.program("tar").args(["-xzf", archive, "--no-same-owner"]))
            .finish()
            .ok();
        let data = project.outside("coordinator");
        std::fs::rename(project.root.join("data"), &data).unwrap();
        let index = std::fs::File::options().write(true).open(data.join("index/db")).unwrap();
        index.set_len(length).unwrap();

        let fleet = Fleet::start(&project, "");
        fleet.ctl("verify").ok().says("its old index had lost");
        let export = fleet.ctl("export --project sample --include patches").ok().stdout;
        let whole = std::fs::read_to_string(project.root.join("export.jsonl")).unwrap();
        assert_eq!(export, whole);
    }
}
