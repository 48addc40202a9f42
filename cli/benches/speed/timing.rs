//! Clocks and gauges.

use std::{
    process::{Command, Stdio},
    time::Instant,
};

use crate::support::{Dashboard, Project, binary, with_token};

/// The milliseconds that a command takes. It must succeed.
pub fn time(command: &mut Command) -> f64 {
    let started = Instant::now();
    let output = command.stdin(Stdio::null()).stdout(Stdio::null()).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    started.elapsed().as_secs_f64() * 1e3
}

pub fn time_thunderjar(project: &Project, arguments: &str) -> f64 {
    time(project.program(binary("thunderjar")).args(arguments.split(' ')))
}

pub fn time_script(project: &Project, script: &str) -> f64 {
    time(project.program("bash").args(["-ec", script]))
}

pub fn median_of(times: usize, mut measure: impl FnMut() -> f64) -> f64 {
    let mut values: Vec<_> = (0..times).map(|_| measure()).collect();
    values.sort_by(f64::total_cmp);
    values[times / 2]
}

/// The time until a page's last byte, which leaves out the browser's own.
pub fn time_page(project: &Project, dashboard: &Dashboard, page: &str) -> f64 {
    let url = format!("http://{}{}", dashboard.address, with_token(page, &dashboard.token));
    median_of(5, || time(project.program("curl").args(["-fsS", &url])))
}

/// A process's memory in MB: `VmRSS` for now, `VmHWM` for its peak. `None` once it has exited.
pub fn memory(pid: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(
        status
            .split_once(&format!("{field}:"))?
            .1
            .split_whitespace()
            .next()?
            .parse::<f64>()
            .ok()?
            * 1024.0
            / 1e6,
    )
}

/// Leaves no earlier step's writes for the next one to pay for.
pub fn flush_disks() {
    rustix::fs::sync();
}

pub fn row(what: &str, figure: String) {
    println!("  {what:<58}{figure}");
}
