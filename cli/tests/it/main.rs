//! End-to-end tests: real processes, real git and real gRPC, in one binary.
//!
//! They use the sandbox that `THUNDERJAR_SANDBOX` names, or else the first that works.

mod absurd_values;
mod commands;
mod config;
mod copied_workers;
mod dashboard;
mod deleted_cache;
mod docs;
mod doubts;
mod environments;
mod exports;
mod faults;
mod fingerprints;
mod fleet;
mod fleet_security;
mod grading;
mod harnesses;
mod init;
mod interrupted;
mod large_results;
mod leftovers;
mod limits;
mod local;
mod masking;
mod measurements;
mod memory;
mod mining;
mod moved_checkout;
mod network;
mod patches;
mod pooling;
mod prompts;
mod protocol;
mod regrading;
mod samples;
mod sealed;
mod snapshots;
mod stopped_coordinator;
mod submodules;
mod support;
mod transfer;
mod upkeep;
mod validation;
mod verdicts;
