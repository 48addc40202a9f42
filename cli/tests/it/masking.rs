//! A credential is masked in the spellings that ordinary tools give it.

use serde_json::json;

use crate::support::{Project, done};

#[test]
fn a_key_is_masked_when_it_is_wrapped_or_escaped() {
    let mut project = Project::new(&[]);
    let digits: String = (10..58).map(|number| number.to_string()).collect();
    project.set_env("API_KEY", format!("fake/AbC+d=x{digits}"));
    let agent = r#"touch done
        echo $API_KEY | base64 | tee encoded | sed 's/^/shown: /'
        echo "u:$API_KEY" | base64 | tr -d '\n' | fold -w 5; echo
        echo $API_KEY | sed 's,/,%2F,; s,+,%2B,; s,=,%3D,; s/^/url: /'
        echo $API_KEY | sed 's,/,\\/,; s/^/json: /'"#;
    let result = project.grade(agent, [done()], json!({ "passEnv": ["API_KEY"] }));
    let (log, patch) = (project.show(&result, "log"), project.show(&result, "patch"));
    for masked in ["shown: [masked]\nshown: [masked]", "url: [masked]\n", "json: [masked]\n"] {
        assert!(log.contains(masked), "{log}");
    }
    assert!(log.contains(&"[masked]\n".repeat(27)), "{log}");
    assert!(patch.contains("+[masked]\n+[masked]"), "{patch}");
}
