//! A run's ways out: a proxy for the hosts that it may reach, and a gateway to its model.

mod gateway;
mod http;
mod meter;
mod outside;
mod proxy;
mod reply;
mod run_network;
mod shared_ports;
mod spending;

pub use gateway::Gateway;
pub use meter::{CallFailure, Meter, ModelCalls};
pub use run_network::{AgentAccess, RunNetwork};
pub use shared_ports::{SharedPorts, Turn};
pub use spending::Spending;
