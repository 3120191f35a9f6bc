//! The panels of the analysis `map`.

use super::mapping::MAPPING;
use super::metrics::STAT_TOTALS;
use super::repair::CONFIG_EXPORT;
use crate::run::selection::DUMPS_PARAM;
use runlens_plugin_api::{Action, Button, Operand, Panel, Place, Tree, View};

pub fn create_panels() -> Vec<Panel> {
    vec![
        Panel::new("charts", "Charts", Place::Main, View::Timeline)
            .when_empty("No dump is complete yet, so there is nothing to chart"),
        create_mapping_panel(),
        Panel::new("summary", "Summary", Place::Side, View::Summary),
        create_browser_panel(),
        create_dumps_panel(),
        Panel::new("config", "Configuration", Place::Below, View::table("config"))
            .when_empty("The run has no config.ini or config.json beside its statistics"),
    ]
}

fn create_mapping_panel() -> Panel {
    let mut panel = Panel::new(MAPPING, "Mapping", Place::Main, View::table(MAPPING));
    panel.buttons = vec![
        create_edit_button(
            "Pick its stat…",
            "fixes",
            Some(read_column("line")),
            Operand::Picked(create_stat_tree()),
        ),
        create_edit_button(
            "Add a formula…",
            "added",
            Some(prompt_for("Formula")),
            prompt_for("Group"),
        ),
        Button {
            label: "Save the config…".into(),
            action: Action::Export { name: CONFIG_EXPORT.into() },
        },
    ];
    panel
}

fn create_browser_panel() -> Panel {
    let mut panel = Panel::new("browser", "Stats", Place::Below, View::Tree(create_stat_tree()));
    panel.buttons = vec![create_edit_button(
        "Add to a chart…",
        "added",
        Some(read_column("name")),
        prompt_for("Group"),
    )];
    panel.on_click =
        Some(Action::Edit { param: "stat".into(), key: None, value: read_column("name") });
    panel
}

fn create_dumps_panel() -> Panel {
    let mut panel = Panel::new("dumps", "Dumps", Place::Below, View::table("dumps"));
    panel.buttons = vec![
        create_edit_button("All dumps", DUMPS_PARAM, None, Operand::Text { text: String::new() }),
        create_edit_button(
            "Select dumps…",
            DUMPS_PARAM,
            None,
            prompt_for("Label, number or range such as 2..5"),
        ),
    ];
    panel.on_click =
        Some(Action::Edit { param: DUMPS_PARAM.into(), key: None, value: read_column("selector") });
    panel
}

fn create_stat_tree() -> Tree {
    Tree::new(STAT_TOTALS, "name")
}

fn create_edit_button(label: &str, param: &str, key: Option<Operand>, value: Operand) -> Button {
    Button { label: label.into(), action: Action::Edit { param: param.into(), key, value } }
}

fn read_column(name: &str) -> Operand {
    Operand::Column { name: name.into() }
}

fn prompt_for(prompt: &str) -> Operand {
    Operand::Typed { prompt: prompt.into() }
}
