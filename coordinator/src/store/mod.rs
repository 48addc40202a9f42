//! The data folder: small records in sled, documents and blobs in files beside it.

mod backup;
mod database;
mod documents;
mod keys;
mod read;
mod row;
mod write;

pub use backup::restore_backup;
pub use database::{Store, StoreBusy};
pub use read::Selection;
pub use row::Row;
