//! Decides which results measure the same thing and may be pooled.

mod v1;

use serde::{Deserialize, Serialize};
use thunderjar_proto::Wire;

use crate::{
    ids::Digest,
    network::NetworkKind,
    plan::{Arm, Environment, Plan},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Wire)]
pub struct Fingerprint {
    pub task: Digest,
    pub arm: Digest,
    pub grader: Digest,
    /// Which inputs the digests are of. Results of different versions never pool. JSON leaves out a 1.
    #[serde(default = "first_version", skip_serializing_if = "is_first_version")]
    pub version: u32,
    /// Of `hide`, the sandbox's grants and the names of passed variables, where there are any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access: Option<Digest>,
    /// Only the worker knows this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsandboxed: bool,
    /// What the environment asked for and the worker could give. JSON leaves out an open one.
    #[serde(default = "open", skip_serializing_if = "is_open")]
    pub network: NetworkKind,
}

fn open() -> NetworkKind {
    NetworkKind::Open
}

fn is_open(network: &NetworkKind) -> bool {
    *network == NetworkKind::Open
}

fn first_version() -> u32 {
    v1::VERSION
}

fn is_first_version(version: &u32) -> bool {
    *version == v1::VERSION
}

impl Fingerprint {
    /// In the newest version.
    pub fn of(plan: &Plan, task: usize, arm: usize) -> Self {
        let environment = plan.environment_of(task);
        v1::fingerprint(&plan.tasks[task], plan.commit_of(task, arm), environment, &plan.arms[arm])
    }

    /// As it is on a worker that confines runs so.
    pub fn confined(self, unsandboxed: bool, network: NetworkKind) -> Self {
        let network = if self.network == NetworkKind::Open { self.network } else { network };
        Self { unsandboxed, network, ..self }
    }

    /// Completes one that lacks what its run was granted, as those of format 1 do.
    pub fn with_grants(self, environment: &Environment, arm: &Arm) -> Self {
        Self { access: v1::access(environment), arm: v1::with_passed(self.arm, arm), ..self }
    }

    /// Its grader's digest once it is graded again as `regrading` says. Another environment than the
    /// run's own can change the grade too.
    pub fn grader_after(&self, regrading: &Self) -> Digest {
        let Self { task, access, grader, .. } = regrading;
        if (task, access) == (&self.task, &self.access) {
            return grader.clone();
        }
        Digest::of(&(grader, task, access))
    }

    /// Whether the agent had the same job and the same means, however it was graded.
    pub fn is_same_run(&self, other: &Self) -> bool {
        self.differences(other).all(|part| part == "grader")
    }

    /// The names of the parts that differ.
    pub fn differences(&self, other: &Self) -> impl Iterator<Item = &'static str> + use<> {
        let is_alike = self.version == other.version;
        let parts = [
            ("version of the fingerprint", !is_alike),
            ("task", is_alike && self.task != other.task),
            ("arm", is_alike && self.arm != other.arm),
            ("grader", is_alike && self.grader != other.grader),
            ("paths, variables, hosts or limits that a run gets", self.access != other.access),
            ("use of a sandbox", self.unsandboxed != other.unsandboxed),
            ("sealing of the network", self.network != other.network),
        ];
        parts.into_iter().filter_map(|(name, differs)| differs.then_some(name))
    }
}
