//! What a run gets of the settings in the user's HOME.

use serde_json::json;

use crate::support::{Project, command, done};

#[test]
fn setup_has_the_mirrors_tokens_and_the_agent_only_their_addresses() {
    let mut project = Project::new(&[]);
    let npm = "prefix=/elsewhere\r\nregistry=https://npm.example.com/\r\n//npm.example.com/:_authToken=${NPM_TOKEN}\r\n";
    project.write(project.home.join(".npmrc"), npm);
    project.set_env("NPM_TOKEN", "secret-of-npm-0123456789");
    project.set_env("GOPROXY", "https://me:secret-of-go-0123456789@go.example.com");
    let pip = "[global]\nindex-url = https://pip.example.com/simple\n";
    project.write(project.home.join(".config/pip/pip.conf"), pip);
    let logins = "machine pip.example.com login me password secret-of-pip-0123456789\nmachine bank.example.com login me password secret-of-bank\n";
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

#[test]
fn a_mirrors_password_that_is_a_common_word_changes_no_file() {
    let project = Project::new(&[("app.yml", "kind: deployment\n")]);
    let header =
        "<httpHeaders><property><value>secret-of-the-header</value></property></httpHeaders>";
    let settings = format!(
        "<settings><servers><server><password>deployment</password>{header}</server></servers>\n\
         <profiles><properties><sonar.login>secret-of-sonar</sonar.login></properties></profiles></settings>"
    );
    project.write(project.home.join(".m2/settings.xml"), settings);
    let setup = "cp app.yml built.yml; grep -o '<value>.*</value>' ~/.m2/settings.xml > header";
    let agent = "grep -rs 'secret-o[f]' . ~ || echo deployment > done";
    let check = command("test $(cat app.yml built.yml done | grep -c deployment) = 3");
    let result = project.grade(agent, [check], json!({ "commands": { "setup": setup } }));
    project.assert_outcome(&result, "PASS");
    assert!(project.show(&result, "patch").contains("+deployment"));
}

#[test]
fn no_login_is_lent_wherever_another_provider_was_chosen() {
    let corp = "[model_providers.corp]\nbase_url = 'https://corp.example.com/v1'\n";
    let bedrock = r#"{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}"#;
    for (harness, arguments, path, text, is_lent) in [
        ("claude-code", json!([]), ".claude/settings.json", "{}", true),
        ("claude-code", json!([]), ".claude/settings.json", bedrock, false),
        ("codex", json!([]), "../home/.codex/config.toml", corp, true),
        ("codex", json!(["-c", "model_provider=corp"]), "../home/.codex/config.toml", corp, false),
        ("codex", json!([]), "../home/.codex/config.toml", "model_provider = 'azure'", false),
    ] {
        let mut project = Project::new(&[]);
        for login in [
            ".claude/.credentials.json",
            ".codex/auth.json",
            ".config/gcloud/application_default_credentials.json",
        ] {
            project.write(
                project.home.join(login),
                r#"{"claudeAiOauth": {"accessToken": "the-users-login"}}"#,
            );
        }
        project.commit(&[(path, text)]);
        let agent = "grep -rq the-users-login ~ && echo lent >> $SHARED/seen; touch done";
        ["claude", "codex"].into_iter().for_each(|program| project.install(program, agent));
        project.configure(
            "true",
            [done()],
            json!({ "commands": { "harnesses": { harness: { "args": arguments } } } }),
        );
        project.assert_outcome(
            &project.result_of(&format!("run --harness {harness} --prompt none")),
            "PASS",
        );
        assert_eq!(!project.shared_lines("seen").is_empty(), is_lent, "{text} {arguments}");
    }
}
