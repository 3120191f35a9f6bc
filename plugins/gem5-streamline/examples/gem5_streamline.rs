//! The plugin as a shared library.

runlens_plugin_api::export_plugin!(runlens_gem5_streamline::Gem5Streamline);
