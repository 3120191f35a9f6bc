//! Display names shared by tracks, metrics and findings.

pub fn format_core_name(id: u64) -> String {
    format!("Core {id}")
}
