//! The form for the parameters that a run's plugins declare.

use crate::picker::picker_ui;
use crate::task::{ArcByAddress, AsyncMemo};
use crate::theme::{Palette, ROW_HEIGHT};
use crate::widgets::icon_button;
use crate::{icons, theme, widgets};
use egui::{Align, CollapsingHeader, Key, Label, Layout, Margin, RichText, TextEdit, Ui, vec2};
use runlens_plugin_api::{Param, ParamKind, Params};
use runlens_run::{Run, params};
use runlens_table::{Table, TableSource, format, plot};
use serde_json::Value;
use std::collections::HashMap;
use std::sync::Arc;

const FIELD_WIDTH: f32 = 104.0;
/// An integer parameter whose range is at most this large gets increment and decrement buttons.
const MAX_STEPPER_RANGE: i64 = 10_000;

pub enum Edit {
    Set(String, Value),
    /// Adds entries to a map parameter.
    Add(String, Value),
    /// Restores the default value.
    Reset(String),
    /// Opens a file dialog for the parameter.
    PickFile(String),
}

/// Input that is being typed, or that failed validation.
struct PendingInput {
    name: String,
    text: String,
    error: Option<String>,
}

#[derive(Default)]
pub struct FormView {
    pending_input: Option<PendingInput>,
    /// Map from parameter name to choices, for parameters with `choices_from`.
    choices: HashMap<String, Choices>,
}

type Choices = AsyncMemo<(ArcByAddress<Table>, String), Vec<String>>;

impl FormView {
    /// Draws the form. `overrides` holds the user-set values, and `run` is the latest result.
    pub fn ui(
        &mut self,
        ui: &mut Ui,
        declared: &[Param],
        overrides: &Params,
        run: Option<&Arc<Run>>,
    ) -> Option<Edit> {
        let unused = run.map_or(&[][..], |run| &run.info.unused_params);
        self.update_choices(ui, declared, run);
        let mut sections: Vec<&str> = vec![""];
        for param in declared {
            if !sections.contains(&param.section.as_str()) {
                sections.push(&param.section);
            }
        }
        let mut edit = None;
        for section in sections {
            let section_params = || declared.iter().filter(|param| param.section == section);
            let mut rows_ui = |ui: &mut Ui| {
                for param in section_params() {
                    let value = overrides
                        .0
                        .get(&param.name)
                        .unwrap_or(params::default(param, declared, overrides));
                    let is_set = overrides.0.contains_key(&param.name);
                    let is_applicable = !unused.contains(&param.name);
                    edit = self.row_ui(ui, param, value, is_set, is_applicable).or(edit.take());
                }
            };
            let title = match section_params()
                .filter(|param| overrides.0.contains_key(&param.name))
                .count()
            {
                0 => section.into(),
                override_count => format!("{section} ({override_count} set)"),
            };
            if section.is_empty() {
                rows_ui(ui);
            } else {
                CollapsingHeader::new(RichText::new(title).weak())
                    .id_salt(section)
                    .icon(|ui, openness, icon| {
                        widgets::paint_caret(
                            ui.painter(),
                            icon.rect,
                            openness > 0.5,
                            Palette::from_ui(ui),
                        )
                    })
                    .show_unindented(ui, rows_ui);
            }
        }
        edit
    }

    fn update_choices(&mut self, ui: &Ui, declared: &[Param], run: Option<&Arc<Run>>) {
        for param in declared {
            let Some(source) = &param.choices_from else { continue };
            let Some(table) = run.and_then(|run| run.get_table(&source.table)) else { continue };
            let choices = self.choices.entry(param.name.clone()).or_default();
            let key = (ArcByAddress(table.clone()), source.column.clone());
            choices.update(ui.ctx(), key, table.rows(), |(table, column), _| {
                plot::list_distinct_values(&*table.0, column)
            });
        }
    }

    fn row_ui(
        &mut self,
        ui: &mut Ui,
        param: &Param,
        value: &Value,
        is_set: bool,
        is_applicable: bool,
    ) -> Option<Edit> {
        let palette = Palette::from_ui(ui);
        let row = ui.allocate_ui_with_layout(
            vec2(ui.available_width(), ROW_HEIGHT),
            Layout::right_to_left(Align::Center),
            |ui| {
                ui.spacing_mut().item_spacing.x = 2.0;
                let mut edit = ui
                    .push_id(&param.name, |ui| {
                        ui.add_enabled_ui(is_applicable, |ui| self.control_ui(ui, param, value))
                            .inner
                    })
                    .inner;
                if is_set
                    && icon_button(
                        ui,
                        icons::ARROW_COUNTER_CLOCKWISE,
                        &format!("Reset {}", param.label),
                    )
                    .clicked()
                {
                    self.pending_input = None;
                    edit = Some(Edit::Reset(param.name.clone()));
                }
                ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                    let colour = if !is_applicable {
                        palette.faint_text
                    } else if is_set {
                        palette.strong_text
                    } else {
                        palette.text
                    };
                    let label = Label::new(RichText::new(&param.label).color(colour))
                        .truncate()
                        .show_tooltip_when_elided(false);
                    ui.add(label).on_hover_ui(|ui| {
                        ui.label(RichText::new(&param.label).font(theme::strong_font(12.5)));
                        ui.label(if is_applicable {
                            &param.help
                        } else {
                            "It has no effect on this run."
                        });
                        ui.weak(format!("--set {}={}", param.name, params::format_value(value)));
                    });
                });
                edit
            },
        );
        if let Some(error) = self
            .pending_input
            .as_ref()
            .filter(|pending| pending.name == param.name)
            .and_then(|pending| pending.error.as_ref())
        {
            ui.label(RichText::new(error).font(theme::SMALL).color(palette.error));
        }
        row.inner
    }

    /// Draws the editor of `param` in a right-to-left layout.
    fn control_ui(&mut self, ui: &mut Ui, param: &Param, value: &Value) -> Option<Edit> {
        let column_values =
            self.choices.get(&param.name).and_then(|choices| choices.value()?.as_ref().ok());
        let new_value = match &param.kind {
            ParamKind::Text if column_values.is_some() => {
                let current = value.as_str().filter(|text| !text.is_empty()).unwrap_or("Automatic");
                let choices = column_values.into_iter().flatten().map(String::as_str);
                picker_ui(ui, &param.label, current, FIELD_WIDTH, choices).map(Value::from)
            }
            ParamKind::Bool => {
                let mut is_on = *value == true;
                widgets::checkbox(ui, &mut is_on, "", &param.label).changed().then(|| is_on.into())
            }
            ParamKind::Choice { choices } => {
                let current = choices
                    .iter()
                    .find(|choice| *value == choice.value)
                    .map_or("", |choice| &choice.label);
                let list = widgets::create_drop_down("choice", current).width(FIELD_WIDTH).show_ui(
                    ui,
                    |ui| {
                        let mut clicked_value = None;
                        for choice in choices {
                            if ui.selectable_label(*value == choice.value, &choice.label).clicked()
                            {
                                clicked_value = Some(Value::from(choice.value.as_str()));
                            }
                        }
                        clicked_value
                    },
                );
                list.response.accessible_name(&param.label);
                list.inner.flatten()
            }
            ParamKind::Map => map_entries_ui(ui, param, value),
            ParamKind::File => return file_button_ui(ui, param, value),
            &ParamKind::Int { min, max } if max.saturating_sub(min) <= MAX_STEPPER_RANGE => {
                self.stepper_ui(ui, param, value, min, max)
            }
            ParamKind::Int { .. } | ParamKind::Real { .. } | ParamKind::Text => {
                self.field_ui(ui, param, value, FIELD_WIDTH)
            }
        };
        self.pending_input.take_if(|pending| new_value.is_some() && pending.name == param.name);
        new_value
            .filter(|new_value| new_value != value)
            .map(|new_value| Edit::Set(param.name.clone(), new_value))
    }

    /// Draws an integer field between a decrement and an increment button.
    fn stepper_ui(
        &mut self,
        ui: &mut Ui,
        param: &Param,
        value: &Value,
        min: i64,
        max: i64,
    ) -> Option<Value> {
        let step_button = |ui: &mut Ui, symbol: &str, verb: &str, delta: i64| {
            let next = value
                .as_i64()
                .or(min.checked_sub(1))
                .and_then(|current| current.checked_add(delta))
                .filter(|next| (min..=max).contains(next));
            let button = ui.add_enabled(
                next.is_some(),
                egui::Button::new(symbol).min_size(vec2(24.0, ROW_HEIGHT)),
            );
            let button = button.accessible_name(format!("{verb} {}", param.label));
            if button.clicked() { next.map(Value::from) } else { None }
        };
        let incremented = step_button(ui, "+", "Raise", 1);
        let typed = self.field_ui(ui, param, value, FIELD_WIDTH - 52.0);
        let decremented = step_button(ui, "−", "Lower", -1);
        decremented.or(incremented).or(typed)
    }

    /// Draws a text field. Returns the parsed value on Enter, or when the field loses focus.
    fn field_ui(&mut self, ui: &mut Ui, param: &Param, value: &Value, width: f32) -> Option<Value> {
        let formatted_value = if value.is_number() {
            format::grouped(&params::format_value(value))
        } else {
            params::format_value(value)
        };
        let pending = self.pending_input.as_ref().filter(|pending| pending.name == param.name);
        let was_edited = pending.is_some();
        let mut text = pending.map_or(formatted_value, |pending| pending.text.clone());
        let field = TextEdit::singleline(&mut text)
            .suffix(RichText::new(&param.unit).weak())
            .desired_width(width);
        let mut output = field.margin(Margin::symmetric(6, 3)).show(ui);
        let response = output.response.response.clone().accessible_name(&param.label);
        // Typing replaces the value, as in a spreadsheet.
        if response.gained_focus() {
            widgets::select_all(ui, &mut output);
        }
        if response.changed() {
            self.pending_input =
                Some(PendingInput { name: param.name.clone(), text: text.clone(), error: None });
        }
        if !response.lost_focus() || !(was_edited || response.changed()) {
            return None;
        } else if ui.input(|input| input.key_pressed(Key::Escape)) {
            self.pending_input = None;
            return None;
        }
        let parsed = params::parse(param, &text).ok();
        let error =
            parsed.is_none().then(|| format!("Enter {}", params::describe_expected_value(param)));
        self.pending_input = Some(PendingInput { name: param.name.clone(), text, error });
        parsed
    }
}

/// Draws a list for removing map entries. Returns the remaining entries while the list is open.
fn map_entries_ui(ui: &mut Ui, param: &Param, value: &Value) -> Option<Value> {
    let entries = value.as_object().cloned().unwrap_or_default();
    let list = widgets::create_drop_down("entries", &entries.len().to_string())
        .width(FIELD_WIDTH)
        .show_ui(ui, |ui| {
            ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Extend);
            if entries.is_empty() {
                ui.weak("None yet");
            }
            let mut remaining_entries = entries.clone();
            remaining_entries.retain(|key, value| {
                !ui.button(format!("Remove {key} → {}", params::format_value(value))).clicked()
            });
            Value::Object(remaining_entries)
        });
    list.response.accessible_name(&param.label);
    list.inner
}

fn file_button_ui(ui: &mut Ui, param: &Param, value: &Value) -> Option<Edit> {
    let name = value.as_str().and_then(|path| std::path::Path::new(path).file_name()?.to_str());
    let button = ui.add_sized(
        [FIELD_WIDTH, ROW_HEIGHT],
        egui::Button::new(name.unwrap_or("Choose…")).truncate(),
    );
    button.accessible_name(&param.label).clicked().then(|| Edit::PickFile(param.name.clone()))
}
