//! Conversion between timestamps and x coordinates, and tick placement.

use egui::Rangef;
use runlens_plugin_api::TimeRange;
use runlens_table::format;

/// The minimum width of the view, in time units.
const MIN_VIEW_WIDTH: f64 = 10.0;
/// The view may extend past the end of the data by this factor.
const END_MARGIN_FACTOR: f64 = 1.015;
const PIXELS_PER_TICK: f64 = 110.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Axis {
    pub start: f64,
    pub end: f64,
    pub pixels: Rangef,
    /// The end of the longest run, including the margin.
    limit: f64,
}

impl Axis {
    pub fn new(view: Option<(f64, f64)>, data_end: i64, pixels: Rangef) -> Self {
        let limit = (data_end as f64 * END_MARGIN_FACTOR).max(MIN_VIEW_WIDTH);
        let (start, end) = view.unwrap_or((0.0, limit));
        Self { start, end, pixels, limit }.with_view(start, end - start)
    }

    /// Returns the visible range, or `None` if everything is visible, so that the view stays
    /// zoomed out when the run changes.
    pub fn get_view(&self) -> Option<(f64, f64)> {
        (self.end - self.start < self.limit).then_some((self.start, self.end))
    }

    fn clamp_width(&self, width: f64) -> f64 {
        // On a long axis, f64 cannot represent a narrower view.
        width.max(MIN_VIEW_WIDTH).max(self.limit * 1e-14).min(self.limit)
    }

    fn with_view(self, start: f64, width: f64) -> Self {
        let width = self.clamp_width(width);
        let start = start.min((self.limit - width) / END_MARGIN_FACTOR).max(0.0);
        Self { start, end: start + width, ..self }
    }

    pub fn time_per_pixel(&self) -> f64 {
        (self.end - self.start) / f64::from(self.pixels.span().max(1.0))
    }

    pub fn time_to_x(&self, time: i64) -> f32 {
        // Clamp to near the screen, where f32 is precise.
        self.pixels.min
            + ((time as f64 - self.start) / self.time_per_pixel()).clamp(-1e4, 1e5) as f32
    }

    pub fn x_to_time(&self, x: f32) -> f64 {
        self.start + f64::from(x - self.pixels.min) * self.time_per_pixel()
    }

    pub fn get_visible_range(&self) -> TimeRange {
        TimeRange::new(self.start.floor() as i64, self.end.ceil() as i64)
    }

    /// Zooms by `factor` around the timestamp at `x`.
    pub fn zoomed_by(self, factor: f32, x: f32) -> Self {
        let pivot = self.x_to_time(x);
        let width = self.clamp_width((self.end - self.start) / f64::from(factor));
        self.with_view(pivot - (pivot - self.start) * width / (self.end - self.start), width)
    }

    /// Moves the content to the right.
    pub fn panned_by(self, pixels: f32) -> Self {
        self.with_view(
            self.start - f64::from(pixels) * self.time_per_pixel(),
            self.end - self.start,
        )
    }

    /// Returns the base timestamp and the visible ticks, with labels relative to the base. The
    /// base is 0 unless absolute labels would need too many digits.
    pub fn compute_ticks(&self, unit: &str) -> (i64, Vec<(i64, String)>) {
        let min_step = (self.time_per_pixel() * PIXELS_PER_TICK).max(1.0);
        let power = 10f64.powf(min_step.log10().floor());
        let step = format::round_step(min_step) as i64;
        let TimeRange { start, end } = self.get_visible_range();
        let base =
            if end / step < 200 { 0 } else { start - start % (power as i64).saturating_mul(100) };
        let label = |time: i64| {
            format!(
                "{}{}",
                if base > 0 { "+" } else { "" },
                format::round((time - base) as f64, unit)
            )
        };
        (
            base,
            (start / step..=end / step).map(|index| (index * step, label(index * step))).collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_axis(view: Option<(f64, f64)>) -> Axis {
        Axis::new(view, 10_000_000_000, Rangef::new(100.0, 600.0))
    }

    #[test]
    fn zoom_preserves_time_at_pivot() {
        let zoomed = create_axis(None).zoomed_by(7.0, 250.0);
        assert!((zoomed.x_to_time(250.0) - create_axis(None).x_to_time(250.0)).abs() < 1e-3);
        assert_eq!(zoomed.zoomed_by(0.001, 400.0).get_view(), None);
    }

    #[test]
    fn view_is_clamped_to_data_and_min_width() {
        assert_eq!(create_axis(Some((50.0, 150.0))).panned_by(1e6).get_view(), Some((0.0, 100.0)));
        assert!(create_axis(Some((2e10, 2e10 + 100.0))).start < 1e10);
        assert_eq!(create_axis(Some((50.0, 50.0))).get_view(), Some((50.0, 60.0)));
    }

    #[test]
    fn ticks_are_relative_to_base_at_deep_zoom() {
        let labels = |axis: Axis| {
            let (base, ticks) = axis.compute_ticks("ns");
            (base, ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(", "))
        };
        assert_eq!(labels(create_axis(Some((0.0, 6e6)))), (0, "0, 2 ms, 4 ms, 6 ms".into()));
        assert_eq!(
            labels(create_axis(Some((7_000_123_000.0, 7_000_126_000.0)))),
            (7_000_120_000, "+3 µs, +4 µs, +5 µs, +6 µs".into())
        );
    }
}
