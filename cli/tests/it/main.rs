//! End-to-end tests: real processes, real git and real gRPC, in one binary.

mod support;
