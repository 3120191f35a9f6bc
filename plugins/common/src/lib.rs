//! What the readers of the bundled plugins share.

pub mod archive;
pub mod cells;
mod compression;
pub mod directories;
pub mod numbers;
pub mod pipeline;
mod samples;
mod snappy;
pub mod tables;
pub mod text;
pub mod zip;

pub use compression::{Compression, Content, content, decompress, fill};
pub use samples::write_sample;
