//! The main analysis: resolves a stat config against a run, and writes the charts and the summary.

mod charts;
mod headline;
mod lines;
mod mapping;
mod metrics;
mod options;
mod panels;
mod regions;
mod repair;
mod resolve;
pub mod stat_config;
mod summary;

pub use headline::{DURATION, EVENT_COUNTS};
pub use mapping::MAPPING;
pub use options::CONFIG_PARAM;
pub use regions::COVERAGE_PROPERTY;
pub use repair::{CONFIG_EXPORT, REPAIRED_CONFIG};
pub use summary::PARTS;

use crate::run::regions::find_regions;
use crate::run::selection::select_dumps;
use crate::run::topology::{Topology, WIRING_KEYS};
use crate::run::{Stats, Totals, Windows};
use crate::tables::{ContextSwitch, Dump, INPUT_TABLES, Setting};
use options::Options;
use resolve::Resolver;
use runlens_plugin_api::{Analysis, Job, Result, Row};

pub const NAME: &str = "map";

pub fn create_analysis() -> Analysis {
    let mut analysis = Analysis::new(NAME, "Map to charts").automatic().reading(&INPUT_TABLES);
    analysis.params = options::create_params();
    analysis
}

pub fn run_analysis(job: &mut Job, options: &Options) -> Result<()> {
    let mut stats = Stats::read(job, 0)?;
    let switches = ContextSwitch::read(job)?;
    let regions = find_regions(&stats, !switches.is_empty())?;
    select_dumps(&mut stats.dumps, &regions, &options.dump_selection)?;
    // Later jobs read the selection from this copy of the table.
    job.write(Dump::TABLE, Dump::batch(&stats.dumps))?;
    let totals = Totals::new(&stats)?;
    let wiring_settings = Setting::read(job, 0, |key| WIRING_KEYS.contains(&key))?;
    let topology = Topology::new(&stats, &totals, &wiring_settings, &options.cpu_family)?;

    let config_text = lines::read_config_text(options, &topology)?;
    let lines = lines::build_lines(&config_text, options, &topology)?;
    let resolver = Resolver::new(&stats, &topology);
    let mapped_lines = mapping::map_lines(lines, &resolver, options);
    let windows = Windows::new(&stats, mapped_lines.iter().flat_map(|line| line.iter_targets()))?;

    mapping::write_mapping(job, &mapped_lines, &windows)?;
    repair::write_repaired_config(job, &config_text, &mapped_lines, &resolver)?;
    charts::write_timeline(job, &mapped_lines, &windows, switches, options.chart_mode == "each")?;
    summary::write_summary(job, &stats, &totals, &topology, &regions)?;
    mapping::report_unresolved_lines(job, &mapped_lines)?;
    panels::create_panels().into_iter().try_for_each(|panel| job.panel(panel))
}
