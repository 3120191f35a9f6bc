//! Aggregates samples by event, function, thread and stack.

mod call_tree;
mod event_samples;
mod rate;
mod recording;
mod sample;
mod timeline;

pub use event_samples::{EventSamples, SampleCounting};
pub use recording::WORKLOAD_COMM;
pub use sample::Sample;

use crate::event_name::EventName;
use crate::model::{Function, IndexMap, Profile, UNKNOWN};
use crate::names;
use recording::{Recording, extend_span};
use runlens_plugin_api::Severity;
use runlens_plugin_api::figures::{abridged, counted};

/// Kernel functions that only the idle task spends time in.
const IDLE_FUNCTIONS: &str = "acpi_idle_do_entry acpi_processor_ffh_cstate_enter acpi_safe_halt \
    arch_cpu_idle cpu_do_idle cpu_idle_poll cpuidle_enter_state cpuidle_idle_call default_idle \
    default_idle_call do_idle intel_idle intel_idle_ibrs intel_idle_irq intel_idle_xstate io_idle \
    mwait_idle mwait_idle_with_hints native_safe_halt poll_idle pv_native_safe_halt snooze_loop \
    xen_hypercall_sched_op";

/// A handle for the samples of an event on one PMU.
#[derive(Debug, Clone, Copy)]
pub struct EventId {
    event_index: usize,
    pmu_index: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum FunctionRole {
    IdleLoop,
    /// It does work for other tasks, even where it interrupts the idle task.
    InterruptHandler,
    Other,
}

#[derive(Default)]
pub struct SampleAggregator {
    /// The value of the parameter `event`.
    requested_event: String,
    /// Keyed by name and module.
    functions: IndexMap<(String, String), FunctionRole>,
    /// Keyed by the event's name in the file.
    event_ids: IndexMap<String, EventId>,
    /// The events of a hybrid CPU's core types share an entry.
    pub events: IndexMap<String, EventSamples>,
    pub recording: Recording,
}

/// Returns `true` if `comm` is the name of the kernel's idle task.
pub fn is_idle_comm(comm: &str) -> bool {
    comm.strip_prefix("swapper").is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('/'))
}

impl SampleAggregator {
    pub fn new(requested_event: &str) -> Self {
        Self { requested_event: requested_event.into(), ..Self::default() }
    }

    /// Returns the index of a function. Addresses with no name are one function in each module.
    pub fn intern_function(&mut self, name: &str, module: &str) -> u32 {
        let name = if names::is_unknown(name) { UNKNOWN } else { name };
        let module = module.rsplit('/').next().unwrap_or(module);
        let entry = self.functions.entry((name.into(), module.into()));
        let index = entry.index() as u32;
        entry.or_insert_with(|| {
            if !module.is_empty() && !names::is_kernel(module) {
                FunctionRole::Other
            } else if name.contains("softirq") || name.starts_with("handle_irq") {
                FunctionRole::InterruptHandler
            } else if IDLE_FUNCTIONS.split(' ').any(|idle_name| idle_name == name) {
                FunctionRole::IdleLoop
            } else {
                FunctionRole::Other
            }
        });
        index
    }

    pub fn intern_event(&mut self, name: &str) -> EventId {
        if let Some(&id) = self.event_ids.get(name) {
            return id;
        }
        let parsed = EventName::parse(name);
        let is_merged = !parsed.core_pmu.is_empty() && name != self.requested_event;
        let key = if is_merged { parsed.format_without_pmu() } else { name.into() };
        let entry = self.events.entry(key);
        let event_index = entry.index();
        let pmu_index = entry.or_insert_with(|| EventSamples::new(&parsed)).add_pmu(name);
        *self.event_ids.entry(name.into()).or_insert(EventId { event_index, pmu_index })
    }

    pub fn get_event_mut(&mut self, id: EventId) -> &mut EventSamples {
        &mut self.events[id.event_index]
    }

    /// Adds a sample in `function`. `stack` has the innermost frame first, which is `function` or
    /// a function inlined into it.
    #[inline]
    pub fn add_sample(&mut self, id: EventId, sample: Sample, function: u32, stack: &[u32]) {
        if let Some(time) = sample.time {
            extend_span(&mut self.recording.span, time);
        }
        let get_role = |function: u32| self.functions[function as usize];
        let is_idle = match sample.is_idle_task {
            Some(false) => false,
            Some(true) => {
                stack.iter().all(|&frame| get_role(frame) != FunctionRole::InterruptHandler)
            }
            None => get_role(function) == FunctionRole::IdleLoop,
        };
        let event = &mut self.events[id.event_index];
        if is_idle {
            event.add_idle_sample(sample);
        } else {
            event.add_sample(id.pmu_index, sample, function, stack);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.events.values().all(|event| event.sample_count == 0)
    }

    /// Returns the key of the requested event, or else of the one that best measures time.
    fn select_event(&self) -> Result<String, String> {
        let requested = &self.requested_event;
        let sampled = self.events.iter().filter(|(_, event)| event.sample_count > 0);
        let best = sampled
            .clone()
            .filter(|(name, _)| {
                requested.is_empty()
                    || *name == requested
                    || EventName::parse(name).base.eq_ignore_ascii_case(requested)
            })
            .max_by_key(|(name, event)| {
                (*name == requested, event.is_clock, event.is_cycles, event.sample_count)
            });
        if let Some((name, _)) = best {
            Ok(name.clone())
        } else if !self.is_empty() {
            let names = abridged(sampled.map(|(name, _)| name));
            Err(format!("the profile has no event `{requested}`. Its events are {names}."))
        } else if self.recording.get_lost_count() > 0 {
            Err("perf lost all samples. Record with a lower -F or a larger -m.".into())
        } else if self.events.values().any(|event| event.idle_sample_count > 0) {
            Err("all samples are in the idle task. Record while the workload runs.".into())
        } else {
            Err("the profile has no samples. Record for longer, or at a higher rate.".into())
        }
    }

    /// Returns the event's name in the file, or `key` if it merges the events of several PMUs.
    fn get_display_name<'a>(&'a self, key: &'a str) -> &'a str {
        match self.events[key].list_sampled_names()[..] {
            [name] => name,
            _ => key,
        }
    }

    /// Returns the values that the parameter `event` accepts.
    fn list_event_choices(&self) -> Vec<String> {
        let mut choices = Vec::new();
        for (key, event) in &self.events {
            choices.push(self.get_display_name(key).to_owned());
            let names = event.list_sampled_names();
            if names.len() > 1 {
                choices.extend(names.into_iter().map(String::from));
            }
        }
        choices
    }

    /// Returns the profile of the selected event, and passes caveats about it to `report`.
    pub fn into_profile(
        mut self,
        mut report: impl FnMut(Severity, &str),
    ) -> Result<Profile, String> {
        let key = self.select_event()?;
        self.events.retain(|_, event| event.sample_count > 0);
        let event_choices = self.list_event_choices();
        let event_name = self.get_display_name(&key).to_owned();
        let other_keys = self.events.keys().filter(|other_key| **other_key != key);
        let other_events: Vec<_> = other_keys.map(|key| self.get_display_name(key)).collect();
        if !other_events.is_empty() {
            let names = other_events.join(", ");
            let message =
                format!("{event_name} is shown. The parameter `event` picks another: {names}.");
            report(Severity::Note, &message);
        }
        let event = std::mem::take(&mut self.events[&key]);
        report_omitted_samples(&self.recording, &event, &mut report);

        let create_function = |(name, module)| Function { name, module, ..Function::default() };
        let functions = self.functions.into_keys().map(create_function).collect();
        let mut profile = event.into_profile(functions, &self.recording);
        profile.metadata.event = event_name;
        profile.metadata.event_choices = event_choices;
        Ok(profile)
    }
}

fn report_omitted_samples(
    recording: &Recording,
    event: &EventSamples,
    report: &mut impl FnMut(Severity, &str),
) {
    if event.idle_sample_count > 0 {
        let samples = counted(event.idle_sample_count as usize, "sample");
        report(Severity::Note, &format!("skipped {samples} of the idle task."));
    }
    if recording.get_lost_count() > 0 {
        let message = format!(
            "perf lost {} and kept {}, so CPU times are too low. Record with a lower -F or a larger -m.",
            counted(recording.get_lost_count() as usize, "sample"),
            event.sample_count + event.idle_sample_count
        );
        report(Severity::Warning, &message);
    }
    if recording.throttle_count > 0 {
        let message = format!(
            "the kernel throttled sampling {}, so CPU times are too low. Record with a lower -F.",
            counted(recording.throttle_count as usize, "time")
        );
        report(Severity::Warning, &message);
    }
}
