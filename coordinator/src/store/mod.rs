//! The data folder: small records in sled, documents and blobs in files beside it.

mod backup;
mod database;
mod documents;
mod format1;
mod keys;
mod read;
mod row;
mod write;

pub use backup::restore_backup;
pub use database::{Store, StoreBusy};
pub use row::Row;
pub use write::ImportedResult;
