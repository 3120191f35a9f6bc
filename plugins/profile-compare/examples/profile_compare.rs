//! The plugin as a shared library.

runlens_plugin_api::export_plugin!(runlens_profile_compare::ProfileCompare);
