//! A damaged store, `verify`, `delete` and `prune`.

use std::{fs, path::Path};

use serde_json::json;

use crate::support::{Fleet, Project, command, done};

fn files_with(folder: &Path, text: &str) -> Vec<String> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let search = |path: std::path::PathBuf| match fs::read(&path) {
        Ok(bytes) if String::from_utf8_lossy(&bytes).contains(text) => {
            vec![path.display().to_string()]
        }
        _ if path.is_dir() => files_with(&path, text),
        _ => Vec::new(),
    };
    paths.flat_map(search).collect()
}

fn overwrite(path: &Path, old: &str, new: &str) {
    let bytes = fs::read(path).unwrap();
    let at = bytes.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
    let file = fs::File::options().write(true).open(path).unwrap();
    std::os::unix::fs::FileExt::write_all_at(&file, new.as_bytes(), at as u64).unwrap();
}

#[test]
fn damage_is_named_costs_only_itself_and_is_mended_by_an_import() {
    let project = Project::new(&[]);
    let agent = "echo answer-$THUNDERJAR_TRIAL-$((6 * 7)) > done";
    project.configure(agent, [command("grep -q 42 done")], json!({}));
    project.thunderjar("run --trials 3").ok();
    project.thunderjar("verify").ok().says("Checked 3 results").says("All is sound");
    let ids =
        Vec::from_iter(project.results().iter().map(|it| it["id"].as_str().unwrap().to_owned()));
    let documents = project.root.join(".git/thunderjar/documents");
    overwrite(&documents, "+answer-2-42", "+answer-2-43");
    overwrite(&documents, r#""trial":3"#, r#""trial":7"#);

    project
        .thunderjar("verify")
        .exits(1)
        .says(&format!("the patch of result {}", ids[1]))
        .says(&format!("the record of result {}", ids[2]));
    project.thunderjar("doctor").exits(1).says("damaged");
    let export = project.thunderjar("export").exits(3).says(&format!("Left out result {}", ids[2]));
    assert_eq!(export.stdout.lines().count(), 2);
    for format in ["swebench", "jsonl --include patches", "html --include patches"] {
        project
            .thunderjar(&format!("export --format {format}"))
            .exits(3)
            .says(&ids[1])
            .says(&ids[2]);
    }
    project.thunderjar("compare").ok().says("Passed 3/3");
    project.configure(agent, [command("grep -qs 42 done")], json!({}));
    project.thunderjar("regrade").exits(3).says("Regraded 1 result; 0 changed").says(&ids[1]);

    let copy = files_with(&project.root.join("bench/results"), &ids[2]).remove(0);
    project.thunderjar(&format!("import {copy:?}")).ok().says("Imported 1 result");
    project.thunderjar(&format!("delete {} --yes", ids[1])).ok();
    project.thunderjar("verify").ok();
    assert_eq!(project.results().len(), 2);
}

#[test]
fn a_coordinator_rebuilds_a_lost_index_and_says_so() {
    let project = Project::new(&[]);
    project.configure("touch done", [done()], json!({}));
    let mut fleet = Fleet::start(&project, "");
    let _worker = fleet.worker("w", "");
    fleet.ctl("submit --trials 3").ok();
    let (results, batches) = (fleet.results(), fleet.ctl("list batches").ok().stdout);
    fs::remove_dir_all(project.outside("coordinator/index")).unwrap();
    fleet.restart();
    assert_eq!((fleet.results(), fleet.ctl("list batches").ok().stdout), (results, batches));
    fleet.ctl("verify").ok().says("the index was missing, and has been rebuilt");
}

#[test]
fn a_deleted_secret_is_gone_from_the_store_and_its_run_still_counts_as_doubtful() {
    let project = Project::new(&[]);
    // It reaches the patch, a log that is too large to be small, and a measurement's detail.
    let agent = "touch done; test $THUNDERJAR_TRIAL = 1 || { echo hunter$((1 + 1))key | tee leak; seq 50000; }";
    project.configure(agent, [done(), command("! cat leak")], json!({}));
    project.thunderjar("run --trials 2").ok();
    project.configure(agent, [done(), command("! cat ./leak")], json!({}));
    project.thunderjar("regrade").ok();
    let leaked = project.results()[1]["id"].as_str().unwrap().to_owned();
    assert!(files_with(&project.root, "hunter2key").len() > 3);

    project.thunderjar(&format!("delete {leaked}")).exits(2).says("add --yes to delete 1 result");
    project.thunderjar(&format!("delete {} --yes", &leaked[..8])).ok().says("1 in bench/results");
    assert_eq!(files_with(&project.root, "hunter2key"), Vec::<String>::new());
    project.thunderjar("verify").ok();
    project.thunderjar(&format!("show {leaked}")).exits(2);
    project.thunderjar("compare").ok().says("Result PASS").says("1 deleted");
    project.thunderjar("compare --fail-under 80%").exits(3).says("1 doubtful run");

    project.thunderjar("delete --experiment e --yes").ok();
    assert_eq!(
        files_with(&project.root.join(".git/thunderjar"), "seq 50000"),
        Vec::<String>::new()
    );
    project.thunderjar("verify").ok().says("Checked 0 results");
}

#[test]
fn pruning_drops_old_logs_and_keeps_patches() {
    let project = Project::new(&[]);
    let result = project.grade("echo chat$((1 + 1)); echo fix > done", [done()], json!({}));
    project.thunderjar("prune --older-than 1d").ok().says("Dropped 0");
    project.thunderjar("prune --older-than 0s").ok();
    assert_eq!(files_with(&project.root, "chat2"), Vec::<String>::new());
    project.thunderjar(&format!("show {} --log", result["id"])).exits(2).says("pruned");
    assert!(project.show(&result, "patch").contains("+fix"));
    project.thunderjar("verify").ok();
}

#[test]
fn a_batch_that_runs_is_not_deleted() {
    let project = Project::new(&[]).without_base_check();
    project.configure("touch done", [done()], json!({}));
    let fleet = Fleet::start(&project, "");
    let batch = fleet.submit("");
    fleet.ctl(&format!("delete --batch {batch} --yes")).exits(2).says("has not ended");
    fleet.ctl(&format!("cancel {batch}")).ok();
    fleet.ctl(&format!("delete --batch {batch} --yes")).ok();
    assert_eq!(fleet.ctl("list batches --format json").ok().list().len(), 0);
}

#[test]
fn deleting_reaches_the_files_of_a_damaged_record_and_the_plan_of_a_regrade() {
    let project = Project::new(&[]);
    let text = || json!({ "tasks": { "t": { "prompt": "The key is swordfish." } } });
    let agent = "echo leak-$THUNDERJAR_TRIAL-$((6 * 7)) | tee done";
    project.configure(agent, [done()], text());
    project.thunderjar("run --trials 2").ok();
    let (store, results) = (project.root.join(".git/thunderjar"), project.results());
    overwrite(&store.join("documents"), r#""trial":2"#, r#""trial":7"#);
    project.thunderjar(&format!("delete {} --yes", results[1]["id"])).ok();
    assert_eq!(files_with(&store, "leak-2-42"), [""; 0]);
    assert!(project.show(&results[0], "patch").contains("leak-1-42"));

    project.configure(agent, [command("test -s done")], text());
    project.thunderjar("regrade").ok().says("Regraded 1 result");
    project.thunderjar("delete --experiment e --yes").ok();
    assert_eq!(files_with(&store, "swordfish"), [""; 0]);
}
