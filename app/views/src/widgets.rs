//! Small widgets that several views share.

use crate::picture::is_exporting;
use crate::theme::{Palette, ROW_HEIGHT};
use crate::{colours, icons, theme};
use egui::text::{LayoutJob, TextWrapping};
use egui::{
    Align, Align2, Button, Color32, FontId, Frame, Label, Layout, Margin, Painter, Rect, Response,
    RichText, Sense, TextEdit, Ui, vec2,
};
use runlens_plugin_api::{Diagnostic, Severity};
use runlens_table::format;
use std::borrow::Cow;

/// Text is truncated to this length before layout, since no cell can show more.
const MAX_LAYOUT_CHARACTERS: usize = 400;

/// Draws an icon-only button. `name` is its tooltip and its accessible name.
pub fn icon_button(ui: &mut Ui, icon: &str, name: &str) -> Response {
    if is_exporting(ui) {
        return ui.response();
    }
    let response = ui.scope(|ui| {
        ui.spacing_mut().button_padding = vec2(4.0, 2.0);
        ui.add(
            Button::new(RichText::new(icon).size(14.0))
                .frame_when_inactive(false)
                .min_size(vec2(ROW_HEIGHT, ROW_HEIGHT)),
        )
    });
    response.inner.on_hover_text(name).accessible_name(name)
}

/// Draws a button with an icon and text. Only `text` is its accessible name.
pub fn button(ui: &mut Ui, icon: &str, text: &str) -> Response {
    ui.button((RichText::new(icon).size(14.0), text)).accessible_name(text)
}

/// Draws the accent-coloured button for the primary action of a view.
pub fn primary_button(ui: &mut Ui, icon: &str, text: &str) -> Response {
    let palette = Palette::from_ui(ui);
    let on_accent = |text: &str| RichText::new(text).color(palette.on_accent);
    ui.add(Button::new((on_accent(icon).size(14.0), on_accent(text))).fill(palette.accent))
        .accessible_name(text)
}

pub fn heading(ui: &mut Ui, text: &str) -> Response {
    ui.label(
        RichText::new(text).font(theme::strong_font(11.5)).color(Palette::from_ui(ui).faint_text),
    )
}

/// Draws a toolbar: first the `right` controls, then the `left` controls in the remaining width.
pub fn toolbar_ui<S>(
    ui: &mut Ui,
    state: &mut S,
    right: impl FnOnce(&mut Ui, &mut S),
    left: impl FnOnce(&mut Ui, &mut S),
) {
    Frame::new().inner_margin(Margin::symmetric(8, 5)).show(ui, |ui| {
        ui.allocate_ui_with_layout(
            vec2(ui.available_width(), ROW_HEIGHT),
            Layout::right_to_left(Align::Center),
            |ui| {
                ui.set_min_height(ROW_HEIGHT);
                ui.spacing_mut().item_spacing.x = 4.0;
                right(ui, state);
                // Clip overflowing controls so that they never widen the panel.
                let remaining_rect = ui.available_rect_before_wrap();
                let mut child = ui.new_child(
                    egui::UiBuilder::new()
                        .max_rect(remaining_rect)
                        .layout(Layout::left_to_right(Align::Center)),
                );
                child.shrink_clip_rect(remaining_rect.expand2(vec2(0.0, 4.0)));
                child.spacing_mut().item_spacing.x = 8.0;
                left(&mut child, state);
            },
        );
    });
    ui.add_space(-ui.spacing().item_spacing.y);
}

/// Draws a filter field with a clear button.
pub fn filter_field_ui(ui: &mut Ui, text: &mut String, hint: &'static str) -> Response {
    if is_exporting(ui) {
        return ui.response();
    }
    let search_icon = RichText::new(icons::MAGNIFYING_GLASS).color(Palette::from_ui(ui).faint_text);
    let field = TextEdit::singleline(text)
        .hint_text(hint)
        .prefix(search_icon)
        .desired_width(150.0)
        .margin(Margin::symmetric(6, 3));
    let response = ui.add(field).accessible_name(hint);
    if !text.is_empty()
        && icon_button(
            ui,
            icons::X,
            if hint == "Search the timeline" { "Clear the search" } else { "Clear the filter" },
        )
        .clicked()
    {
        text.clear();
    }
    response
}

/// Draws the centred placeholder message of an empty view.
pub fn empty_state_ui(ui: &mut Ui, icon: &str, text: &str) {
    let colour = Palette::from_ui(ui).faint_text;
    ui.add_space((ui.available_height() / 2.0 - 40.0).max(4.0));
    Frame::new().inner_margin(Margin::symmetric(24, 0)).show(ui, |ui| {
        ui.vertical_centered(|ui| {
            ui.label(RichText::new(icon).size(24.0).color(colour));
            ui.add(Label::new(RichText::new(text).color(colour)).wrap());
        });
    });
}

/// Draws `content` in a padded vertical scroll area.
pub fn page(ui: &mut Ui, content: impl FnOnce(&mut Ui)) {
    egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        Frame::new().inner_margin(theme::PADDING).show(ui, content);
    });
}

/// Draws `name` on the left and `value` on the right.
pub fn property_ui(ui: &mut Ui, name: &str, value: &str) -> Response {
    let palette = Palette::from_ui(ui);
    // Limit the width so that the value stays close to its name.
    let size = vec2(ui.available_width().min(480.0), 15.0);
    let (rect, response) = ui.allocate_exact_size(size, Sense::hover());
    let painter = ui.painter();
    let available_rect = Rect::from_min_max(rect.lerp_inside([0.25, 0.0]), rect.max);
    let text_rect = paint_fitted_text(
        painter,
        available_rect,
        Align2::RIGHT_CENTER,
        value,
        theme::BODY,
        palette.text,
    );
    paint_fitted_text(
        painter,
        rect.with_max_x(text_rect.left() - 8.0),
        Align2::LEFT_CENTER,
        name,
        theme::BODY,
        palette.faint_text,
    );
    response.widget_info(|| {
        egui::WidgetInfo::labeled(egui::Role::Label, true, format!("{name}: {value}"))
    });
    response
}

/// Returns `text`, with its middle replaced by an ellipsis if it is very long.
pub fn abridge_text(text: &str) -> Cow<'_, str> {
    let head = text.floor_char_boundary(2 * MAX_LAYOUT_CHARACTERS);
    let tail = text.len().saturating_sub(MAX_LAYOUT_CHARACTERS);
    if head >= tail {
        text.into()
    } else {
        format!("{} … {}", &text[..head], &text[text.ceil_char_boundary(tail)..]).into()
    }
}

/// Draws an icon beside wrapping, selectable text.
pub fn note(ui: &mut Ui, icon: &str, colour: Color32, text: &str) {
    ui.horizontal_top(|ui| {
        ui.label(RichText::new(icon).size(14.0).color(colour));
        ui.add(Label::new(abridge_text(text)).wrap().selectable(true));
    });
}

/// Draws a finding, as a link if `has_evidence`. Returns `true` if the link was clicked.
pub fn finding_ui(ui: &mut Ui, tag: Option<RichText>, text: &str, has_evidence: bool) -> bool {
    let colour =
        if has_evidence { Palette::from_ui(ui).accent } else { Palette::from_ui(ui).faint_text };
    let row = ui.horizontal_top(|ui| {
        ui.label(
            RichText::new(if has_evidence { icons::ARROW_RIGHT } else { icons::INFO })
                .size(14.0)
                .color(colour),
        );
        ui.vertical(|ui| {
            ui.spacing_mut().item_spacing.y = 1.0;
            if let Some(tag) = tag {
                ui.add(Label::new(tag).truncate());
            }
            ui.add(
                Label::new(abridge_text(text))
                    .wrap()
                    .selectable(!has_evidence)
                    .sense(if has_evidence { Sense::click() } else { Sense::hover() }),
            )
        })
    });
    has_evidence
        && row
            .inner
            .inner
            .on_hover_cursor(egui::CursorIcon::PointingHand)
            .on_hover_text("Show the evidence")
            .clicked()
}

pub fn diagnostic_ui(ui: &mut Ui, diagnostic: &Diagnostic) {
    let text = diagnostic.to_string();
    let text = if diagnostic.file.is_some() { text } else { format::capitalised(&text) };
    diagnostic_text_ui(ui, diagnostic.severity, &text);
}

/// Draws `text` beside the icon of `severity`.
pub fn diagnostic_text_ui(ui: &mut Ui, severity: Severity, text: &str) {
    let palette = Palette::from_ui(ui);
    let (icon, colour) = match severity {
        Severity::Note => (icons::INFO, palette.faint_text),
        Severity::Warning => (icons::WARNING, palette.warning),
        Severity::Incomplete => (icons::WARNING_CIRCLE, palette.error),
    };
    note(ui, icon, colour, text);
}

/// Paints a run's colour as a dot, or as a lettered square if `letter` is not empty.
pub fn paint_badge(painter: &Painter, centre: egui::Pos2, colour: Color32, letter: &str) {
    if letter.is_empty() {
        painter.circle_filled(centre, 4.5, colour);
    } else {
        painter.rect_filled(Rect::from_center_size(centre, vec2(16.0, 16.0)), 4.0, colour);
        painter.text(
            centre,
            Align2::CENTER_CENTER,
            letter,
            theme::strong_font(10.5),
            colours::get_text_colour(colour),
        );
    }
}

pub fn badge_ui(ui: &mut Ui, colour: Color32, letter: &str) {
    let (rect, _) = ui.allocate_exact_size(vec2(16.0, 16.0), Sense::hover());
    paint_badge(ui.painter(), rect.center(), colour, letter);
}

/// Paints one line of text, truncated with an ellipsis to fit `rect`. Returns its bounds.
pub fn paint_fitted_text(
    painter: &Painter,
    rect: Rect,
    align: Align2,
    text: &str,
    font: FontId,
    colour: Color32,
) -> Rect {
    let text = &text[..text.floor_char_boundary(MAX_LAYOUT_CHARACTERS)];
    let mut job = LayoutJob::simple_singleline(text.into(), font, colour);
    job.wrap = TextWrapping::truncate_at_width(rect.width().max(0.0).round());
    let galley = painter.layout_job(job);
    let text_rect = align.align_size_within_rect(galley.size(), rect);
    painter.galley(text_rect.min, galley, colour);
    text_rect
}

/// Like left-aligned [`fitted_text`], but elides the middle, since names often differ at the end.
pub fn paint_fitted_name(
    painter: &Painter,
    rect: Rect,
    name: &str,
    font: FontId,
    colour: Color32,
) -> Rect {
    let width = painter
        .layout_no_wrap(name.chars().take(MAX_LAYOUT_CHARACTERS).collect(), font.clone(), colour)
        .size()
        .x;
    if width <= rect.width() || name.is_empty() {
        return paint_fitted_text(painter, rect, Align2::LEFT_CENTER, name, font, colour);
    }
    let max_characters =
        (name.chars().take(MAX_LAYOUT_CHARACTERS).count() as f32 * rect.width() / width) as usize;
    let head_length = max_characters.saturating_sub(3) * 2 / 5;
    let tail_length = max_characters.saturating_sub(3) * 3 / 5;
    let tail_start =
        name.char_indices().rev().take(tail_length).last().map_or(name.len(), |(offset, _)| offset);
    let text = String::from_iter(
        name.chars().take(head_length).chain(['…']).chain(name[tail_start..].chars()),
    );
    paint_fitted_text(painter, rect, Align2::LEFT_CENTER, &text, font, colour)
}

/// Draws a checkbox with an outline visible on any background. `name` is its accessible name.
pub fn checkbox(ui: &mut Ui, is_on: &mut bool, text: &str, name: &str) -> Response {
    let checkbox = ui.scope(|ui| {
        let outline = egui::Stroke::new(1.0, Palette::from_ui(ui).faint_text.gamma_multiply(0.6));
        let widgets = &mut ui.visuals_mut().widgets;
        for visuals in [&mut widgets.inactive, &mut widgets.hovered, &mut widgets.active] {
            visuals.bg_stroke = outline;
            visuals.corner_radius = 3.into();
        }
        ui.checkbox(is_on, text)
    });
    checkbox.inner.accessible_name(name)
}

/// Creates a combo box that uses the caret of the icon font.
pub fn create_drop_down(id: &str, selected: &str) -> egui::ComboBox<'static> {
    egui::ComboBox::from_id_salt(id)
        .selected_text(selected)
        .icon(|ui, rect, _, _| paint_caret(ui.painter(), rect, true, Palette::from_ui(ui)))
}

pub fn paint_caret(painter: &Painter, rect: Rect, is_open: bool, palette: &Palette) {
    let caret = if is_open { icons::CARET_DOWN } else { icons::CARET_RIGHT };
    painter.text(rect.center(), Align2::CENTER_CENTER, caret, theme::SMALL, palette.faint_text);
}

/// Focuses a text field with all its text selected, so that typing replaces it.
pub fn select_all(ui: &Ui, field: &mut egui::text_edit::TextEditOutput) {
    field.response.request_focus();
    field.state.cursor.set_char_range(Some(egui::text::CCursorRange::select_all(&field.galley)));
    field.state.clone().store(ui.ctx(), field.response.id);
}

/// Paints a progress bar. Without `fraction` it is a static line, which needs no repaints.
pub fn paint_progress(painter: &Painter, rect: Rect, fraction: Option<f32>, palette: &Palette) {
    painter.rect_filled(rect, 1.0, palette.accent.gamma_multiply(0.35));
    painter.rect_filled(
        rect.with_max_x(rect.left() + rect.width() * fraction.unwrap_or(0.0)),
        1.0,
        palette.accent,
    );
}
