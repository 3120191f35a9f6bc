//! Estimates the linear relation between two clocks from the messages between their hosts.
//!
//! A message is a point: `x` on the reference clock, `y` on the other. Since none arrives before it
//! is sent, the true line passes below those that the reference sent, and above those that it
//! received. The steepest line that does so, and the flattest, each touch one point of either kind,
//! and only points on the convex hulls can be those. The estimate is the mean of the two lines.

use crate::stream::TIME_LIMIT;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub x: i64,
    pub y: i64,
    pub is_from_reference: bool,
}

/// `y = origin.1 + offset + (1 + drift) * (x - origin.0)`. In this form, `f64` is precise enough.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Line {
    origin: (i64, i64),
    offset: f64,
    pub drift: f64,
}

impl Line {
    pub const IDENTITY: Self = Self { origin: (0, 0), offset: 0.0, drift: 0.0 };

    pub fn slope(self) -> f64 {
        1.0 + self.drift
    }

    /// Returns `y` at `x = 0`.
    pub fn intercept(self) -> f64 {
        (self.origin.1 - self.origin.0) as f64 + self.offset - self.drift * self.origin.0 as f64
    }

    /// Converts `y` to the reference clock. The result is monotonic in `y`.
    #[inline]
    pub fn to_reference(self, y: i64) -> i64 {
        if self == Self::IDENTITY {
            return y;
        }
        let elapsed = (((y - self.origin.1) as f64 - self.offset) / self.slope()).floor();
        self.origin.0.saturating_add(elapsed as i64).clamp(1 - TIME_LIMIT, TIME_LIMIT - 1)
    }

    /// Returns the number of messages that would be received before they are sent.
    pub fn count_violations(self, points: &[Point]) -> usize {
        let is_violation = |point: &&Point| {
            let time = self.to_reference(point.y);
            if point.is_from_reference { time < point.x } else { time > point.x }
        };
        points.iter().filter(is_violation).count()
    }

    /// Returns the mean of two lines with the same origin.
    fn mean([first, second]: [Self; 2]) -> Self {
        Self {
            offset: first.offset.midpoint(second.offset),
            drift: first.drift.midpoint(second.drift),
            ..first
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FitQuality {
    /// Both the flattest and the steepest line exist.
    Accurate,
    /// Only one exists, so the drift is assumed to be 0.
    Approximate,
    /// The bounds cross: no straight line fits all messages.
    Failed,
    /// Neither line exists.
    Incomplete,
    /// There are no messages.
    Absent,
}

impl FitQuality {
    pub fn name(self) -> &'static str {
        match self {
            Self::Accurate => "accurate",
            Self::Approximate => "approximate",
            Self::Failed => "failed",
            Self::Incomplete => "incomplete",
            Self::Absent => "absent",
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Estimate {
    pub quality: FitQuality,
    pub line: Line,
    /// The flattest and the steepest line, if `quality` is accurate.
    pub bounds: Option<[Line; 2]>,
}

type Vertex = (i128, i128);

/// Returns a positive value if `c` lies above the line from `a` to `b`, given that `b` is right of `a`.
fn cross_product(a: Vertex, b: Vertex, c: Vertex) -> i128 {
    (b.0 - a.0) * (c.1 - a.1) - (b.1 - a.1) * (c.0 - a.0)
}

/// The steepest line that passes above some points and below later ones. With `y` negated, it is the
/// flattest.
#[derive(Default)]
struct SlopeBound {
    /// The upper convex hull of the points that the line must pass above.
    hull: Vec<Vertex>,
    line: Option<(Vertex, Vertex)>,
}

impl SlopeBound {
    fn add_point_below(&mut self, point: Vertex) {
        while let [.., a, b] = self.hull[..]
            && cross_product(a, b, point) >= 0
        {
            self.hull.pop();
        }
        self.hull.push(point);
    }

    fn add_point_above(&mut self, point: Vertex) {
        let Some(mut last) = self.hull.len().checked_sub(1) else { return };
        let mut first = 0;
        while first < last {
            let middle = first.midpoint(last);
            if cross_product(self.hull[middle], point, self.hull[middle + 1]) > 0 {
                first = middle + 1
            } else {
                last = middle
            }
        }
        let to_vector = |(from, to): (Vertex, Vertex)| (to.0 - from.0, to.1 - from.1);
        let tangent = (self.hull[first], point);
        if self
            .line
            .is_none_or(|line| cross_product((0, 0), to_vector(line), to_vector(tangent)) < 0)
        {
            self.line = Some(tangent);
        }
    }

    fn to_line(&self, origin: (i64, i64), sign: i128) -> Option<Line> {
        let (from, to) = self.line?;
        let delta_x = to.0 - from.0;
        let start_x = from.0 - i128::from(origin.0);
        let drift = (sign * (to.1 - from.1) - delta_x) as f64 / delta_x as f64;
        let offset =
            (sign * from.1 - i128::from(origin.1) - start_x) as f64 - drift * start_x as f64;
        Some(Line { origin, offset, drift })
    }
}

pub fn estimate_line(points: &[Point]) -> Estimate {
    let mut points = points.to_vec();
    points.sort_unstable();
    let create_identity = |quality| Estimate { quality, line: Line::IDENTITY, bounds: None };
    let Some(origin) = points.first().map(|first| (first.x, first.y)) else {
        return create_identity(FitQuality::Absent);
    };
    let mut steepest = SlopeBound::default();
    let mut flattest = SlopeBound::default();
    let mut lines = [None; 2];
    let mut last_consistent_lines = None;
    // Points with equal `x` constrain no slope, so all are tested against the hulls before any is added.
    for group in points.chunk_by(|left, right| left.x == right.x) {
        let to_vertex = |point: &Point, sign: i128| (point.x.into(), sign * i128::from(point.y));
        let sent = group.iter().find(|point| point.is_from_reference);
        let received = group.iter().rfind(|point| !point.is_from_reference);
        if let Some(point) = sent {
            steepest.add_point_above(to_vertex(point, 1));
        }
        if let Some(point) = received {
            flattest.add_point_above(to_vertex(point, -1));
        }
        if let Some(point) = received {
            steepest.add_point_below(to_vertex(point, 1));
        }
        if let Some(point) = sent {
            flattest.add_point_below(to_vertex(point, -1));
        }
        lines = [flattest.to_line(origin, -1), steepest.to_line(origin, 1)];
        if let [Some(flat), Some(steep)] = lines
            && flat.drift <= steep.drift
        {
            last_consistent_lines = Some([flat, steep]);
        }
    }
    let offset_line = estimate_offset(&points, origin);
    let select_best = |candidates: &[Option<Line>]| {
        let increasing = candidates.iter().flatten().filter(|line| line.slope() > 0.0);
        increasing
            .copied()
            .min_by_key(|line| line.count_violations(&points))
            .unwrap_or(Line::IDENTITY)
    };
    match lines {
        [None, None] => create_identity(FitQuality::Incomplete),
        [Some(flat), Some(steep)] if flat.drift > steep.drift => {
            let line = select_best(&[
                last_consistent_lines.map(Line::mean),
                Some(Line::mean([flat, steep])),
                offset_line,
            ]);
            Estimate { quality: FitQuality::Failed, line, bounds: None }
        }
        [Some(flat), Some(steep)] if flat.slope() + steep.slope() > 0.0 => Estimate {
            quality: FitQuality::Accurate,
            line: Line::mean([flat, steep]),
            bounds: Some([flat, steep]),
        },
        [flat, steep] => Estimate {
            quality: FitQuality::Approximate,
            line: select_best(&[offset_line, flat, steep]),
            bounds: None,
        },
    }
}

/// Returns the line of slope 1 midway between the closest sent and received points.
fn estimate_offset(points: &[Point], origin: (i64, i64)) -> Option<Line> {
    let get_offsets = |is_from_reference| {
        let selected =
            points.iter().filter(move |point| point.is_from_reference == is_from_reference);
        selected.map(|point| i128::from(point.y - origin.1) - i128::from(point.x - origin.0))
    };
    Some(Line {
        origin,
        offset: (get_offsets(true).min()? + get_offsets(false).max()?) as f64 / 2.0,
        drift: 0.0,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// Returns messages with the given `delays`, for a clock with `offset` and a drift of `ppm`.
    fn create_points(delays: &[(i64, bool)], offset: i64, ppm: i64) -> Vec<Point> {
        const START: i64 = 1_700_000_000_000_000_000;
        let to_other_clock = |x: i64| offset + (x - START) + (x - START) * ppm / 1_000_000;
        let create_point = |(index, &(delay, is_from_reference)): (i64, &(i64, bool))| {
            let x = START + index / 2 * 1_000_000;
            Point {
                x,
                y: to_other_clock(if is_from_reference { x + delay } else { x - delay }),
                is_from_reference,
            }
        };
        (0..).zip(delays).map(create_point).collect()
    }

    proptest! {
        #![proptest_config(crate::testing::create_proptest_config())]

        #[test]
        fn bounds_match_brute_force_and_contain_true_drift(
            delays in prop::collection::vec((10..90_000i64, any::<bool>()), 0..60),
            offset in 0..1i64 << 61,
            ppm in -200..200i64,
        ) {
            let points = create_points(&delays, offset, ppm);
            let get_drifts = |from: bool| {
                let pairs = points.iter().flat_map(|a| points.iter().map(move |b| (a, b)));
                let pairs = pairs.filter(move |(a, b)| a.x < b.x && a.is_from_reference == from && b.is_from_reference != from);
                pairs.map(|(a, b)| (b.y - a.y - (b.x - a.x)) as f64 / (b.x - a.x) as f64)
            };
            let estimate = estimate_line(&points);
            let expected = get_drifts(true).reduce(f64::max).zip(get_drifts(false).reduce(f64::min));
            prop_assert_eq!(estimate.bounds.map(|[flat, steep]| (flat.drift, steep.drift)), expected);
            if let Some((flat, steep)) = expected {
                prop_assert!((flat..=steep).contains(&(ppm as f64 / 1e6)));
            }
            if estimate.quality <= FitQuality::Approximate {
                prop_assert_eq!(estimate.line.count_violations(&points), 0);
            }
        }
    }

    #[test]
    fn clock_jump_fails_and_keeps_majority_fit() {
        let mut points = create_points(&[(100, true), (100, false)].repeat(20), 5000, 0);
        for point in &mut points[36..] {
            point.y += 70_000;
        }
        let estimate = estimate_line(&points);
        assert_eq!(
            (estimate.quality, estimate.line.count_violations(&points)),
            (FitQuality::Failed, 2)
        );
    }
}
