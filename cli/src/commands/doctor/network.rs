//! How well runs are kept from the network, and the step that would seal it.

use std::fs;

use thunderjar_common::network::NetworkKind;
use thunderjar_worker::Sandbox;

use super::diagnosis::{Diagnosis, Severity};

const APPARMOR_STEP: &str = "AppArmor keeps bubblewrap from making namespaces. To allow it, run:
echo 'abi <abi/4.0>, profile bwrap BWRAP flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/bwrap
sudo apparmor_parser --replace /etc/apparmor.d/bwrap";
const CONTAINER_STEP: &str = "The container must allow user namespaces. Give Docker
--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined
or a pod `hostUsers: false`, `procMount: Unmasked` and `Unconfined` seccomp and AppArmor profiles";

pub fn network_diagnosis(sandbox: &Sandbox) -> Diagnosis {
    let state = match sandbox.network() {
        NetworkKind::Sealed => {
            return Diagnosis::new("network", Severity::Ok, "sealed: each run has one of its own");
        }
        NetworkKind::Restricted => {
            "restricted: runs share this machine's, less the ports of the web and of git"
        }
        NetworkKind::Open => "open: runs can reach all that you can",
    };
    Diagnosis::new("network", Severity::Note, format!("{state}\n{}", step_to_seal(sandbox)))
}

fn step_to_seal(sandbox: &Sandbox) -> String {
    let has = |setting: &str, value| {
        fs::read_to_string(format!("/proc/sys/{setting}")).is_ok_and(|it| it.trim() == value)
    };
    let set = |setting: &str| {
        format!(
            "To seal it, run:\necho {setting} | sudo tee /etc/sysctl.d/60-thunderjar.conf && sudo sysctl --system"
        )
    };
    let Ok(program) = which::which("bwrap") else {
        return match cfg!(target_os = "linux") {
            true => "To seal it, run `sudo apt install bubblewrap`, or your system's like of that"
                .into(),
            false => "Sealing it needs Linux".into(),
        };
    };
    match sandbox.failures().first() {
        None => "To seal it, leave out --sandbox and unset THUNDERJAR_SANDBOX".into(),
        _ if has("user/max_user_namespaces", "0") => set("user.max_user_namespaces=15000"),
        _ if has("kernel/unprivileged_userns_clone", "0") => {
            set("kernel.unprivileged_userns_clone=1")
        }
        _ if has("kernel/apparmor_restrict_unprivileged_userns", "1") => APPARMOR_STEP
            .replace("BWRAP", &program.canonicalize().unwrap_or(program).to_string_lossy()),
        Some(failure) => format!("{failure}\n{CONTAINER_STEP}"),
    }
}
