//! The analyses that run after an import, on the [`recording`] that it has stored.

pub mod critical_path;
mod recording;
pub mod tmfxml;
