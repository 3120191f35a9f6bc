//! The toolbar above a comparison of suites, which selects the displayed pair.

use crate::comparison::ComparisonOutput;
use egui::{Label, RichText, Ui};
use runlens_compare::ComparedGroup;
use runlens_table::format;
use runlens_views::theme::Palette;
use runlens_views::{colours, theme, widgets};

pub fn pair_bar_ui(
    ui: &mut Ui,
    result: &ComparisonOutput,
    selected_pair: &mut Option<String>,
    no_pairing: &mut bool,
) {
    let suites = &result.suites;
    if !result.can_pair && !suites.has_arbitrary_baseline {
        return;
    }
    let palette = Palette::from_ui(ui);
    let switch_ui = |ui: &mut Ui, _: &mut ()| {
        let mut is_pairing = !*no_pairing;
        if result.can_pair {
            widgets::checkbox(ui, &mut is_pairing, "Pair by name", "Pair by name").on_hover_text(
                "Compare each run with its namesake in the first suite, not with the first run",
            );
        }
        *no_pairing = !is_pairing;
    };
    let summary_ui = |ui: &mut Ui, _: &mut ()| {
        if !suites.is_paired_by_name() {
            let reason =
                if result.can_pair { "Every" } else { "The suites share no run name, so every" };
            ui.weak(format!("{reason} run is compared with the first."));
            return;
        }
        ui.label(RichText::new(suites.format_summary()).font(theme::strong_font(13.0)));
        let selected = &suites.groups[result.find_group(selected_pair.as_deref())];
        let list =
            widgets::create_drop_down("pair", selected.group.name.as_deref().unwrap_or_default());
        let list = list.height(420.0).show_ui(ui, |ui| {
            for group in &suites.groups {
                let is_selected = std::ptr::eq(group, selected);
                if ui.selectable_label(is_selected, format_pair(group, palette)).clicked() {
                    selected_pair.clone_from(&group.group.name);
                }
            }
        });
        list.response.accessible_name("Pair");
        if !suites.unpaired_names.is_empty() {
            let text =
                RichText::new(format!("Unpaired: {}", format::abridged(&suites.unpaired_names)));
            ui.add(Label::new(text.color(palette.warning)).truncate())
                .on_hover_text(suites.unpaired_names.join("\n"));
        }
    };
    widgets::toolbar_ui(ui, &mut (), switch_ui, summary_ui);
}

/// Returns the name of `group` with its verdict, if it has only one.
fn format_pair(group: &ComparedGroup, palette: &Palette) -> RichText {
    let name = group.group.name.as_deref().unwrap_or_default();
    match &group.compared.table.comparisons[..] {
        [comparison] => {
            let tone = comparison.get_leading_verdict().get_direction();
            RichText::new(format!("{name} {}", comparison.headline))
                .color(colours::get_change_colour(tone, palette))
        }
        _ => RichText::new(name),
    }
}
