//! Exit statuses. Scripts depend on them.

/// Where several apply, the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    /// Also for a run that ended in `FAIL`, which is a finding.
    Done = 0,
    /// A gate or a validation failed.
    GateFailed = 1,
    /// Bad usage or config. Nothing ran.
    Refused = 2,
    /// Some run ended in `ERROR`, or the work stopped short.
    StoppedShort = 3,
    Interrupted = 130,
}
