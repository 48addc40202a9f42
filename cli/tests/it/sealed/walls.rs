//! What a run can and cannot reach. Every file here is one that the test made.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;

use crate::support::{Project, command, done};

#[test]
fn the_checkout_the_store_other_slots_and_home_are_out_of_reach() {
    let mut project = Project::new(&[]);
    project.write("uncommitted", "PRIVATE-1\n");
    for (path, text) in [
        (".ssh/id", "PRIVATE-2"),
        (".aws/credentials", "PRIVATE-3"),
        (".claude/CLAUDE.md", "PRIVATE-4"),
        (".cargo/credentials.toml", "PRIVATE-5"),
        (".cargo/bin/tool", "#!/bin/sh\necho tool works"),
    ] {
        project.write(project.home.join(path), text);
    }
    project.set_env(
        "PATH",
        format!("{}/.cargo/bin:{}", project.home.display(), std::env::var("PATH").unwrap()),
    );
    project.set_env("CLOUD_TOKEN", "PRIVATE-6");
    let (root, home) = (project.root.display(), project.home.display());
    let agent = format!(
        r#"echo "SLOT-$THUNDERJAR_TRIAL" > mine; echo "$PWD" >> "$SHARED/slots"; until [ $(wc -l < "$SHARED/slots") -ge 2 ]; do sleep 0.02; done
        tool; env; cat /proc/$PPID/environ; cat '{root}/uncommitted' '{root}/.git/thunderjar/client.access' '{root}/thunderjar.config.ts'
        grep -rh -e PRIVATE -e SLOT- -e repositoryformat {home} '{root}' --exclude-dir=.git
        while read -r slot; do cat "$slot/mine" "$slot/../../log"; done < "$SHARED/slots"
        touch '{root}/planted' {home}/planted ../planted ../../planted; touch done"#
    );
    project.configure(&agent, [done()], json!({}));
    project.thunderjar("run --trials 2 -j 2").ok();
    for result in project.results() {
        let log = project.show(&result, "log");
        let other = format!("SLOT-{}", 3 - result["trial"].as_u64().unwrap());
        assert!(
            log.contains("tool works") && log.contains(&format!("SLOT-{}", result["trial"])),
            "{log}"
        );
        assert!(
            !["PRIVATE-", &other, "token =", "export default", "repositoryformatversion"]
                .iter()
                .any(|secret| log.contains(secret)),
            "{log}"
        );
        assert_ne!(result["sandbox"], "none");
    }
    let planted = project
        .program("find")
        .arg(project.outside(""))
        .args(["-name", "planted"])
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&planted.stdout), "");
}

#[test]
fn settings_in_home_do_not_trip_up_tools_that_search_upwards() {
    let project =
        Project::new(&[("Cargo.toml", "[package]\nname = \"sample\"\n"), ("src/lib.rs", "")]);
    project.write(project.home.join(".cargo/config.toml"), "not even TOML");
    project.assert_outcome(
        &project.grade("touch done", [command("cargo read-manifest"), done()], json!({})),
        "PASS",
    );
    project.thunderjar("clean").ok().says("Removed 1 worktree");
}

#[test]
fn setup_apply_and_measurements_are_confined_too() {
    let project = Project::new(&[]);
    let confined = format!("! cat '{}/README'", project.root.display());
    let result = project.grade(
        "touch done",
        [command(&confined), done()],
        json!({
            "commands": { "setup": confined, "beforeRun": confined, "afterRun": confined },
            "prompts": { "p": { "apply": format!("{confined} && touch AGENTS.md") } },
            "experiments": { "e": { "variables": { "prompts": ["p"] } } },
        }),
    );
    project.assert_outcome(&result, "PASS");
    assert_eq!(result["flags"], json!([]));
}

#[test]
fn the_config_can_grant_paths_but_never_thunderjars_own() {
    let project = Project::new(&[]);
    project.write(project.home.join(".npmrc"), "registry\n");
    let result = project.grade(
        "touch done",
        [command("grep registry ~/.npmrc && ! echo x >> ~/.npmrc"), done()],
        json!({ "sandbox": { "read": ["~/.npmrc"] } }),
    );
    project.assert_outcome(&result, "PASS");

    let store = project.root.join(".git/thunderjar");
    project.configure("touch done", [done()], json!({ "sandbox": { "read": [store] } }));
    project.thunderjar("run").exits(3).says("it holds Thunderjar's own data");
    assert_eq!((project.results().len(), project.validations().len()), (1, 1), "no run was made");
    project.write(project.outside("data/file"), "x");
    let check = format!(
        "cat {} && ! cat '{}/format' && ! cat '{}/README'",
        project.outside("data/file").display(),
        store.display(),
        project.root.display()
    );
    project.assert_outcome(
        &project.grade(
            "touch done",
            [command(&check), done()],
            json!({ "sandbox": { "read": [project.outside("")] } }),
        ),
        "PASS",
    );
}

#[test]
fn programs_linked_onto_path_or_named_by_a_harness_work() {
    let mut project = Project::new(&[]);
    let (package, bin) =
        (project.home.join(".tools/lib/node_modules/agent"), project.home.join(".local/bin"));
    project.write(
        package.join("cli"),
        "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/data\"\n",
    );
    project.write(package.join("data"), "from the package\n");
    fs::create_dir_all(&bin).unwrap();
    symlink(package.join("cli"), project.home.join("hop")).unwrap();
    symlink("../../hop", bin.join("linked")).unwrap();
    project.set_env("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()));
    project.write(project.outside("agents/mine.sh"), "linked > got\n");
    let result = project.grade(
        &format!("sh {}", project.outside("agents/mine.sh").display()),
        [command("grep package got")],
        json!({}),
    );
    project.assert_outcome(&result, "PASS");
}

#[test]
fn the_worker_follows_no_link_and_runs_no_hook_of_the_agents() {
    let project = Project::new(&[("tests/old.sh", "true\n")]);
    project.write(project.outside("victim/file"), "PRIVATE\n");
    project.write("bench/templates/t.sh", "test -e done\n");
    let (victim, shared) = (project.outside("victim"), project.shared.display());
    let agent = format!(
        "touch done; rm -r tests README; ln -s {0} tests; ln -s {0}/file README; ln -sf {0}/file \"$THUNDERJAR_USAGE_FILE\"
         git config core.fsmonitor 'touch {shared}/hooked'; git config filter.x.clean 'touch {shared}/hooked'; echo '* filter=x' > .gitattributes",
        victim.display()
    );
    let measurements = [
        json!({ "type": "grep", "glob": "**", "pattern": "PRIVATE", "expect": "absent", "scope": "worktree" }),
        json!({ "type": "correctness-test", "templatePath": "bench/templates/t.sh", "destination": "tests/file" }),
    ];
    project.configure(&agent, measurements, json!({ "commands": { "testRunner": "sh" } }));
    project.thunderjar("run --trials 2").ok().says("Passed 2/2");
    assert!(!project.show(&project.results()[0], "patch").contains("PRIVATE"));
    assert_eq!(
        (fs::read_dir(&victim).unwrap().count(), fs::read(victim.join("file")).unwrap()),
        (1, b"PRIVATE\n".to_vec())
    );
    assert!(!project.shared.join("hooked").exists());
}

#[test]
fn a_sandbox_that_does_not_confine_is_refused() {
    let mut project = Project::new(&[]);
    let supervisor = crate::support::binary("thunderjar");
    project.write(
        project.outside("bin/bwrap"),
        format!("#!/bin/sh\nexec {} --supervise\n", supervisor.display()),
    );
    project.set_env(
        "PATH",
        format!("{}:{}", project.outside("bin").display(), std::env::var("PATH").unwrap()),
    );
    project.configure("touch done", [done()], json!({}));
    project
        .thunderjar("run --sandbox bubblewrap")
        .exits(2)
        .says("a file outside it could be read")
        .says("--sandbox none");
    project.thunderjar("run --sandbox none").ok();
    assert_eq!(project.results()[0]["sandbox"], "none");
}
