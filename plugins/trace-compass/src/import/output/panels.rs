//! The panels. A panel whose events are missing from the trace is only in the menu, and explains what
//! to record.

use super::diagnostics::NO_SWITCHES_MESSAGE;
use super::run::Run;
use super::usage::UsagePlots;
use crate::tables::create_link;
use runlens_plugin_api::{Histogram, Panel, Place, View};

pub fn build_panels(run: &Run, plots: UsagePlots) -> Vec<Panel> {
    let model = run.model;
    let scheduler_place = select_place(run.has_switches());
    let mut timeline = Panel::new("timeline", "Timeline", Place::Main, View::Timeline);
    timeline.when_empty = Some(NO_SWITCHES_MESSAGE.replacen('t', "T", 1));
    let mut events = create_table_panel("events", "Events", Place::Below, Some("time"));
    events.link.insert(create_link("time", None, "thread")).sorted = true;
    let mut threads = create_table_panel("threads", "Threads", scheduler_place, None);
    threads.link = Some(create_link("first_seen", None, "thread"));

    let mut panels = vec![timeline, Panel::new("summary", "Summary", Place::Side, View::Summary)];
    panels.extend(if model.vcpus.is_empty() { [events, threads] } else { [threads, events] });
    panels.extend([
        Panel::new("usage", "CPU use", scheduler_place, View::Plot(plots.by_thread)),
        Panel::new("usage-by-cpu", "CPU use by CPU", Place::Menu, View::Plot(plots.by_cpu)),
        create_table_panel("cpus", "CPUs", Place::Menu, None),
    ]);
    panels.extend(WAKEUP_PANELS.build(model.wakeup_latency.count > 0));
    panels.extend(SYSCALL_PANELS.build(!model.syscalls.is_empty()));
    panels.extend(DISK_PANELS.build(model.disk_latency.count > 0));
    if !model.vcpus.is_empty() {
        panels.push(create_table_panel("vcpus", "Virtual CPUs", Place::Below, None));
    }
    if run.hosts.len() > 1 {
        panels.push(create_table_panel("clocks", "Clocks", Place::Below, None));
    }
    if model.message_count > 0 {
        let mut messages = create_table_panel("messages", "Messages", Place::Menu, Some("sent"));
        messages.link = Some(create_link("sent", Some("latency_ns"), "to"));
        panels.push(messages);
    }
    panels
}

fn select_place(has_data: bool) -> Place {
    if has_data { Place::Below } else { Place::Menu }
}

fn create_table_panel(table: &str, title: &str, place: Place, time_column: Option<&str>) -> Panel {
    let view = View::Table { table: table.into(), time: time_column.map(Into::into) };
    Panel::new(table, title, place, view)
}

/// Describes the histogram, the statistics and the table of one kind of latency.
struct LatencyPanels {
    histogram_title: &'static str,
    table: &'static str,
    table_title: &'static str,
    value_column: &'static str,
    /// The column by which the user can filter the histogram.
    filter_column: &'static str,
    track_column: &'static str,
    statistics_table: &'static str,
    statistics_title: &'static str,
    required_events: &'static str,
}

const WAKEUP_PANELS: LatencyPanels = LatencyPanels {
    histogram_title: "Wakeup latency",
    table: "wakeups",
    table_title: "Wakeups",
    value_column: "latency_ns",
    filter_column: "thread",
    track_column: "thread",
    statistics_table: "wakeup_stats",
    statistics_title: "Wakeup statistics",
    required_events: "sched_switch with sched_waking or sched_wakeup",
};

const SYSCALL_PANELS: LatencyPanels = LatencyPanels {
    histogram_title: "Call latency",
    table: "syscalls",
    table_title: "System calls",
    value_column: "duration_ns",
    filter_column: "name",
    track_column: "thread",
    statistics_table: "syscall_stats",
    statistics_title: "Call statistics",
    required_events: "their entries and returns",
};

const DISK_PANELS: LatencyPanels = LatencyPanels {
    histogram_title: "Disk latency",
    table: "requests",
    table_title: "Disk requests",
    value_column: "latency_ns",
    filter_column: "disk",
    track_column: "disk",
    statistics_table: "disks",
    statistics_title: "Disks",
    required_events: "block_rq_issue and block_rq_complete",
};

impl LatencyPanels {
    fn build(&self, has_data: bool) -> [Panel; 3] {
        let view = View::Histogram(Histogram {
            table: self.table.into(),
            value: self.value_column.into(),
            logarithmic: true,
            rows: self.table_title.into(),
            pick: Some(self.filter_column.into()),
            time: Some("time".into()),
            ..Histogram::default()
        });
        let histogram_id = format!("{}-histogram", self.table);
        let mut histogram =
            Panel::new(&histogram_id, self.histogram_title, select_place(has_data), view);
        histogram.link = Some(create_link("time", Some(self.value_column), self.track_column));
        let mut statistics =
            create_table_panel(self.statistics_table, self.statistics_title, Place::Menu, None);
        statistics.link = Some(create_link("max_time", Some("max_ns"), self.track_column));
        let mut table = create_table_panel(self.table, self.table_title, Place::Menu, Some("time"));
        table.link = histogram.link.clone();

        let empty_message = format!(
            "The trace has no {}. Record {}.",
            self.table_title.to_lowercase(),
            self.required_events
        );
        let mut panels = [histogram, statistics, table];
        for panel in &mut panels {
            panel.when_empty = Some(empty_message.clone());
        }
        panels
    }
}
