//! The data folder: documents and blobs, a catalog of them, and a sled index of the catalog.

mod backup;
mod catalog;
mod contents;
mod database;
mod documents;
mod erase;
mod format1;
mod index;
mod keys;
mod read;
mod row;
mod salvage;
#[cfg(test)]
mod tests;
mod verify;
mod write;

pub use backup::restore_backup;
pub use database::{Store, StoreBusy, StoreClosed};
pub use documents::Damaged;
pub use erase::NotDeleted;
pub use index::is_index_error;
pub use row::Row;
pub use write::ImportedResult;
