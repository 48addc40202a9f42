//! The manual is true: its commands run, its configs load and its reference is current.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use crate::support::{Background, Fleet, Project, binary};

/// In the order that a reader would follow them.
const PAGES: [&str; 11] = [
    "docs/getting-started.md",
    "docs/tasks.md",
    "docs/grading.md",
    "docs/harnesses.md",
    "docs/prompts.md",
    "docs/verdicts.md",
    "docs/results.md",
    "docs/fleet.md",
    "docs/config.md",
    "docs/security.md",
    "README.md",
];

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn read(path: &str) -> String {
    fs::read_to_string(in_repository(path)).unwrap()
}

fn blocks(language: &str) -> Vec<String> {
    let of_page = |page| {
        let text = read(page);
        let blocks =
            text.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
        blocks.map(str::to_owned).collect::<Vec<_>>()
    };
    PAGES.into_iter().flat_map(of_page).collect()
}

#[test]
fn every_config_loads() {
    let workflows = read("examples/github-actions/thunderjar.toml");
    for (file, texts) in [
        ("thunderjar.config.ts", blocks("ts")),
        ("thunderjar.toml", [blocks("toml"), vec![workflows]].concat()),
    ] {
        assert!(texts.len() > 1);
        for text in texts {
            Project::new(&[(file, &text)]).thunderjar("list tasks").ok();
        }
    }
}

/// A Rust project with one past fix, and a stand-in for each agent CLI.
fn readers_project() -> Project {
    let manifest = "[package]\nname = 'sample'\nedition = '2021'\n[lib]\ndoctest = false";
    let mut project = Project::new(&[
        ("Cargo.toml", manifest),
        (".gitignore", "target"),
        ("src/lib.rs", "pub const TWO: u8 = 3;"),
    ]);
    project.write("src/lib.rs", "pub const TWO: u8 = 2;");
    project.commit(&[("tests/two.rs", "#[test] fn two() { assert_eq!(sample::TWO, 2) }")]);
    project.git(&["commit", "-q", "--amend", "-m", "Make TWO two"]);
    let result = r#"{"type":"result","total_cost_usd":0.1,"result":"Done."}"#;
    let agent = format!(
        "[ \"$1\" = --version ] && echo 1.0 && exit; echo 'pub const TWO: u8 = 2;' > src/lib.rs; echo hello > smoke-test.txt; echo '{result}'"
    );
    for program in ["claude", "opencode", "aider", "agent", "codex", "gemini"] {
        project.install(program, &agent);
    }
    for maker in ["ANTHROPIC", "OPENAI", "GEMINI", "CURSOR"] {
        project.set_env(&format!("{maker}_API_KEY"), "a-dummy-key");
    }
    project
}

#[test]
fn every_command_runs() {
    let project = readers_project();
    let fleet = Fleet::start(&project, "");
    let _worker = fleet.worker("w", "-j 2");
    let run = |line: &str| {
        let mut shell = project.program("sh");
        shell.env("THUNDERJAR_ACCESS", fleet.data.join("client.access"));
        Background::start(shell.args(["-c", &format!("\"$0\"/{line}")]).arg(binary(""))).finish()
    };

    let mut lines = blocks("sh")
        .concat()
        .lines()
        .map(|line| line.split(" #").next().unwrap().trim().to_owned())
        .collect::<Vec<_>>();
    let mut seen = HashSet::new();
    lines.retain(|line| line.starts_with("thunderjar") && seen.insert(line.clone()));
    assert!(lines.len() > 30);
    for mut line in lines {
        let program = line.split(' ').next().unwrap().to_owned();
        if line.contains(" ID") || line.contains(" BATCH") {
            let result = &run(&format!("{program} list results --format json")).list()[0];
            line = line
                .replace(" ID", &format!(" {}", result["id"]))
                .replace(" BATCH", &format!(" {}", result["batchId"]));
        }
        // Other tests start the servers. Here it is enough that their options exist.
        let is_server =
            !["thunderjar", "thunderjar-ctl"].contains(&&*program) || line.ends_with(" view");
        let output = run(&if is_server { format!("{line} --help") } else { line.clone() });
        assert!(output.code == Some(0), "{line}: {output:#?}");
        if line == "thunderjar init" {
            let config = fs::read_to_string(project.root.join("thunderjar.config.ts")).unwrap();
            let all = r#"["claude-code", "opencode", "aider", "cursor", "codex", "gemini"]"#;
            let two = r#"["claude-code"], models: ["sonnet", "opus"]"#;
            assert!(config.contains(all));
            project.write("thunderjar.config.ts", config.replace(all, two));
        }
    }
}

fn help(words: &[&str]) -> String {
    let mut command = std::process::Command::new(binary(words[0]));
    Background::start(command.args(&words[1..]).arg("-h").env_clear()).finish().ok().stdout
}

/// The help of a command and of all below it.
fn add_help(words: &[&str], listed: &mut HashSet<String>, page: &mut String) {
    let text = help(words);
    assert!(text.contains("Example: "), "{words:?} has no example");
    if words.len() == 1 || listed.insert(words[1..].join(" ")) {
        *page += &format!("\n## {}\n\n```text\n{text}```\n", words.join(" "));
    }
    let commands = text
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let names = commands
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next());
    names
        .filter(|name| *name != "help")
        .for_each(|name| add_help(&[words, &[name]].concat(), listed, page));
}

#[test]
fn the_reference_is_the_help_and_each_help_has_an_example() {
    const MARK: &str = "<!-- Generated from --help by a test. -->\n";
    let page = read("docs/cli.md");
    let (mut expected, mut listed) =
        (format!("{}{MARK}", page.split_once(MARK).unwrap().0), HashSet::new());
    for program in ["thunderjar", "thunderjar-ctl", "thunderjar-coordinator", "thunderjar-worker"] {
        add_help(&[program], &mut listed, &mut expected);
    }
    if std::env::var_os("THUNDERJAR_WRITE_DOCS").is_some() {
        return fs::write(in_repository("docs/cli.md"), expected).unwrap();
    }
    assert!(page == expected, "docs/cli.md is stale; run THUNDERJAR_WRITE_DOCS=1 cargo test");
}

#[test]
fn completions_and_man_pages_cover_the_commands() {
    let project = Project::new(&[]);
    project.thunderjar("completions zsh thunderjar-ctl").ok().says("--detach");
    project.thunderjar("man pages").ok();
    assert!(
        fs::read_to_string(project.root.join("pages/thunderjar-run.1"))
            .unwrap()
            .contains("settled")
    );
}
