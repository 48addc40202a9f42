//! What the end-to-end tests share.

mod fleet;
mod http;
mod process;
mod project;
mod server;

pub use fleet::Fleet;
pub use http::{Dashboard, Reply, get, with_token};
pub use process::{Background, Output, binary, eventually, is_running};
pub use project::{Project, command, done, grep};
pub use server::{Request, Server};
