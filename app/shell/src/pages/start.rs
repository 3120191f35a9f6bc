//! The start page: recent paths, earlier sessions and samples.

use crate::commands::{Command, UiCommand};
use crate::sessions::EarlierSession;
use egui::{
    Align2, CursorIcon, Label, Rect, Response, RichText, Role, Sense, Ui, WidgetInfo, vec2,
};
use runlens_engine::Engine;
use runlens_views::theme::Palette;
use runlens_views::widgets::{heading, paint_fitted_text};
use runlens_views::{icons, theme, widgets};
use std::path::PathBuf;

const CONTENT_WIDTH: f32 = 940.0;
const MAX_RECENT_CARDS: usize = 4;
/// Number of sessions shown until the list is expanded.
const COLLAPSED_SESSION_COUNT: usize = 2;

pub fn start_page_ui(
    ui: &mut Ui,
    engine: Option<&Engine>,
    recent: &[PathBuf],
    sessions: &[EarlierSession],
    commands: &mut Vec<Command>,
) {
    let left_margin = (ui.available_width() - CONTENT_WIDTH).max(0.0) / 2.0;
    let top_margin = ((ui.available_height() - 680.0) / 2.5).max(16.0);
    widgets::page(ui, |ui| {
        ui.add_space(top_margin);
        ui.horizontal(|ui| {
            ui.add_space(left_margin - theme::PADDING);
            ui.vertical(|ui| {
                ui.set_max_width(CONTENT_WIDTH.min(ui.available_width()));
                welcome_ui(ui, engine, commands);
                sessions_ui(ui, sessions, commands);
                recent_ui(ui, &recent[..recent.len().min(MAX_RECENT_CARDS)], commands);
                samples_ui(ui, engine, commands);
            });
        });
    });
}

fn welcome_ui(ui: &mut Ui, engine: Option<&Engine>, commands: &mut Vec<Command>) {
    ui.label(
        RichText::new("RunLens")
            .font(theme::strong_font(30.0))
            .color(Palette::from_ui(ui).strong_text),
    );
    ui.label(RichText::new("See why one run differs from another").size(15.0).weak());
    ui.add_space(18.0);
    ui.horizontal(|ui| {
        ui.spacing_mut().button_padding = vec2(14.0, 7.0);
        if widgets::primary_button(ui, icons::FOLDER_OPEN, UiCommand::OpenDirectory.label())
            .clicked()
        {
            commands.push(Command::Ui(UiCommand::OpenDirectory));
        }
        if widgets::button(ui, icons::FILE, UiCommand::OpenFiles.label()).clicked() {
            commands.push(Command::Ui(UiCommand::OpenFiles));
        }
    });
    let formats: Vec<_> = engine
        .iter()
        .flat_map(|engine| engine.plugins())
        .flat_map(|plugin| plugin.manifest.formats.clone())
        .collect();
    let formats_text = if formats.is_empty() {
        String::new()
    } else {
        format!(" RunLens reads {}.", formats.join("; "))
    };
    ui.add(
        Label::new(RichText::new(format!("Or drop them on this window.{formats_text}")).weak())
            .wrap(),
    );
}

fn samples_ui(ui: &mut Ui, engine: Option<&Engine>, commands: &mut Vec<Command>) {
    let plugins = engine.iter().flat_map(|engine| engine.plugins());
    let samples = plugins.flat_map(|plugin| {
        plugin.manifest.samples.iter().map(move |sample| (&plugin.manifest, sample))
    });
    section_ui(ui, "Try a sample", &Vec::from_iter(samples), |ui, (manifest, sample)| {
        let origin = if sample.generated { "generated" } else { "recorded" };
        let tag = format!("{} · {origin}", manifest.name);
        if card_ui(ui, icons::FLASK, &sample.title, &sample.description, &tag)
            .on_hover_text(&sample.description)
            .clicked()
        {
            commands.push(Command::OpenSample {
                plugin: manifest.id.clone(),
                name: sample.name.clone(),
            });
        }
    });
}

fn sessions_ui(ui: &mut Ui, sessions: &[EarlierSession], commands: &mut Vec<Command>) {
    let expanded_id = egui::Id::unique("sessions expanded");
    let is_expanded = ui.data(|data| data.get_temp(expanded_id)).unwrap_or(false);
    let collapsed = &sessions[..sessions.len().min(COLLAPSED_SESSION_COUNT)];
    section_ui(
        ui,
        "Earlier sessions",
        if is_expanded { sessions } else { collapsed },
        |ui, session| {
            let details = session.format_details();
            let response =
                card_ui(ui, icons::ARROW_COUNTER_CLOCKWISE, &session.run_names, &details, "");
            if response.on_hover_text("Replaces what is open").clicked() {
                commands.push(Command::Open(vec![session.path.clone()]));
            }
        },
    );
    if sessions.len() > collapsed.len() {
        let label = match is_expanded {
            true => "Show fewer sessions".into(),
            false => format!("Show all {} sessions", sessions.len()),
        };
        if ui.link(label).clicked() {
            ui.data_mut(|data| data.insert_temp(expanded_id, !is_expanded));
        }
    }
}

fn recent_ui(ui: &mut Ui, recent: &[PathBuf], commands: &mut Vec<Command>) {
    section_ui(ui, "Recent", recent, |ui, path| {
        let name = path.file_name().unwrap_or_default().display().to_string();
        let directory = path.parent().unwrap_or(path).display().to_string();
        if card_ui(ui, icons::CLOCK_COUNTER_CLOCKWISE, &name, &directory, "").clicked() {
            commands.push(Command::Open(vec![path.clone()]));
        }
    });
}

/// Draws a heading and one card per element of `items`, in two columns.
fn section_ui<T>(ui: &mut Ui, title: &str, items: &[T], mut item_ui: impl FnMut(&mut Ui, &T)) {
    if !items.is_empty() {
        ui.add_space(18.0);
        heading(ui, title);
        ui.columns(2, |columns| {
            for (index, item) in items.iter().enumerate() {
                item_ui(&mut columns[index % 2], item);
            }
        });
    }
}

fn card_ui(ui: &mut Ui, icon: &str, title: &str, detail: &str, tag: &str) -> Response {
    let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), 52.0), Sense::click());
    response.widget_info(|| WidgetInfo::labeled(Role::Button, true, title));
    let (painter, palette) = (ui.painter(), Palette::from_ui(ui));
    painter.rect_filled(
        rect,
        6.0,
        if response.hovered() || response.has_focus() { palette.control } else { palette.raised },
    );
    painter.text(
        rect.left_center() + vec2(26.0, 0.0),
        Align2::CENTER_CENTER,
        icon,
        egui::FontId::proportional(20.0),
        palette.accent,
    );
    let text = Rect::from_min_max(rect.min + vec2(52.0, 8.0), rect.max - vec2(14.0, 8.0));
    let (title_rect, detail_rect) = text.split_top_bottom_at_fraction(0.5);
    let tag_rect = paint_fitted_text(
        painter,
        title_rect,
        Align2::RIGHT_CENTER,
        tag,
        theme::SMALL,
        palette.faint_text,
    );
    paint_fitted_text(
        painter,
        title_rect.with_max_x(tag_rect.left() - 8.0),
        Align2::LEFT_CENTER,
        title,
        theme::strong_font(13.0),
        palette.strong_text,
    );
    paint_fitted_text(
        painter,
        detail_rect,
        Align2::LEFT_CENTER,
        detail,
        theme::BODY,
        palette.faint_text,
    );
    response.on_hover_cursor(CursorIcon::PointingHand)
}
