//! One file for each page of the dashboard: what it asks the coordinator, and how it is laid out.

mod compare;
mod dashboard;
mod download;
mod home;
mod run;
mod runs;

pub use compare::compare;
pub use dashboard::Dashboard;
pub use download::download;
pub use home::home;
pub use run::run;
pub use runs::runs;
