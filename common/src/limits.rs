//! The published limits. `docs/config.md` lists them for users.

const MIB: u64 = 1 << 20;

/// Keeps a stored row, which holds several names, under sled's safe value size.
pub const NAME_BYTES: usize = 200;
pub const MEASUREMENTS_PER_TASK: usize = 200;
/// For each measurement of a result.
pub const FAILED_TESTS_NAMED: usize = 20;
pub const RUNS_PER_BATCH: u64 = 1_000_000;
/// The text travels in an environment variable, and Linux caps one at 128 KiB.
pub const TASK_TEXT_BYTES: usize = 120_000;
pub const CONFIG_FILE_BYTES: u64 = 8 * MIB;
pub const ASSET_BYTES: u64 = 64 * MIB;
/// Large enough for a git bundle of a big repository.
pub const BLOB_BYTES: u64 = 4096 * MIB;
pub const MESSAGE_BYTES: usize = 64 * MIB as usize;
pub const RESULT_BYTES: usize = 2 * MIB as usize;
pub const PATCH_FILE_BYTES: u64 = 16 * MIB;
pub const PATCH_BYTES: u64 = 64 * MIB;
/// Comparing two files takes memory for each line, however short it is.
pub const PATCH_FILE_LINES: usize = 1_000_000;
/// Over the changed files, before and after.
pub const PATCH_LINES: usize = 4_000_000;
/// What a log keeps of the start of a run's output.
pub const LOG_HEAD_BYTES: u64 = 8 * MIB;
/// What it keeps of the end of each phase once the head is full.
pub const LOG_TAIL_BYTES: usize = MIB as usize;
pub const CHUNK_BYTES: usize = 64 * 1024;
/// By default, a worker takes no work with less room than this on its disk.
pub const MIN_FREE_MIB: u64 = 512;
