//! No credential that a run is given reaches anything that is stored.

use serde_json::json;

use crate::support::{Project, command, grep};

const KEY: &str = "sk-test-4f9a0c77e1d2";
const SETUP_KEY: &str = "registry-5b1e88aa03";

#[test]
fn credentials_are_masked_everywhere_but_grading_reads_the_real_files() {
    let mut project = Project::new(&[]);
    project.set_env("API_KEY", KEY);
    project.set_env("REGISTRY", SETUP_KEY);
    let agent = r#"echo "$API_KEY" | tee key "$API_KEY.txt" >&2; printf '\0%s' "$API_KEY" > binary; printf %s "$API_KEY" | base64; cat ~/.npmrc; echo "setup's: [$REGISTRY]""#;
    let measurements = [
        grep("key", "^sk-test", "present"),
        json!({ "type": "fileCreated", "glob": "*.txt" }),
        command("grep -q sk-test key && cat key && false"),
    ];
    let result = project.grade(agent, measurements, json!({ "passEnv": ["API_KEY"], "setupPassEnv": ["REGISTRY"], "commands": { "setup": "echo $REGISTRY | tee ~/.npmrc" } }));
    assert_eq!(result["measurements"][2]["detail"], "exited with code 1\n[masked]");
    assert_eq!(result["flags"][0]["kind"], "secret-masked");
    let log = project.show(&result, "log");
    assert!(log.contains("setup's: []") && !log.contains("c2stdGVzdC00ZjlhMGM3N2Ux"), "{log}");

    project.write(project.outside("p"), project.show(&result, "patch"));
    project.git(&["apply", project.outside("p").to_str().unwrap()]);
    assert_eq!(std::fs::read(project.root.join("binary")).unwrap(), b"\0[masked]");
    let found =
        project.program("grep").args(["-rla", "-e", KEY, "-e", SETUP_KEY, "."]).output().unwrap();
    assert_eq!((found.status.code(), String::from_utf8_lossy(&found.stdout)), (Some(1), "".into()));
}
