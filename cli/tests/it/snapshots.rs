//! Setup runs once, and later runs get its result back exactly.

use serde_json::json;

use crate::support::{Project, command, done};

const COUNTED: &str = "echo \"$(cat version 2>/dev/null)\" >> \"$SHARED/setups\"";

#[test]
fn no_run_sees_what_an_earlier_one_left() {
    let project = Project::new(&[(".gitignore", "node_modules\n")]);
    let setup = format!(
        "{COUNTED}; mkdir -p node_modules/dep ~/.config; echo a > node_modules/dep/i.js; ln node_modules/dep/i.js ~/twin; git config my.key 1; touch \"$TMPDIR/t\""
    );
    let describe = "find . ~ \"$TMPDIR\" -printf '%p %m %n %T@ %s\\n' -type f -exec cksum {} + | grep -v '^[^ ]*/tmp [0-9]' | grep -v /tmp/thunderjar-test-[^/]*[/\\ ]shared | grep -v '/tmp/thunderjar-test[^/]* ' | sort | cksum >> \"$SHARED/states\"";
    let meddle = "cp -p node_modules/dep/i.js old; echo b > node_modules/dep/i.js; touch -r old node_modules/dep/i.js; echo x > ~/.bashrc; rm \"$TMPDIR/t\"
                  git config my.key 2; git commit -q --allow-empty -m x; rm README; mkdir -p README/deep; chmod 0 README/deep README ~/.config";
    // Only the base check sees the slot as setup left it, before any restore.
    let on_the_base = format!("test -e done || {{ {describe}; false; }}");
    project.configure(
        &format!("{describe}; {meddle}; touch done"),
        [command(&on_the_base), command("touch node_modules/coverage")],
        json!({ "commands": { "setup": setup } }),
    );
    project.thunderjar("run --trials 3").ok();
    project.thunderjar("run").ok();
    let states = project.shared_lines("states");
    assert_eq!(states, vec![states[0].clone(); 5]);
    assert_eq!(project.shared_lines("setups").len(), 1);
}

/// A tree of this size is watched, and not walked.
#[test]
fn in_a_large_tree_no_edit_is_missed_and_none_lasts() {
    let project = Project::new(&[(".gitignore", "ignored\n")]);
    (0..600).for_each(|file| project.write(format!("src/{}/{}", file / 20, file % 20), "old\n"));
    let agent =
        "ln src/$THUNDERJAR_TRIAL/1 link && echo new > link && rm link; echo new > src/20/2";
    let check = "test $(cat src/21/3 ignored/deep/file) = oldold && printf new | tee src/21/3 ignored/deep/file";
    let setup = "mkdir -p ignored/deep; printf old > ignored/deep/file";
    project.commit(&[("src/21/3", "old")]);
    project.configure(
        agent,
        [command(check), command("grep new src/20/2")],
        json!({ "commands": { "setup": setup } }),
    );
    project.thunderjar("run --trials 5").ok().says("5 passed");
    for result in project.results() {
        assert_eq!(result["diff"]["filesChanged"], 2, "{}", project.show(&result, "patch"));
    }
}

#[test]
fn each_slot_has_its_own_setup_at_its_own_path() {
    let project = Project::new(&[(".gitignore", ".venv\n")]);
    let both_running = "echo \"$PWD $THUNDERJAR_PORT\" >> \"$SHARED/slots\"; until [ $(wc -l < \"$SHARED/slots\") -ge 2 ]; do sleep 0.02; done";
    let setup = format!("{COUNTED}; mkdir .venv; echo \"$PWD\" > .venv/editable.pth");
    project.configure(
        &format!("{both_running}; echo $THUNDERJAR_TRIAL > code"),
        [command("test $(cat \"$(cat .venv/editable.pth)/code\") = $THUNDERJAR_TRIAL")],
        json!({ "commands": { "setup": setup } }),
    );
    project.thunderjar("run --trials 6 -j 2").ok().says("6 passed");
    assert_eq!(project.shared_lines("setups").len(), 2);
    let ports: std::collections::BTreeSet<_> = project
        .shared_lines("slots")
        .iter()
        .map(|line| line.rsplit(' ').next().unwrap().to_owned())
        .collect();
    assert_eq!(ports.len(), 2);
}

#[test]
fn build_output_seeds_descendants_and_never_ancestors() {
    let project = Project::new(&[(".gitignore", "target\n"), ("stable", "same\n")]);
    let commits = ["1", "2", "3"].map(|version| project.commit(&[("version", version)]));
    let setup = "mkdir -p target; echo $(cat version): $(cat target/built 2>/dev/null) $(find version stable -newer target/built 2>/dev/null) >> \"$SHARED/setups\"; cat version > target/built";
    for commit in [&commits[1], &commits[0], &commits[2], &commits[1]] {
        let more = json!({ "cache": ["target"], "commands": { "setup": setup }, "experiments": { "e": { "commitHash": commit } } });
        project.assert_outcome(
            &project.grade("touch done", [command("cmp version target/built"), done()], more),
            "PASS",
        );
    }
    assert_eq!(project.shared_lines("setups"), ["2:", "1:", "3: 2 version"]);
}

#[test]
fn the_base_check_sets_up_the_oldest_commit_first() {
    let project = Project::new(&[(".gitignore", "target\n")]);
    let commits = ["1", "2", "3", "4", "5"].map(|version| project.commit(&[("version", version)]));
    let task = |at: usize| json!({ "prompt": "Do it.", "commitHash": commits[at], "measurements": [done()] });
    let tasks =
        json!({ "t": null, "a": task(3), "b": task(0), "c": task(4), "d": task(2), "e": task(1) });
    let setup = "mkdir -p target; cat version >> target/built; echo $(cat target/built) >> \"$SHARED/setups\"";
    let more = json!({ "tasks": tasks, "cache": ["target"], "commands": { "setup": setup } });
    project.configure("touch done", json!([]), more);
    project.thunderjar("run").ok().says("5 passed");
    assert_eq!(project.shared_lines("setups"), ["1", "12", "123", "1234", "12345"]);
}

#[test]
fn only_setups_downloads_last() {
    let project = Project::new(&[]);
    let setup = "mkdir -p ~/.npm/_cacache; echo found: $(ls ~/.npm/_cacache) >> \"$SHARED/setups\"; touch ~/.npm/_cacache/package";
    for _ in 0..2 {
        project.commit(&[]);
        let result = project.grade(
            "rm ~/.npm/_cacache/package && touch ~/.npm/_cacache/poison done",
            [done()],
            json!({ "commands": { "setup": setup } }),
        );
        assert_eq!(result["exitCode"], 0);
    }
    assert_eq!(project.shared_lines("setups"), ["found:", "found: package"]);
}

#[test]
fn a_damaged_cache_is_rebuilt() {
    let project = Project::new(&[(".gitignore", "dep\n")]);
    let more = || json!({ "commands": { "setup": format!("{COUNTED}; echo whole > dep") } });
    project.grade("grep whole dep && rm dep && touch done", [done()], more());
    let mut damage = project.program("find");
    damage.arg(project.cache()).args([
        "-path",
        "*/snapshots/*.pack",
        "-exec",
        "shred",
        "-n1",
        "{}",
        "+",
    ]);
    assert!(damage.status().unwrap().success());
    // The task is the same, so the run meets the damage, and no base check before it.
    project
        .assert_outcome(&project.grade("grep whole dep && touch done", [done()], more()), "PASS");
    assert_eq!(project.shared_lines("setups").len(), 2);
}
