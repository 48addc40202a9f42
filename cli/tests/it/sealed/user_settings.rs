//! What a run gets of the settings in the user's HOME.

use serde_json::json;

use crate::support::{Project, command, done};

#[test]
fn setup_has_the_mirrors_tokens_and_the_agent_only_their_addresses() {
    let mut project = Project::new(&[]);
    let npm = "prefix=/elsewhere\r\nregistry=https://npm.example.com/\r\n//npm.example.com/:_authToken=${NPM_TOKEN}\r\n";
    project.write(project.home.join(".npmrc"), npm);
    project.set_env("NPM_TOKEN", "secret-of-npm");
    project.set_env("GOPROXY", "https://me:secret-of-go@go.example.com");
    let pip = "[global]\nindex-url = https://pip.example.com/simple\n";
    project.write(project.home.join(".config/pip/pip.conf"), pip);
    let logins = "machine pip.example.com login me password secret-of-pip\nmachine bank.example.com login me password secret-of-bank\n";
    project.write(project.home.join(".netrc"), logins);
    let search = "{ env; grep -rha . ~ . $TMPDIR; } | grep -ao 'secret-o[f]-[a-z]*' | cut -d- -f3 | sort -u | xargs";
    let setup = format!("{search} > $SHARED/setup; cp ~/.npmrc copied; echo $GOPROXY > ~/log");
    let agent = format!("{{ {search}; echo $GOPROXY; cat ~/.npmrc; }} > $SHARED/agent; touch done");
    let result = project.grade(&agent, [done()], json!({ "commands": { "setup": setup } }));
    project.assert_outcome(&result, "PASS");
    assert_eq!(project.shared_lines("setup"), ["go npm pip"]);
    let seen = project.shared_lines("agent");
    assert!(seen[0].is_empty() && seen[1].ends_with("go.example.com"), "{seen:?}");
    assert_eq!(seen[2..], ["registry=https://npm.example.com/"]);
}

#[test]
fn a_run_gets_only_the_aws_profile_in_use_and_no_other_providers_key() {
    let mut project = Project::new(&[]);
    let profiles = "[default]\naws_secret_access_key = secret-of-admin\n[base]\naws_secret_access_key = secret-of-base\n";
    project.write(project.home.join(".aws/credentials"), profiles);
    project.write(project.home.join(".aws/config"), "[profile work]\nsource_profile = base\n");
    project.set_env("AWS_PROFILE", "work");
    project.set_env("ANTHROPIC_API_KEY", "secret-of-anthropic");
    project.set_env("CLAUDE_CODE_USE_BEDROCK", 1);
    let search = "{ env; grep -rh . ~; } | grep -o 'secret-o[f]-[a-z]*\\|^ANTHROPIC_API_KEY'";
    project.install(
        "claude",
        &format!(r#"{search} | tee -a $SHARED/seen; echo '{{"type":"result"}}'; touch done"#),
    );
    project.configure("true", [command("test ! -e ~/.aws/credentials"), done()], json!({}));
    let result = project.result_of("run --harness claude-code");
    project.assert_outcome(&result, "PASS");
    assert_eq!(project.shared_lines("seen"), ["secret-of-base"]);
    assert!(!project.show(&result, "log").contains("secret-of-base"));
}
