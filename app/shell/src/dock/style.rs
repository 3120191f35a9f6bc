//! The dock's style, derived from the theme.

use egui::{Color32, CornerRadius, Margin, Stroke, Ui};
use egui_dock::{Style, TabInteractionStyle};
use runlens_views::theme::Palette;

pub fn create_style(ui: &Ui) -> Style {
    let palette = Palette::from_ui(ui);
    let mut style = Style::from_egui(ui.style());
    style.main_surface_border_stroke = Stroke::NONE;
    style.separator.width = 1.0;
    style.separator.extra = 90.0;
    style.separator.extra_interact_width = 6.0;
    style.separator.color_idle = palette.line;
    style.separator.color_hovered = palette.accent;
    style.separator.color_dragged = palette.accent;
    style.tab_bar.height = 28.0;
    style.tab_bar.corner_radius = CornerRadius::ZERO;
    style.tab_bar.bg_fill = palette.chrome;
    style.tab_bar.hline_color = palette.line;
    style.buttons.close_tab_color = palette.faint_text.gamma_multiply(0.6);
    style.buttons.close_tab_active_color = palette.strong_text;
    style.buttons.close_tab_bg_fill = palette.hover;
    style.overlay.selection_color = palette.accent.gamma_multiply(0.35);

    let tab_style = |bg_fill, outline_color, text_color| TabInteractionStyle {
        outline_color,
        corner_radius: CornerRadius::ZERO,
        bg_fill,
        text_color,
    };
    let active_style = tab_style(palette.panel, palette.line, palette.strong_text);
    let inactive_style = tab_style(Color32::TRANSPARENT, Color32::TRANSPARENT, palette.faint_text);
    let tab = &mut style.tab;
    tab.hovered = tab_style(palette.control, Color32::TRANSPARENT, palette.strong_text);
    tab.inactive_with_kb_focus =
        TabInteractionStyle { outline_color: palette.accent, ..inactive_style.clone() };
    tab.active_with_kb_focus =
        TabInteractionStyle { outline_color: palette.accent, ..active_style.clone() };
    tab.focused_with_kb_focus = tab.active_with_kb_focus.clone();
    tab.active = active_style.clone();
    tab.focused = active_style;
    tab.inactive = inactive_style;
    tab.tab_body.inner_margin = Margin::ZERO;
    tab.tab_body.bg_fill = palette.panel;
    tab.tab_body.stroke = Stroke::NONE;
    tab.tab_body.corner_radius = CornerRadius::ZERO;
    style
}
