//! Synthetic cost distributions for a loop's iterations.

pub struct Shape {
    pub name: &'static str,
    pub label: &'static str,
    /// Maps an iteration's relative position and a random number, both from 0 to 1, to its relative
    /// cost. The mean is about 1.
    compute_cost: fn(f64, f64) -> f64,
}

pub const SHAPES: [Shape; 6] = [
    Shape { name: "uniform", label: "All alike", compute_cost: |_, _| 1.0 },
    Shape {
        name: "rising",
        label: "Rising, as in a triangle",
        compute_cost: |position, _| 2.0 * position,
    },
    Shape {
        name: "falling",
        label: "Falling, as in a triangle",
        compute_cost: |position, _| 2.0 * (1.0 - position),
    },
    Shape {
        name: "hump",
        label: "Highest in the middle",
        compute_cost: |position, _| 30.0 * (position * (1.0 - position)).powi(2),
    },
    Shape { name: "random", label: "Random", compute_cost: |_, random| -(1.0 - random).ln() },
    Shape {
        name: "spikes",
        label: "One in a hundred is long",
        compute_cost: |_, random| if random < 0.01 { 50.5 } else { 0.5 },
    },
];

impl Shape {
    /// Returns the cost of each iteration in nanoseconds. The random seed is fixed.
    pub fn generate_costs(&self, iteration_count: usize, mean_cost_ns: f64) -> Vec<f64> {
        let mut random = fastrand::Rng::with_seed(1);
        let compute_iteration_cost = |index: usize| {
            let position = (index as f64 + 0.5) / iteration_count as f64;
            mean_cost_ns * (self.compute_cost)(position, random.f64())
        };
        (0..iteration_count).map(compute_iteration_cost).collect()
    }
}
