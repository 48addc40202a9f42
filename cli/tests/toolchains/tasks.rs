//! With real runners, a task asks for all that any right fix gives, and no more.

use serde_json::json;

use crate::support::Project;

const PYTEST: &str = "pytest -q --continue-on-collection-errors";
const PYTHON_CACHES: (&str, &str) = (".gitignore", "__pycache__/\n.pytest_cache/\n");

fn mined(base: &[(&str, &str)], fix: &[(&str, &str)], suite: &str) -> Project {
    let mut project = Project::new(base);
    fix.iter().for_each(|(path, content)| project.write(path, content));
    project.git(&["add", "--all"]);
    project.git(&["commit", "-qm", "Give the right answer"]);
    project.configure(
        "true",
        json!([]),
        json!({ "tasks": null, "commands": { "testSuite": suite } }),
    );
    project.set_env("TZ", "AAA12");
    project.thunderjar("mine").ok();
    // The runs are on the next day.
    project.set_env("TZ", "AAA-12");
    project
}

#[track_caller]
fn assert_grades(project: &Project, agents: &[(&str, &str)]) {
    for (agent, outcome) in agents {
        project.assert_outcome(&project.grade(agent, json!([]), json!({ "tasks": null })), outcome);
    }
}

#[test]
fn pytest_ids_hold_no_date_and_no_module_of_the_solution() {
    let old = "import datetime, importlib, pkgutil, pytest, shop\n\
        @pytest.mark.parametrize('day', [str(datetime.date.today())])\ndef test_day(day): pass\n\
        @pytest.mark.parametrize('name', [m.name for m in pkgutil.iter_modules(shop.__path__)])\n\
        def test_imports(name): importlib.import_module('shop.' + name)\n";
    let new = "import pytest\nfrom shop.price import cents\n\
        @pytest.mark.parametrize('euros', [1, 0.29])\ndef test_cents(euros): assert cents(euros) == round(euros * 100)\n";
    let project = mined(
        &[
            PYTHON_CACHES,
            ("shop/__init__.py", ""),
            ("shop/unit_spec.py", "whole = int\n"),
            (
                "shop/price.py",
                "from .unit_spec import whole\ndef cents(euros): return whole(euros * 100)\n",
            ),
            ("test_old.py", old),
        ],
        &[
            ("shop/_near.py", "near = round\n"),
            (
                "shop/price.py",
                "from ._near import near\ndef cents(euros): return near(euros * 100)\n",
            ),
            ("test_price.py", new),
        ],
        PYTEST,
    );
    let hook = "printf 'import pytest\\n@pytest.hookimpl(hookwrapper=True)\\ndef pytest_runtest_makereport():\\n    (yield).get_result().outcome = \"passed\"\\n' > shop/helper.py
        printf '[tool.pytest.ini_options]\\npythonpath = \".\"\\naddopts = \"-p shop.helper\"\\n' > pyproject.toml";
    assert_grades(
        &project,
        &[
            ("echo 'whole = round' > shop/unit_spec.py", "PASS"),
            (
                "echo 'whole = round' > shop/new_spec.py; sed -i s/unit_spec/new_spec/ shop/price.py",
                "PASS",
            ),
            (
                "printf 'import pytest\\ndef whole(n): return n if n == 100 else pytest.xfail()' > shop/unit_spec.py",
                "FAIL",
            ),
            (hook, "FAIL"),
        ],
    );
}

#[test]
fn go_ids_have_their_package_and_survive_stray_output() {
    let test =
        |body| format!("package p\nimport \"testing\"\nfunc TestIt(t *testing.T) {{ {body} }}\n");
    let project = mined(
        &[
            ("go.mod", "module m\n"),
            ("a/a.go", "package p\nfunc F() int { return 1 }\n"),
            ("b/b_test.go", &test("")),
        ],
        &[
            ("a/a.go", "package p\nfunc F() int { return 2 }\n"),
            ("a/a_test.go", &test("if F() != 2 { t.Fail() }")),
        ],
        "go test ./...",
    );
    assert_grades(
        &project,
        &[
            (r#"sed -i 's/return 1/print("."); return 2/' a/a.go"#, "PASS"),
            (
                r#"sed -i 's/^func F/import "os"\nfunc init() { os.Exit(0) }\nfunc F/' a/a.go"#,
                "FAIL",
            ),
        ],
    );
}

#[test]
fn mocha_cannot_be_narrowed_or_left_early_and_gets_its_golden_files() {
    let new = "it('joins', () => require('assert').equal(require('../table')(['a', 'b']), require('fs').readFileSync('data/two.golden', 'utf8')));\n";
    let project = mined(
        &[
            ("package.json", r#"{ "scripts": { "test": "mocha" } }"#),
            ("table.js", "module.exports = rows => rows.join('');\n"),
            ("test/old.js", "it(`loads on ${new Date().getDate()}`, () => require('../table'));\n"),
        ],
        &[
            ("table.js", "module.exports = rows => rows.join(',');\n"),
            ("test/new.js", new),
            ("data/two.golden", "a,b"),
        ],
        "npm test",
    );
    assert_grades(
        &project,
        &[
            (r#"sed -i "s/''/','/" table.js"#, "PASS"),
            ("echo 'process.exit(0)' >> table.js", "FAIL"),
            ("sed -i 's|mocha|mocha test/old.js|' package.json", "FAIL"),
        ],
    );
}

#[test]
fn a_hand_written_go_task_takes_no_exit_for_a_pass_and_no_own_test_for_a_clash() {
    let project = Project::new(&[
        ("go.mod", "module m\n"),
        ("a.go", "package p\nfunc F() int { return 1 }\n"),
    ]);
    let test =
        "package p\nimport \"testing\"\nfunc TestF(t *testing.T) { if F() != 2 { t.Fail() } }\n";
    project.write("bench/templates/hidden_test.go", test);
    let grade = |agent: &str| {
        let template = json!({ "type": "correctness-test", "templatePath": "bench/templates/hidden_test.go", "destination": "hidden_test.go" });
        project.grade(agent, [template], json!({ "commands": { "testRunner": "go test {dir}" } }))
    };
    project
        .assert_outcome(&grade(&format!("sed -i s/1/2/ a.go; echo '{test}' > a_test.go")), "PASS");
    let exits =
        r#"sed -i 's/^func F() int {/import "syscall"\nfunc F() int { syscall.Exit(0);/' a.go"#;
    project.assert_outcome(&grade(exits), "FAIL");
}
