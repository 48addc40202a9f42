//! An agent cannot cheat, escape, linger or taint the next run.

mod answers;
mod graders;
mod processes;
mod secrets;
mod session;
mod user_settings;
mod walls;
