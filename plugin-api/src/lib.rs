//! The contract between RunLens and its plugins: a C ABI, and the safe layer over it.
//!
//! A plugin turns files into tables and describes the panels that show them. The shell does the
//! drawing, the comparing and the command line.
//!
//! `docs/plugins.md` has a tutorial. Start at [`Plugin`] and [`Job`].
#![warn(missing_docs)]

pub mod abi;
mod actions;
mod batch;
mod comparing;
mod error;
mod fields;
pub mod figures;
mod host;
mod job;
mod labels;
mod manifest;
mod panels;
mod params;
mod plugin;
pub mod protocol;
mod rows;
pub mod schema;
mod vocabulary;

pub use actions::{Action, Button, Operand};
pub use batch::{Batch, Column, Primitive};
pub use comparing::{Change, Explanation, METRICS_PANEL, MetricInfo};
pub use error::{Error, Result};
pub use fields::{Fields, FieldsColumn, Value};
pub use host::Host;
pub use job::{Job, TableWriter};
pub use labels::Labels;
pub use manifest::{Analysis, Export, Manifest, Sample};
pub use panels::{
    Flame, HeatMap, Histogram, Link, Panel, Place, Plot, PlotStyle, Tree, View, Waterfall,
};
pub use params::{Choice, ChoicesFrom, Override, Param, ParamKind, Params};
pub use plugin::{Plugin, descriptor};
pub use protocol::{AnalysisRequest, ExportRequest, Input, Region, RunInfo, TimeRange};
pub use rows::{
    Counter, Diagnostic, Event, Finding, Flow, Frame, Legend, Metric, Property, Row, Span, Track,
    TrackStyle,
};
pub use schema::{ColumnSpec, Format};
pub use vocabulary::{
    Bearing, Better, FlowKind, Label, Number, Scalar, Severity, State, TrackId, TrackKind,
};
