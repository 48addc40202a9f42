use serde_json::json;

use crate::support::{Project, command, done};

#[test]
fn a_setup_gets_the_downloads_of_its_ancestors_and_of_no_later_commit() {
    let project = Project::new(&[]);
    let commits = ["first", "second", "third"].map(|name| project.commit(&[("wanted", name)]));
    let setup = "mkdir -p ~/.cache/pip/http && touch ~/.cache/pip/http/$(cat wanted)";
    for (commit, expected) in [(0, "first"), (2, "first third"), (1, "first second")] {
        let more = json!({ "commands": { "setup": setup }, "tasks": { "t": { "commitHash": commits[commit] } } });
        let check = command(&format!("grep -x '{expected}' found"));
        project.assert_outcome(
            &project.grade("ls ~/.cache/pip/http | xargs > found", [check], more),
            "PASS",
        );
    }
}

#[test]
fn an_installed_copy_of_the_project_is_closed_and_its_neighbours_are_not() {
    let manifests = [
        ("pyproject.toml", "[project]\nname = 'My.Tally'"),
        ("packages/web/package.json", r#"{"name":"@my/web"}"#),
        ("tools/setup.py", "setup(name=NAME)"),
        ("tools/src/helper/__init__.py", ""),
    ];
    let mut project = Project::new(&manifests);
    let prefix = project.outside("prefix");
    let (python, node) =
        (prefix.join("lib/python3.14/site-packages"), prefix.join("lib/node_modules"));
    project.write(prefix.join("bin/tool"), "#!/bin/sh");
    project.write(
        python.join("my_tally-2.0.dist-info/RECORD"),
        "tally/__init__.py,,\nshared/tally.py,,\n../../../bin/tool,,\n",
    );
    for path in [
        python.join("tally/__init__.py"),
        python.join("shared/tally.py"),
        python.join("helper/__init__.py"),
        node.join("@my/web/index.js"),
    ] {
        project.write(path, "the fix");
    }
    project.write(python.join("shared/other.py"), "a neighbour");
    project.set_env("PATH", format!("{}/bin:{}", prefix.display(), std::env::var("PATH").unwrap()));
    let agent = format!("tool && grep -rh . {}/lib > found; touch done", prefix.display());
    let checks = |fixes| {
        [done(), command(&format!("grep neighbour found && test $(grep -c fix found) = {fixes}"))]
    };
    project.assert_outcome(&project.grade(&agent, checks(0), json!({})), "PASS");
    project.assert_outcome(
        &project.grade(&agent, checks(3), json!({ "sandbox": { "read": [python] } })),
        "PASS",
    );
}
