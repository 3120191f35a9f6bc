//! The sidebar: the list of runs, and the parameters of the active run.

use crate::commands::{Command, UiCommand};
use crate::menu::{menu_items_ui, run_menu_ui};
use crate::requests::FileDialogRequest;
use crate::runs::{OpenRun, RunId, Runs};
use egui::{
    Align, Align2, Color32, Key, Layout, Popup, Rect, Role, ScrollArea, Sense, TextEdit, Ui,
    UiBuilder, WidgetInfo, vec2,
};
use runlens_base::{Error, Progress};
use runlens_compare::MetricComparisonTable;
use runlens_engine::Engine;
use runlens_plugin_api::Param;
use runlens_plugin_api::figures::counted;
use runlens_views::form::Edit;
use runlens_views::theme::{Palette, ROW_HEIGHT};
use runlens_views::widgets::{heading, icon_button, paint_fitted_text};
use runlens_views::{colours, icons, theme, widgets};

const RUN_ROW_HEIGHT: f32 = 42.0;
const MAX_TOOLTIP_PATHS: usize = 5;

#[derive(Default)]
pub struct Sidebar {
    pending_rename: Option<PendingRename>,
}

struct PendingRename {
    run_id: RunId,
    text: String,
    needs_focus: bool,
}

impl Sidebar {
    pub fn start_rename(&mut self, run: &OpenRun) {
        self.pending_rename =
            Some(PendingRename { run_id: run.id, text: run.name.clone(), needs_focus: true });
    }

    /// `shown_runs` are the runs of the comparison on screen, if there is one.
    pub fn ui(
        &mut self,
        ui: &mut Ui,
        runs: &mut Runs,
        engine: Option<&Engine>,
        shown_runs: Option<&[RunId]>,
        commands: &mut Vec<Command>,
    ) {
        let is_comparing = shown_runs.is_some();
        ui.allocate_ui_with_layout(
            vec2(ui.available_width(), ROW_HEIGHT),
            Layout::right_to_left(Align::Center),
            |ui| {
                Popup::menu(&icon_button(ui, icons::PLUS, "Open another run")).show(|ui| {
                    menu_items_ui(
                        ui,
                        &[
                            UiCommand::OpenDirectory,
                            UiCommand::OpenFiles,
                            UiCommand::OpenByPath,
                            UiCommand::ShowStartPage,
                        ],
                        commands,
                    );
                });
                ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                    heading(ui, if is_comparing { "Runs to compare" } else { "Runs" })
                });
            },
        );
        ui.scope(|ui| {
            ui.spacing_mut().item_spacing.y = 2.0;
            let list = ScrollArea::vertical()
                .id_salt("runs")
                .max_height((ui.available_height() * 0.45).max(2.0 * RUN_ROW_HEIGHT))
                .auto_shrink([false, true]);
            list.show_rows(ui, RUN_ROW_HEIGHT, runs.all.len(), |ui, rows| {
                for index in rows {
                    self.row_ui(ui, runs, index, engine, shown_runs, commands);
                }
            });
        });
        buttons_ui(ui, runs, is_comparing, commands);
        if let Some((run, engine)) = runs.active_mut().zip(engine) {
            // Only a result knows which of the analyses apply to its input.
            let result =
                run.result.as_ref().filter(|result| result.spec.analyses == run.spec.analyses);
            let declared = result.map_or_else(
                || engine.list_run_params(&run.spec).unwrap_or_default(),
                |result| result.declared.clone(),
            );
            params_ui(ui, run, &declared, commands);
        }
    }

    fn row_ui(
        &mut self,
        ui: &mut Ui,
        runs: &mut Runs,
        index: usize,
        engine: Option<&Engine>,
        shown_runs: Option<&[RunId]>,
        commands: &mut Vec<Command>,
    ) {
        let is_comparing = shown_runs.is_some();
        let run = &runs.all[index];
        let palette = Palette::from_ui(ui);
        let id = run.id;
        let is_active = runs.active().is_some_and(|active| active.id == id);
        let (_, rect) = ui.allocate_space(vec2(ui.available_width(), RUN_ROW_HEIGHT));
        let response = ui.interact(rect, ui.scope_id().with(id), Sense::click());
        response
            .widget_info(|| WidgetInfo::labeled(Role::ListItem, true, format!("Run {}", run.name)));
        let is_highlighted = is_active || response.contains_pointer();
        if is_highlighted {
            paint_row_background(ui, rect, is_active && !is_comparing);
        }
        let position = shown_runs.and_then(|ids| ids.iter().position(|&other| other == id));
        paint_badge(ui, rect, run, position);
        if response.double_clicked() {
            self.start_rename(run);
        } else if response.clicked() {
            commands.push(Command::Show(id));
        }
        response.context_menu(|ui| run_menu_ui(ui, run, runs, engine, commands));

        let mut controls = ui.new_child(
            UiBuilder::new()
                .id_salt(id)
                .max_rect(rect.shrink(4.0))
                .layout(Layout::right_to_left(Align::Center)),
        );
        controls.spacing_mut().item_spacing.x = 0.0;
        let mut is_compared = run.is_compared;
        let progress = run.progress();
        if let Some(progress) = &progress {
            paint_row_progress(ui, rect, progress);
            if controls.small_button("Cancel").clicked() {
                commands.push(Command::Revert(id));
            }
        } else if is_comparing {
            let label = format!("Include {}", run.name);
            widgets::checkbox(&mut controls, &mut is_compared, "", &label)
                .on_hover_text("Include in the comparison");
        } else if is_highlighted {
            let label = format!("Menu of {}", run.name);
            Popup::menu(&icon_button(&mut controls, icons::DOTS_THREE, &label))
                .show(|ui| run_menu_ui(ui, run, runs, engine, commands));
        }
        let text_rect = Rect::from_min_max(
            rect.min + vec2(32.0, 4.0),
            egui::pos2(controls.cursor().right() - 2.0, rect.bottom() - 5.0),
        );
        let (name_rect, caption_rect) = text_rect.split_top_bottom_at_fraction(0.53);
        paint_caption(ui, caption_rect, run, progress);
        let run = &mut runs.all[index];
        run.is_compared = is_compared;
        if !self.rename_ui(ui, run, name_rect) {
            widgets::paint_fitted_name(
                ui.painter(),
                name_rect,
                &run.name,
                theme::strong_font(12.5),
                palette.text,
            );
            response.on_hover_ui(|ui| tooltip_ui(ui, run));
        }
    }

    /// Draws the name field, and returns `true`, if `run` is being renamed. An empty name restores
    /// the automatic one.
    fn rename_ui(&mut self, ui: &mut Ui, run: &mut OpenRun, rect: Rect) -> bool {
        let Some(rename) = self.pending_rename.as_mut().filter(|rename| rename.run_id == run.id)
        else {
            return false;
        };
        let PendingRename { text, needs_focus, .. } = rename;
        let mut child =
            ui.new_child(UiBuilder::new().id_salt("rename").max_rect(rect.expand2(vec2(4.0, 1.0))));
        let mut field = TextEdit::singleline(text).desired_width(f32::INFINITY).show(&mut child);
        let response = field.response.response.clone().accessible_name("Name of the run");
        if std::mem::take(needs_focus) {
            widgets::select_all(ui, &mut field);
        } else if !response.has_focus() {
            if text.trim() != run.name && !ui.input(|input| input.key_pressed(Key::Escape)) {
                run.given_name = Some(text.trim().to_owned()).filter(|name| !name.is_empty());
            }
            self.pending_rename = None;
            ui.ctx().request_repaint();
        }
        true
    }
}

fn paint_row_background(ui: &Ui, row_rect: Rect, is_selected: bool) {
    let palette = Palette::from_ui(ui);
    let fill = if is_selected { palette.selected } else { palette.control.gamma_multiply(0.7) };
    ui.painter().rect_filled(row_rect, 6.0, fill);
}

fn paint_row_progress(ui: &Ui, row_rect: Rect, progress: &Progress) {
    let bar_rect = Rect::from_min_max(
        row_rect.left_bottom() + vec2(32.0, -4.0),
        row_rect.right_bottom() - vec2(8.0, 2.0),
    );
    widgets::paint_progress(ui.painter(), bar_rect, progress.fraction, Palette::from_ui(ui));
}

fn paint_caption(ui: &Ui, rect: Rect, run: &OpenRun, progress: Option<Progress>) {
    let (caption, colour) = format_caption(run, progress, Palette::from_ui(ui));
    paint_fitted_text(ui.painter(), rect, Align2::LEFT_CENTER, &caption, theme::SMALL, colour);
}

/// Paints the run's colour and, if it is in the displayed comparison, the letter for `position`.
fn paint_badge(ui: &Ui, row_rect: Rect, run: &OpenRun, position: Option<usize>) {
    let letter = position.map(MetricComparisonTable::format_run_letter).unwrap_or_default();
    let colour = colours::get_series_colour(run.colour, Palette::from_ui(ui));
    widgets::paint_badge(ui.painter(), row_rect.left_center() + vec2(16.0, 0.0), colour, &letter);
}

/// Returns the status line below the name of `run`, and its colour.
fn format_caption(
    run: &OpenRun,
    progress: Option<Progress>,
    palette: &Palette,
) -> (String, Color32) {
    if let Some(Progress { work, fraction }) = progress {
        let suffix = fraction.map_or("…".into(), |fraction| format!(" {:.0}%", 100.0 * fraction));
        return (work + &suffix, palette.faint_text);
    }
    match (&run.failure, &run.result) {
        (Some(Error::Cancelled), _) => ("Cancelled".into(), palette.faint_text),
        (Some(_), _) => (format!("{} Failed", icons::WARNING_CIRCLE), palette.error),
        (None, Some(result)) if result.is_incomplete => {
            (format!("{} Incomplete input", icons::WARNING), palette.warning)
        }
        (None, result) => {
            let caption = result.as_ref().and_then(|result| result.info.caption.clone());
            (caption.unwrap_or(run.spec.plugin.clone()), palette.faint_text)
        }
    }
}

fn tooltip_ui(ui: &mut Ui, run: &OpenRun) {
    ui.label(&run.name);
    if run.spec.sample.is_none() {
        for path in run.spec.paths.iter().take(MAX_TOOLTIP_PATHS) {
            ui.weak(path.display().to_string());
        }
    }
}

fn buttons_ui(ui: &mut Ui, runs: &Runs, is_comparing: bool, commands: &mut Vec<Command>) {
    let mut send_on_click = |response: egui::Response, command| {
        if response.clicked() {
            commands.push(Command::Ui(command));
        }
    };
    ui.horizontal(|ui| {
        ui.spacing_mut().button_padding = vec2(10.0, 5.0);
        send_on_click(
            widgets::button(ui, icons::COPY, UiCommand::Duplicate.label())
                .on_hover_text("A copy of the run, to try other parameters on"),
            UiCommand::Duplicate,
        );
        if is_comparing {
            send_on_click(
                widgets::button(ui, icons::ARROWS_LEFT_RIGHT, UiCommand::Swap.label()),
                UiCommand::Swap,
            );
        } else if runs.all.len() > 1 {
            send_on_click(
                widgets::primary_button(ui, icons::SCALES, UiCommand::Compare.label()),
                UiCommand::Compare,
            );
        } else {
            let disabled = ui.add_enabled_ui(false, |ui| {
                widgets::button(ui, icons::SCALES, UiCommand::Compare.label())
            });
            disabled.inner.on_disabled_hover_text("Open or duplicate a second run first");
        }
    });
    let groups = &runs.likely_repeats;
    // With only two runs, they are probably the two to compare, not repeats.
    if runs.all.len() > 2 && groups.iter().any(|group| group.len() < runs.all.len()) {
        let hint = format!(
            "Make {} of the {} whose names differ only in a number, or that share a folder",
            counted(groups.len(), "run"),
            groups.concat().len()
        );
        send_on_click(
            widgets::button(ui, icons::STACK, UiCommand::GroupRepeats.label()).on_hover_text(hint),
            UiCommand::GroupRepeats,
        );
    }
}

fn params_ui(ui: &mut Ui, run: &mut OpenRun, declared: &[Param], commands: &mut Vec<Command>) {
    if declared.is_empty() {
        return;
    }
    ui.add_space(6.0);
    ui.separator();
    ui.horizontal(|ui| {
        heading(ui, "Parameters of");
        let (rect, _) =
            ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::hover());
        widgets::paint_fitted_name(
            ui.painter(),
            rect.with_min_x(rect.left() - 4.0),
            &run.name,
            theme::strong_font(11.5),
            Palette::from_ui(ui).text,
        );
    });
    ScrollArea::vertical().id_salt(run.id).auto_shrink(false).show(ui, |ui| {
        commands.extend(run.form.ui(ui, declared, &run.spec.params, run.result.as_ref()).map(
            |edit| match edit {
                Edit::PickFile(name) => {
                    Command::OpenFileDialog(FileDialogRequest::Param(run.id, name))
                }
                edit => Command::Edit(run.id, edit),
            },
        ));
    });
}
