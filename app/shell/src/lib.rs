//! The window: its runs, its dock, its commands and its dialogs.

mod banner;
mod commands;
mod comparison;
mod dialogs;
mod dock;
mod document;
mod export;
mod history;
mod menu;
mod notifications;
mod pages;
mod requests;
mod run_views;
mod runs;
mod sessions;
mod settings;
mod sidebar;
mod tab;
mod watcher;
mod window;
mod workbench;

pub use window::open_window;
pub use workbench::Workbench;
