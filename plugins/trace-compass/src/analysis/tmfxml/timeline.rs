//! The tracks that the analyses and their views add to the timeline.

use crate::tables::SpanRow;
use runlens_plugin_api::{Job, Result, RunInfo, Track, TrackId, TrackKind, TrackStyle};
use runlens_plugin_common::pipeline::Rows;
use std::thread::Scope;

pub struct TimelineBuilder<'s> {
    pub spans: Rows<'s, SpanRow>,
    pub tracks: Vec<(Track, TrackStyle)>,
}

impl<'s> TimelineBuilder<'s> {
    pub fn new(scope: &'s Scope<'s, '_>, job: &Job<'s>) -> Self {
        Self { spans: Rows::new(scope, job), tracks: Vec::new() }
    }

    /// Adds a folded top-level group. `key` is also the id of its panel.
    pub fn add_root(&mut self, key: &str, title: &str) -> TrackId {
        let mut style = TrackStyle::default();
        style.is_folded = true;
        self.tracks
            .push((Track { key: key.into(), ..Track::new(None, TrackKind::Group, title) }, style));
        TrackId(self.tracks.len() as u32 - 1)
    }

    pub fn add_track(&mut self, parent: TrackId, kind: TrackKind, name: &str) -> TrackId {
        let key = format!("{}/{name}", self.tracks[parent.0 as usize].0.key);
        self.tracks
            .push((Track { key, ..Track::new(Some(parent), kind, name) }, TrackStyle::default()));
        TrackId(self.tracks.len() as u32 - 1)
    }

    pub fn finish(mut self, job: &mut Job) -> Result<()> {
        if self.tracks.is_empty() {
            self.add_root("xml", "XML analysis");
        }
        for (track, style) in self.tracks {
            job.styled_track(track, style);
        }
        let mut info = RunInfo::default();
        info.adds_tracks = true;
        self.spans.finish()?;
        job.describe(info)
    }
}
