//! Synchronises the clocks of the hosts of a run to a reference clock.

mod hull;

pub use hull::{Estimate, FitQuality, Line};

use crate::messages::Message;
use hull::Point;
use std::collections::BTreeMap;

/// The relation of a host's clock to that of a host which is closer to the reference.
#[derive(Debug, Clone)]
pub struct ClockRelation {
    pub parent_host: usize,
    pub estimate: Estimate,
    /// Number of messages sent to `parent_host`.
    pub sent_count: usize,
    /// Number of messages received from `parent_host`.
    pub received_count: usize,
    /// Number of messages that are received before they are sent, by the recorded timestamps.
    pub violations_before: usize,
    /// Number of such messages after synchronisation.
    pub violations_after: usize,
    /// Whether timestamps are converted. They are not if the clocks already agree.
    pub is_applied: bool,
    /// Change in the timestamp of the first message.
    pub shift: i64,
    /// Maximum error of the estimate between the first message and the last.
    pub max_error: Option<i64>,
}

impl ClockRelation {
    fn from_points(parent_host: usize, points: &[Point], is_enabled: bool) -> Self {
        let estimate = hull::estimate_line(points);
        let violations_before = Line::IDENTITY.count_violations(points);
        let estimate_violations = estimate.line.count_violations(points);
        let is_applied = is_enabled && estimate_violations < violations_before;
        let received_count = points.iter().filter(|point| point.is_from_reference).count();
        let first_time = points.iter().map(|point| point.y).min().unwrap_or_default();
        let last_time = points.iter().map(|point| point.y).max().unwrap_or_default();
        let max_error = match estimate.bounds {
            Some([flattest, steepest]) if flattest.slope() > 0.0 => {
                let get_error =
                    |time| (flattest.to_reference(time) - steepest.to_reference(time)).abs() / 2;
                Some(get_error(first_time).max(get_error(last_time)))
            }
            _ => None,
        };
        Self {
            parent_host,
            estimate,
            sent_count: points.len() - received_count,
            received_count,
            violations_before,
            violations_after: if is_applied { estimate_violations } else { violations_before },
            is_applied,
            shift: if is_applied { estimate.line.to_reference(first_time) - first_time } else { 0 },
            max_error,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Clock {
    /// `None` for a reference clock, and for a host that exchanged no message.
    pub relation: Option<ClockRelation>,
    /// The conversions that lead from this clock to the reference, in order.
    conversions: Vec<Line>,
}

impl Clock {
    #[inline]
    pub fn to_reference(&self, time: i64) -> i64 {
        self.conversions.iter().fold(time, |time, line| line.to_reference(time))
    }
}

/// Returns the clock of each host. `precedence` lists all hosts: in each group that is connected by
/// `messages`, the first is the reference. The others chain to it through the best estimates.
/// Unless `is_enabled`, the relations are estimated but not applied.
pub fn synchronise_clocks(
    precedence: &[usize],
    messages: &[Message<()>],
    is_enabled: bool,
) -> Vec<Clock> {
    let mut relations = Vec::new();
    for ((parent_host, host), points) in group_points_by_host_pair(messages) {
        relations.push((host, ClockRelation::from_points(parent_host, &points, is_enabled)));
    }
    let mut clocks: Vec<Option<Clock>> = vec![None; precedence.len()];
    for &reference in precedence {
        clocks[reference].get_or_insert_default();
        while let Some((host, relation)) = relations
            .iter()
            .filter(|(host, relation)| {
                clocks[*host].is_none() && clocks[relation.parent_host].is_some()
            })
            .min_by_key(|(_, relation)| relation.estimate.quality)
        {
            let mut conversions = Vec::new();
            if relation.is_applied {
                conversions.push(relation.estimate.line);
            }
            if let Some(parent) = &clocks[relation.parent_host] {
                conversions.extend(&parent.conversions);
            }
            clocks[*host] = Some(Clock { relation: Some(relation.clone()), conversions });
        }
    }
    clocks.into_iter().flatten().collect()
}

/// Returns the messages between each ordered pair of hosts, with the first host as the reference.
fn group_points_by_host_pair(messages: &[Message<()>]) -> BTreeMap<(usize, usize), Vec<Point>> {
    let mut points = BTreeMap::<_, Vec<_>>::new();
    for Message { sender, receiver } in messages {
        if sender.host == receiver.host {
            continue;
        }
        let mut add_point = |reference_host: u32, other_host: u32, point| {
            points.entry((reference_host as usize, other_host as usize)).or_default().push(point);
        };
        add_point(
            sender.host,
            receiver.host,
            Point { x: sender.time, y: receiver.time, is_from_reference: true },
        );
        add_point(
            receiver.host,
            sender.host,
            Point { x: receiver.time, y: sender.time, is_from_reference: false },
        );
    }
    points
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::messages::Endpoint;

    #[test]
    fn third_host_chains_through_second() {
        let create_endpoint = |host: u32, time: i64| Endpoint {
            host,
            time: time + i64::from(host) * 1_000_000,
            payload: (),
        };
        let host_pairs = [(0, 1), (1, 0), (1, 2), (2, 1)].into_iter().cycle();
        let messages: Vec<_> = (0..40)
            .zip(host_pairs)
            .map(|(index, (sender, receiver))| Message {
                sender: create_endpoint(sender, index * 1000),
                receiver: create_endpoint(receiver, index * 1000 + 10),
            })
            .collect();
        let clocks = synchronise_clocks(&[0, 1, 2, 3], &messages, true);
        assert_eq!(clocks[2].relation.as_ref().unwrap().parent_host, 1);
        assert!((clocks[2].to_reference(2_020_000) - 20_000).abs() <= 2);
        assert_eq!((clocks[0].to_reference(77), clocks[3].to_reference(77)), (77, 77));
        assert_eq!(synchronise_clocks(&[0, 1, 2], &messages, false)[2].to_reference(77), 77);
    }
}
