//! Requests from views to the shell, queued in the egui context until the end of the frame.

use crate::svg::Picture;
use crate::task::ArcByAddress;
use egui::{Context, Id};
use runlens_table::TableSource;
use runlens_table::query::RowSelection;
use runlens_timeline::Timeline;
use std::sync::Arc;

#[derive(Clone)]
pub enum Request {
    /// Creates a run from the selected range.
    KeepRange,
    Export(Content),
    /// Sets `param` to the name of thread `track`, and in other runs to the matching thread's.
    SetThread {
        param: String,
        timeline: ArcByAddress<Timeline>,
        track: usize,
    },
}

/// The content of a panel to export.
#[derive(Clone)]
pub enum Content {
    /// A table and its filtered, sorted rows.
    Table(Arc<dyn TableSource>, Arc<RowSelection>),
    Picture(Picture),
}

fn queue_id() -> Id {
    Id::unique("requests")
}

pub fn send(context: &Context, request: Request) {
    context.data_mut(|data| data.get_temp_mut_or_default::<Vec<Request>>(queue_id()).push(request));
}

pub fn take(context: &Context) -> Vec<Request> {
    context.data_mut(|data| data.remove_temp(queue_id())).unwrap_or_default()
}
