//! A run reaches only what it is handed: hosts, keys, ports, memory and copies of the project.

mod copies;
mod gateway;
mod hosts;
mod limits;
mod ports;

/// Only bubblewrap gives a run a network of its own.
fn is_sealed(result: &serde_json::Value) -> bool {
    result["sandbox"] == "bubblewrap"
}
