//! JUnit's XML, which most runners can write.

use super::{Tests, tally::Status};

/// nextest's classes are cargo's test programs.
pub fn read(xml: &str, is_nextest: bool, tests: &mut Tests) {
    let Ok(report) = roxmltree::Document::parse(xml) else { return tests.unfinished += 1 };
    for case in report.descendants().filter(|node| node.has_tag_name("testcase")) {
        let has = |tag| case.children().any(|child| child.has_tag_name(tag));
        let [file, class, name] =
            ["file", "classname", "name"].map(|key| case.attribute(key).unwrap_or_default());
        // Node reports a file in which no test ran as a passed test of that name.
        let is_file = class == "test"
            && [".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"].iter().any(|it| name.ends_with(it))
            && (name.starts_with('/') || !name.contains(' '));
        let is_doctest = !class.is_empty()
            && name.starts_with(class)
            && !name.contains([' ', '['])
            && name.contains('.');
        let is_unit_test = is_nextest && (!class.contains("::") || class.contains("::bin/"));
        // To nextest, a test that exits with 0 halfway has passed.
        let output =
            case.children().find(|it| it.has_tag_name("system-out")).and_then(|it| it.text());
        let has_exited =
            output.is_some_and(|it| it.contains("running 1 test") && !it.contains("test result: "));
        let status = match () {
            () if has("skipped") && !has("error") => Status::Skipped,
            () if has("failure") || has("error") || is_nextest && has_exited => Status::Failed,
            () if is_file => continue,
            // pytest leaves this of the test in which it was told to exit.
            () if name.is_empty() => {
                tests.unfinished += 1;
                continue;
            }
            () if is_doctest || is_unit_test => Status::PassedInSource,
            () => Status::Passed,
        };
        // A Python class names its file already.
        match file {
            _ if file.is_empty() || file == class || file.ends_with(".py") => {
                tests.add(class, name, status)
            }
            _ => tests.add(file, &format!("{class} {name}"), status),
        }
    }
    tests.drop_retries();
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_id_has_its_place_and_no_retry_is_a_pass() {
        let xml = r#"<testsuite>
            <testcase classname="m" name="test_a"/><testcase classname="m" name="test_b"/>
            <testcase classname="m" name="test_b"><failure/></testcase>
            <testcase classname="outer" name="todo" file="/w/a.js"><skipped/><failure/></testcase>
            <testcase classname="test" name="b.js"/><testcase classname="m" name="m.f"/>
        </testsuite>"#;
        let mut tests = super::Tests { folders: vec![("/w".into(), ".")], ..Default::default() };
        super::read(xml, false, &mut tests);
        assert_eq!(tests.summary(), r#"2 ["m test_a"] ["m test_b"] ["a.js outer todo"] 0"#);
    }
}
