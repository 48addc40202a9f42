//! For any patch and any leftovers, a regrade shows a hidden check just what the run did.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;
use thunderjar_common::testing::seeds;

use super::check;
use crate::support::Project;

const PATHS: [&str; 14] = [
    "a",
    "binary",
    "dir/b",
    "dir",
    "dir/deep/c",
    "new file",
    "é",
    "run.bat",
    "tests/t.sh",
    "link",
    "empty",
    "ignored/old",
    "ignored/new",
    "$HOME/x",
];
const EDITS: [&str; 11] = [
    r#"echo more >> "$p""#,
    r#"printf 'no end' > "$p""#,
    r#"printf '\0\1' >> "$p""#,
    r#": > "$p""#,
    r#"rm -rf "$p""#,
    r#"chmod 700 "$p""#,
    r#"rm -rf "$q"; mv "$p" "$q""#,
    r#"rm -rf "$q"; mv "$p" "$q"; chmod +x "$q""#,
    r#"rm -rf "$p"; ln -s a "$p""#,
    r#"rm -rf "$p"; mkdir -p "$p""#,
    r#"git add -A; git commit -qm x; touch "$TMPDIR/t" /dev/shm/$$"#,
];
/// It fails for about half of all trees.
const DESCRIBE: &str = r#"state=$({ find . ~ -name .git -prune -o -printf '%p %y %l\n' -type f -perm -100 -print; find . -name .git -prune -o -type f ! -name grade.sh -exec cksum {} +; } | sort)
echo "$state" | sed 's/^/state: /'; test $(($(echo "$state" | cksum | cut -d' ' -f1) % 2)) = 0"#;

fn edits(seed: u64) -> String {
    let rng = &mut StdRng::seed_from_u64(seed);
    let edit = |_| {
        let [p, q] = [(); 2].map(|()| PATHS.choose(rng).unwrap());
        format!(
            "p=\"{p}\" q=\"{q}\"; mkdir -p \"$(dirname \"$p\")\"; {}\n",
            EDITS.choose(rng).unwrap()
        )
    };
    (0..StdRng::seed_from_u64(!seed).random_range(1..8)).map(edit).collect()
}

#[test]
fn a_run_and_its_regrade_see_the_same_files() {
    let project = Project::new(&[
        ("a", "a\n"),
        ("binary", "\0\u{1}\u{2} and more"),
        ("dir/b", "b\n"),
        ("empty", ""),
        ("run.bat", "one\n"),
        ("tests/t.sh", "true\n"),
        (".gitattributes", "*.bat text eol=crlf\n"),
        (".gitignore", "/ignored\n"),
    ])
    .without_base_check();
    let runs = seeds(40).end;
    (0..runs)
        .for_each(|seed| project.write(project.shared.join((seed + 1).to_string()), edits(seed)));
    let configure = |script: &str| {
        let more = json!({ "commands": { "setup": "mkdir -p ignored; echo old > ignored/old" } });
        project.configure(
            "sh \"$SHARED/$THUNDERJAR_TRIAL\"; exit 0",
            [check(&project, script)],
            more,
        );
    };
    configure(DESCRIBE);
    project.thunderjar(&format!("run -j 2 --trials {runs}")).ok();
    let first = project.results();
    configure(&format!("{DESCRIBE} # again"));
    project.thunderjar("regrade -j 2").ok().says(&format!("Regraded {runs} results; 0 changed"));

    let state = |id: &serde_json::Value| {
        let log = project.thunderjar(&format!("show {id} --log")).ok().stdout;
        let lines = log.lines().skip_while(|line| !line.starts_with("state: "));
        Vec::from_iter(lines.take_while(|line| line.starts_with("state: ")).map(str::to_owned))
    };
    assert!(
        ["PASS", "FAIL"].iter().all(|outcome| first.iter().any(|it| it["outcome"] == *outcome))
    );
    for result in project.results() {
        let edits = edits(result["trial"].as_u64().unwrap() - 1);
        assert_eq!(
            state(&result["id"]),
            state(&result["earlierGrades"][0]["replacedBy"]),
            "{edits}"
        );
    }
}
