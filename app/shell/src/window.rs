//! The native window around the workbench.

use crate::Workbench;
use runlens_base::{Error, Result, logging};
use runlens_engine::{Config, desktop};
use std::io::IsTerminal;
use std::path::PathBuf;

/// Opens the paths in a window, and returns once it is closed.
pub fn open_window(config: Config, paths: Vec<PathBuf>) -> Result<()> {
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        tracing::error!(
            version = env!("CARGO_PKG_VERSION"),
            "{panic}\n{}",
            std::backtrace::Backtrace::force_capture()
        );
        default_hook(panic);
    }));
    let to_panic_error = |_| {
        Err(Error::Failed(
            "RunLens stopped because of an internal error. The session is restored at the next start.".into(),
        ))
    };
    std::panic::catch_unwind(|| run_event_loop(config, paths))
        .unwrap_or_else(to_panic_error)
        .map_err(|error| {
            tracing::error!(version = env!("CARGO_PKG_VERSION"), "{error}");
            let mut text = error.to_string();
            let log_path = logging::get_log_path();
            if tracing::enabled!(tracing::Level::ERROR) && log_path.exists() {
                text += &format!("\nThis is logged in {}.", log_path.display());
            }
            let has_display = cfg!(not(target_os = "linux"))
                || ["DISPLAY", "WAYLAND_DISPLAY"]
                    .iter()
                    .any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
            if has_display && !std::io::stderr().is_terminal() {
                rfd::MessageDialog::new()
                    .set_level(rfd::MessageLevel::Error)
                    .set_title("RunLens")
                    .set_description(&text)
                    .show();
            }
            Error::Failed(text)
        })
}

fn run_event_loop(config: Config, paths: Vec<PathBuf>) -> Result<()> {
    let viewport = egui::ViewportBuilder::default()
        .with_app_id("runlens")
        .with_inner_size([1440.0, 900.0])
        .with_min_inner_size([800.0, 500.0])
        .with_icon(eframe::icon_data::from_png_bytes(desktop::ICON).unwrap_or_default());
    let options = eframe::NativeOptions {
        viewport,
        renderer: eframe::Renderer::Glow,
        event_loop_builder: Some(Box::new(prefer_x11)),
        ..Default::default()
    };
    let settings_path = runlens_base::directories::get_platform_directories()
        .map(|directories| directories.config_dir().join("settings.json"));
    let create_app = |creation: &eframe::CreationContext| {
        Ok(Box::new(Workbench::new(&creation.egui_ctx, config, settings_path, paths))
            as Box<dyn eframe::App>)
    };
    eframe::run_native("RunLens", options, Box::new(create_app)).map_err(|error| {
        // winit prefixes the cause with its source location.
        let error = error.to_string();
        let cause = error.rsplit_once(": ").map_or(&*error, |(_, cause)| cause).trim_end_matches('.');
        Error::Failed(format!("cannot open a window ({cause}).\nWith no display, use the subcommands: see `runlens --help`."))
    })
}

/// winit delivers dropped files under X11, XWayland included, and not under Wayland itself.
fn prefer_x11(_builder: &mut winit::event_loop::EventLoopBuilder<eframe::UserEvent>) {
    #[cfg(target_os = "linux")]
    if std::env::var_os("DISPLAY").is_some_and(|display| !display.is_empty()) {
        winit::platform::x11::EventLoopBuilderExtX11::with_x11(_builder);
    }
}

impl eframe::App for Workbench {
    fn logic(&mut self, context: &egui::Context, _: &mut eframe::Frame) {
        self.handle_close_request(context);
    }

    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        Workbench::ui(self, ui);
    }

    fn on_exit(&mut self, _: Option<&eframe::glow::Context>) {
        self.close().unwrap_or_else(|error| eprintln!("error: {error}"));
    }
}
