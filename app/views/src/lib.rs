//! The egui views of the workbench. Views draw shared tables and timelines, and are independent
//! of input formats and of the dock.

pub mod colours;
pub mod comparison;
pub mod focus;
pub mod form;
pub mod icons;
pub mod picker;
pub mod picture;
pub mod plot;
pub mod requests;
mod scroll;
pub mod selection;
pub mod summary;
mod svg;
pub mod table;
pub mod task;
pub mod text;
pub mod theme;
pub mod timeline;
pub mod tree;
pub mod widgets;
