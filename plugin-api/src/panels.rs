//! Panels are described, not drawn. Zoom, sorting, filtering and selection stay in the shell.

use crate::{Action, Button};
use serde::{Deserialize, Serialize};

/// A tab in the dock.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Panel {
    /// Identifies the panel across runs of the plugin.
    pub id: String,
    /// The text on its tab.
    pub title: String,
    /// Where it is docked at first.
    #[serde(default)]
    pub place: Place,
    /// What it shows.
    pub view: View,
    /// Buttons along its bottom edge.
    #[serde(default)]
    pub buttons: Vec<Button>,
    /// Where on the timeline the rows of its table or histogram lie.
    #[serde(default)]
    pub link: Option<Link>,
    /// Why it has nothing to show, if it has not, and what to do about that.
    #[serde(default)]
    pub when_empty: Option<String>,
    /// What a click on a row of its table, tree, plot or heat map does, beside selecting it.
    #[serde(default)]
    pub on_click: Option<Action>,
}

/// The columns that place a row on the timeline. A click on the row leads there.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Link {
    /// Its start.
    pub time: String,
    /// Its length, unless it is an instant.
    pub duration: Option<String>,
    /// The name of its track.
    pub track: Option<String>,
    /// Whether the rows are in the order of their times. The table then follows the timeline too.
    pub sorted: bool,
}

impl Link {
    /// Rows that are instants on no track, in any order.
    pub fn new(time: &str) -> Self {
        Self { time: time.into(), ..Self::default() }
    }
}

impl View {
    /// A table whose rows have no time.
    pub fn table(name: &str) -> Self {
        Self::Table { table: name.into(), time: None }
    }
}

impl Panel {
    /// Says why it has nothing to show, if it has not.
    pub fn when_empty(self, text: &str) -> Self {
        Self { when_empty: Some(text.into()), ..self }
    }

    /// A panel with no buttons.
    pub fn new(id: &str, title: &str, place: Place, view: View) -> Self {
        let (id, title) = (id.into(), title.into());
        Self {
            id,
            title,
            place,
            view,
            buttons: Vec::new(),
            link: None,
            when_empty: None,
            on_click: None,
        }
    }
}

/// Where a panel is docked at first. Panels with the same place are tabs, in the order given.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// The large area.
    Main,
    /// The column to its right.
    Side,
    /// The bottom right, where the details of the selection are.
    Corner,
    /// Closed, and offered in the View menu.
    Menu,
    /// The strip under the large area.
    #[default]
    #[serde(other)]
    Below,
}

/// What a panel shows, bound to tables by name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum View {
    /// The run's `tracks`, with their `spans`, `counters` and `flows`.
    Timeline,
    /// A part of the timeline.
    Tracks {
        /// The key of the track whose children it shows.
        under: String,
    },
    /// The run's `findings`, its whole-run `metrics` and its `properties`.
    Summary,
    /// A table that sorts, filters and copies.
    Table {
        /// Which one.
        table: String,
        /// A column of times. Rows outside the selected range are hidden, and a click on a row
        /// shows its time on the timeline.
        #[serde(default)]
        time: Option<String>,
    },
    /// The `text` column of a table, a line a row, in a fixed-width font.
    Text {
        /// Which one.
        table: String,
    },
    /// A table whose rows fold by their paths, and can be searched.
    Tree(Tree),
    /// A call tree as a flame graph.
    Flame(Flame),
    /// The steps from one total to another.
    Waterfall(Waterfall),
    /// One column against another.
    Plot(Plot),
    /// The distribution of a column.
    Histogram(Histogram),
    /// A column as colours, by two others.
    HeatMap(HeatMap),
    /// A kind from a later API. The shell skips it.
    #[serde(other)]
    Unknown,
}

/// A table with the columns of `stacks`: `parent`, `name` and `weight`. Parents stand before their
/// children.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Flame {
    /// The table with the rows.
    pub table: String,
    /// A column with the weights of a baseline. Boxes are then coloured by their change.
    pub base: Option<String>,
}

impl Flame {
    /// A flame graph of a table.
    pub fn new(table: &str) -> Self {
        Self { table: table.into(), base: None }
    }

    /// Makes it differential.
    pub fn against(self, base: &str) -> Self {
        Self { base: Some(base.into()), ..self }
    }
}

/// A table with a `name`, a `value` and the flag `total`. A total stands on zero, and any other row
/// on the one before it. An increase is drawn as the worse.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Waterfall {
    /// The table with the rows.
    pub table: String,
}

impl Waterfall {
    /// A waterfall of a table.
    pub fn new(table: &str) -> Self {
        Self { table: table.into() }
    }
}

/// Rows with paths such as `a.b::c`. The next two columns of the table stand beside each.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Tree {
    /// The table with the rows.
    pub table: String,
    /// The column of paths.
    pub path: String,
    /// What parts a path, in place of `.` and `::`.
    pub separator: Option<char>,
    /// A column whose values form the first level.
    pub group: Option<String>,
    /// The columns of each row's start and end. Only the rows that hold at the cursor are shown.
    pub during: Option<[String; 2]>,
}

impl Tree {
    /// A tree over a table.
    pub fn new(table: &str, path: &str) -> Self {
        Self { table: table.into(), path: path.into(), ..Self::default() }
    }
}

/// Columns drawn against another column.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plot {
    /// The table with the points.
    pub table: String,
    /// How they are drawn.
    pub style: PlotStyle,
    /// The column along the horizontal axis. Texts stand side by side, in the order of the table.
    pub x: String,
    /// A column for each series.
    pub y: Vec<String>,
    /// A column whose values part the rows into series. In a comparison, a series that has the name
    /// of a run has its colour.
    pub series: Option<String>,
    /// A column whose values the user picks from, to see those rows alone. It follows the table row
    /// that was selected last, by that row's first text.
    pub pick: Option<String>,
    /// A column that names each point.
    pub label: Option<String>,
    /// A column with the unit of `y`, where that depends on the pick.
    pub unit: Option<String>,
    /// Whether `x` and `y` are on a logarithmic scale. Zero is then drawn at its low end.
    pub logarithmic: [bool; 2],
    /// The columns with the least and the largest `y` that a point stands for.
    pub spread: Option<[String; 2]>,
    /// Whether the line on which `y` equals `x` is drawn.
    pub has_diagonal: bool,
}

impl Plot {
    /// One column against another.
    pub fn new(table: &str, style: PlotStyle, x: &str, y: &str) -> Self {
        Self { table: table.into(), style, x: x.into(), y: vec![y.into()], ..Self::default() }
    }
}

/// A grid of colours. Table rows that fall into one cell give their mean.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct HeatMap {
    /// The table with the values.
    pub table: String,
    /// The column whose values name the rows.
    pub row: String,
    /// The column whose values name the columns.
    pub column: String,
    /// The column of values.
    pub value: String,
    /// Whether each row has a scale of its own, from zero to its largest value.
    pub is_scaled_by_row: bool,
}

impl HeatMap {
    /// With one scale for all cells.
    pub fn new(table: &str, row: &str, column: &str, value: &str) -> Self {
        let [table, row, column, value] = [table, row, column, value].map(String::from);
        Self { table, row, column, value, is_scaled_by_row: false }
    }
}

/// How the points of a [`Plot`] are drawn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlotStyle {
    /// Bars, with the series stacked.
    Bars,
    /// Unconnected points.
    Scatter,
    /// Points joined in the order of `x`. A `y` that is NaN breaks the line.
    #[default]
    #[serde(other)]
    Line,
}

/// How many rows have each value of a column.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Histogram {
    /// The table with the rows.
    pub table: String,
    /// The column of values.
    pub value: String,
    /// The width of a linear bin. The shell takes a multiple of it if there would be too many.
    pub bin: f64,
    /// Whether bins double in width at first. The user can switch.
    pub logarithmic: bool,
    /// What a row is, in the plural, for the vertical axis.
    pub rows: String,
    /// A column whose values are stacked in different colours.
    pub series: Option<String>,
    /// A column whose values the user can pick from, to see those rows alone.
    pub pick: Option<String>,
    /// A column of times. Rows outside the selected range are left out.
    pub time: Option<String>,
}
