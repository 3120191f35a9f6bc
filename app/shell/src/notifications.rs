//! Notifications: each appears as a temporary toast, and stays in a list.

use egui::{Align2, Area, Context, Frame, Id, Order, Ui, vec2};
use runlens_views::theme::Palette;
use runlens_views::{icons, widgets};

const TOAST_SECONDS: f64 = 10.0;
const MAX_TOASTS: usize = 3;
const MAX_NOTIFICATIONS: usize = 200;

struct Notification {
    text: String,
    severity: Severity,
    /// The frame time at which the toast disappears, in seconds.
    expiry_time: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Severity {
    Info,
    Warning,
    Error,
}

#[derive(Default)]
pub struct Notifications {
    entries: Vec<Notification>,
    pub is_list_open: bool,
}

impl Notifications {
    pub fn add_error(&mut self, context: &Context, text: impl ToString) {
        self.add(
            text.to_string(),
            Severity::Error,
            context.input(|input| input.time) + TOAST_SECONDS,
        );
    }

    pub fn add_warning(&mut self, context: &Context, text: impl ToString) {
        self.add(
            text.to_string(),
            Severity::Warning,
            context.input(|input| input.time) + TOAST_SECONDS,
        );
    }

    /// Adds an informational message, which `count_problems` excludes.
    pub fn add_info(&mut self, context: &Context, text: String) {
        self.add(text, Severity::Info, context.input(|input| input.time) + TOAST_SECONDS);
    }

    /// Adds an error that is already visible on the page.
    pub fn add_error_without_toast(&mut self, text: String) {
        self.add(text, Severity::Error, 0.0);
    }

    fn add(&mut self, text: String, severity: Severity, expiry_time: f64) {
        self.entries.retain(|notification| notification.text != text);
        self.entries.insert(0, Notification { text, severity, expiry_time });
        self.entries.truncate(MAX_NOTIFICATIONS);
    }

    pub fn count_problems(&self) -> usize {
        self.entries.iter().filter(|notification| notification.severity != Severity::Info).count()
    }

    pub fn ui(&mut self, context: &Context) {
        let mut is_open = self.is_list_open;
        egui::Window::new("Messages")
            .open(&mut is_open)
            .collapsible(false)
            .default_size([520.0, 260.0])
            .vscroll(true)
            .show(context, |ui| {
                if self.entries.is_empty() {
                    ui.weak("Nothing has gone wrong");
                } else if ui.button("Clear").clicked() {
                    self.entries.clear();
                }
                for notification in &self.entries {
                    notification.ui(ui);
                }
            });
        self.is_list_open = is_open;

        let now = context.input(|input| input.time);
        let mut toasts: Vec<_> = self
            .entries
            .iter_mut()
            .filter(|notification| notification.expiry_time > now)
            .take(MAX_TOASTS)
            .collect();
        let Some(next_expiry_time) =
            toasts.iter().map(|notification| notification.expiry_time).reduce(f64::min)
        else {
            return;
        };
        context.request_repaint_after_secs((next_expiry_time - now) as f32);
        let area = Area::new(Id::unique("toasts"))
            .order(Order::Foreground)
            .anchor(Align2::RIGHT_BOTTOM, vec2(-16.0, -16.0));
        area.show(context, |ui| {
            for notification in &mut toasts {
                notification.toast_ui(ui, now);
            }
        });
    }
}

impl Notification {
    fn ui(&self, ui: &mut Ui) {
        let palette = Palette::from_ui(ui);
        let (icon, colour) = match self.severity {
            Severity::Info => (icons::INFO, palette.accent),
            Severity::Warning => (icons::WARNING, palette.warning),
            Severity::Error => (icons::WARNING_CIRCLE, palette.error),
        };
        widgets::note(ui, icon, colour, &self.text);
    }

    fn toast_ui(&mut self, ui: &mut Ui, now: f64) {
        let toast = Frame::popup(ui.style()).inner_margin(10).show(ui, |ui| {
            ui.horizontal_top(|ui| {
                ui.vertical(|ui| {
                    ui.set_width(400.0);
                    self.ui(ui);
                });
                widgets::icon_button(ui, icons::X, "Dismiss").clicked()
            })
        });
        if toast.inner.inner {
            self.expiry_time = 0.0;
        } else if toast.response.contains_pointer() {
            self.expiry_time = self.expiry_time.max(now + 2.0);
        }
    }
}
