//! Input of an awkward shape meets its limit before it takes much memory.

use serde_json::json;

use crate::{
    samples::result,
    support::{Background, Output, Project, binary, command},
};

fn within_400_mb(project: &Project, arguments: &str) -> Output {
    let mut shell = project.program("sh");
    shell.args(["-c", &format!("ulimit -d 400000; exec \"$0\" {arguments}")]);
    Background::start(shell.arg(binary("thunderjar"))).finish()
}

#[test]
fn an_import_is_limited_record_by_record_as_it_is_read() {
    let project = Project::new(&[]);
    let large = |id| result(id, "t", "m", "PASS", json!({ "harnessVersion": "x".repeat(1 << 20) }));
    let sound = ["a", "b", "c", "d", "e"].map(|id| large(id).to_string());
    let huge = format!("{{\"a\":[{}0]}}", "0,".repeat(10_000_000));
    let (lines, items) = (sound.join("\n"), sound.join(","));
    for text in [format!("{lines}\n{huge}"), format!("[{items},{huge}]")] {
        project.write("r.json", text);
        within_400_mb(&project, "import r.json")
            .exits(2)
            .says("r.json, result 6: it is larger than the limit of 2 MiB; leave it out");
    }
    assert_eq!(project.results().len(), 5);
}

#[test]
fn files_of_very_many_lines_are_graded_but_left_out_of_the_patch() {
    let project = Project::new(&[("old", &"\n".repeat(8_000_000))]);
    let agent = "head -c 15000000 /dev/zero | tr '\\0' '\\n' > new; rm old; echo x > small";
    project.configure(agent, [command("test -s new && test ! -e old")], json!({}));
    within_400_mb(&project, "run").ok().says("PASSED").says("limits of a stored patch: old, new");
    assert!(project.show(&project.results()[0], "patch").contains("b/small"));
}
