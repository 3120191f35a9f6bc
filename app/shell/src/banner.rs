//! A full-width message with buttons, above a page.

use egui::{Align, Frame, Layout, Margin, Ui};
use runlens_views::theme::Palette;
use runlens_views::{icons, widgets};

#[derive(Clone, Copy, PartialEq)]
pub enum BannerKind {
    Info,
    Error,
}

/// Draws a banner with one button. Returns `true` if the button was clicked.
pub fn banner_ui(ui: &mut Ui, kind: BannerKind, text: &str, button: &str) -> bool {
    banner_with_buttons_ui(ui, kind, text, &[button]).is_some()
}

/// Returns the index of the clicked button. `buttons` are laid out from right to left.
pub fn banner_with_buttons_ui(
    ui: &mut Ui,
    kind: BannerKind,
    text: &str,
    buttons: &[&str],
) -> Option<usize> {
    let palette = Palette::from_ui(ui);
    let (icon, colour) = if kind == BannerKind::Error {
        (icons::WARNING_CIRCLE, palette.error)
    } else {
        (icons::INFO, palette.accent)
    };
    let response = Frame::new()
        .fill(palette.panel.lerp_to_gamma(colour, 0.14))
        .inner_margin(Margin::symmetric(12, 8))
        .show(ui, |ui| {
            ui.with_layout(Layout::right_to_left(Align::Min), |ui| {
                let clicked =
                    (0..buttons.len()).filter(|&index| ui.button(buttons[index]).clicked()).max();
                ui.with_layout(Layout::top_down(Align::Min), |ui| {
                    ui.add_space(3.0);
                    widgets::note(ui, icon, colour, text);
                });
                clicked
            })
        });
    ui.add_space(-ui.spacing().item_spacing.y);
    response.inner.inner
}
