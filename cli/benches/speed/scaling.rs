//! More worker processes, with agents that only wait.

use serde_json::json;

use crate::{
    support::{Fleet, Project, binary, command},
    timing::{memory, row, time},
};

const RUNS_EACH: usize = 5;

pub fn measure() {
    println!("Worker processes, with {RUNS_EACH} agents of 2 s for each");
    let mut alone = None;
    for count in [1, 2, 4, 8] {
        let project = Project::new(&[]).without_base_check();
        project.configure("sleep 2", [command("true")], json!({}));
        let fleet = Fleet::start(&project, "");
        let workers: Vec<_> =
            (0..count).map(|number| fleet.worker(&format!("w{number}"), "")).collect();
        fleet.wait_for_workers(count);
        let mut submit = project.program(binary("thunderjar-ctl"));
        submit.arg("--access").arg(fleet.data.join("client.access")).args([
            "submit",
            "--trials",
            &(count * RUNS_EACH).to_string(),
        ]);
        let took = time(&mut submit);
        let idle = memory(workers[0].id(), "VmRSS").unwrap();
        row(
            &format!("{count}"),
            format!(
                "{took:7.0} ms   {:.1}% of linear   {idle:.1} MB idle",
                100.0 * *alone.get_or_insert(took) / took
            ),
        );
    }
}
