//! The results of a sweep's simulations, and their statistics over the layout seeds.

use crate::simulator::TIME_UNIT;
use runlens_plugin_api::Number;

/// A quantity that is measured at each point.
pub struct Measure {
    pub column: &'static str,
    pub title: &'static str,
    pub unit: &'static str,
}

pub const MEASURES: [Measure; 4] = [
    Measure { column: "time", title: "Run time", unit: TIME_UNIT },
    Measure { column: "utilisation_pct", title: "Utilisation", unit: "%" },
    Measure { column: "switches", title: "Switches", unit: "" },
    Measure { column: "migrations", title: "Migrations", unit: "" },
];
/// The index of the run time in [`MEASURES`].
pub const TIME_INDEX: usize = 0;

/// The parameters and results of one simulation.
pub struct Point {
    /// The value on each axis.
    pub values: Vec<Number>,
    /// In the order of [`MEASURES`].
    pub measures: [Number; MEASURES.len()],
}

impl Point {
    pub fn get_time(&self) -> f64 {
        self.measures[TIME_INDEX].as_f64()
    }
}

#[derive(Clone, Copy)]
pub struct Statistics {
    pub mean: f64,
    pub min: f64,
    pub max: f64,
}

/// The points that differ only in their layout seed.
pub struct SeedGroup<'a> {
    pub points: &'a [Point],
    /// The point with the median time, which a click on the group opens.
    pub median_point: &'a Point,
    /// In the order of [`MEASURES`].
    pub statistics: [Statistics; MEASURES.len()],
}

impl<'a> SeedGroup<'a> {
    pub fn new(points: &'a [Point]) -> Self {
        let mut sorted_points = Vec::from_iter(points);
        sorted_points.sort_by(|a, b| a.get_time().total_cmp(&b.get_time()));
        let compute_statistics = |measure_index: usize| {
            let values = points.iter().map(|point| point.measures[measure_index].as_f64());
            Statistics {
                mean: values.clone().sum::<f64>() / points.len() as f64,
                min: values.clone().fold(f64::MAX, f64::min),
                max: values.fold(0.0, f64::max),
            }
        };
        Self {
            points,
            median_point: sorted_points[(points.len() - 1) / 2],
            statistics: std::array::from_fn(compute_statistics),
        }
    }

    pub fn get_mean_time(&self) -> f64 {
        self.statistics[TIME_INDEX].mean
    }
}
