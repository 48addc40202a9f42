//! The example, as its reader would run it. `cargo test` builds it.

use std::{fs, process::Command};

const CONFIG: &str = r#"
commands.harnesses.obedient = "grep -q 'Say hello' AGENTS.md && touch hello; true"
[tasks.t]
prompt = "Greet."
measurements = [{ type = "fileExists", path = "hello" }]
"#;

#[test]
fn a_prompt_held_in_memory_gets_a_verdict() {
    let folder = tempfile::tempdir().unwrap();
    let [root, home] = ["repo", "home"].map(|name| folder.path().join(name));
    let repo = git2::Repository::init(&root).unwrap();
    let tree = repo.find_tree(repo.treebuilder(None).unwrap().write().unwrap()).unwrap();
    let author = git2::Signature::now("Test", "test@example.com").unwrap();
    repo.commit(Some("HEAD"), &author, &author, "Start", &tree, &[]).unwrap();
    fs::write(root.join("thunderjar.toml"), CONFIG).unwrap();

    let own_file = std::env::current_exe().unwrap();
    let mut places = own_file.ancestors().map(|folder| folder.join("examples/compare_prompt"));
    let mut example = Command::new(places.find(|path| path.is_file()).unwrap());
    example
        .env_clear()
        .env("HOME", home)
        .env("PATH", std::env::var_os("PATH").unwrap())
        .current_dir(root);
    let output = example.args(["obedient", "Say hello."]).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert_eq!((&*stdout, &*stderr), ("candidate: better\n", ""));
    assert!(include_str!("../examples/compare_prompt.rs").lines().count() < 50);
}

#[tokio::test]
async fn a_program_that_cannot_be_its_own_helper_is_told_so() {
    let folder = tempfile::tempdir().unwrap();
    git2::Repository::init(folder.path()).unwrap();
    let checkout = thunderjar_experiment::Checkout::around(folder.path()).unwrap();
    let error = thunderjar_experiment::local::connect(&checkout.data()).await.err().unwrap();
    assert!(error.to_string().contains("become_helper_if_asked"), "{error}");
}
