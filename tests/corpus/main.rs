//! The right answers of the reference corpus. Needs `../shared/corpus` or `$RUNLENS_CORPUS`.

mod drmemtrace;
mod gem5;
mod pmu;
mod profiles;
mod trace_compass;
