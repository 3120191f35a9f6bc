//! The commands that menus, buttons and keyboard shortcuts send to the workbench.

use crate::requests::{CloseAction, FileDialogRequest, PluginChange, SaveTarget};
use crate::runs::RunId;
use crate::tab::Tab;
use egui::{Button, Key, KeyboardShortcut, Modifiers, Ui};
use runlens_plugin_api::{Action, Params};
use runlens_views::form::Edit;
use std::path::PathBuf;

const NONE: Modifiers = Modifiers::NONE;
const CTRL: Modifiers = Modifiers::COMMAND;
const CTRL_SHIFT: Modifiers = Modifiers::COMMAND.plus(Modifiers::SHIFT);

macro_rules! ui_commands {
    ($($variant:ident $label:literal $(($modifiers:ident $key:ident))*,)+) => {
        /// A command without arguments. Commands for a run apply to the active run.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum UiCommand {
            $($variant,)+
        }

        impl UiCommand {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn label(self) -> &'static str {
                match self {
                    $(Self::$variant => $label,)+
                }
            }

            fn shortcuts(self) -> &'static [KeyboardShortcut] {
                match self {
                    $(Self::$variant => const { &[$(KeyboardShortcut::new($modifiers, Key::$key)),*] },)+
                }
            }
        }
    };
}

// A key with Shift must come before the same key without it.
ui_commands! {
    Compare "Compare",
    OpenFiles "Open files…" (CTRL_SHIFT O),
    OpenDirectory "Open folder…" (CTRL O),
    OpenByPath "Open by path…" (CTRL L),
    SaveAs "Save the workspace as…" (CTRL_SHIFT S),
    Save "Save the workspace" (CTRL S),
    ExportPanel "Export the panel…" (CTRL E),
    ExportReport "Export the comparison…",
    Redo "Redo" (CTRL_SHIFT Z) (CTRL Y),
    Undo "Undo" (CTRL Z),
    Rename "Rename…" (NONE F2),
    Duplicate "Duplicate" (CTRL D),
    Reload "Reload" (NONE F5),
    Close "Close" (CTRL W),
    CloseAll "Close all runs",
    CreateRunFromRange "Keep the selected range as a run",
    GroupRepeats "Group repeats",
    SplitRun "Take apart",
    Swap "Swap A and B",
    ShowPalette "Commands…" (CTRL K) (CTRL_SHIFT P),
    ShowStartPage "Start page",
    ToggleSidebar "Show or hide the sidebar" (CTRL B),
    ToggleDetails "Show or hide the selection" (NONE Q),
    ToggleTheme "Switch between dark and light",
    ResetLayout "Reset the layout",
    ShowPlugins "Plugins…",
    AddMenuEntry "Add RunLens to the applications menu",
    ShowMessages "Messages",
    ShowHelp "Keys and gestures" (NONE Questionmark),
    Quit "Quit" (CTRL Q),
}

pub enum Command {
    Ui(UiCommand),
    Open(Vec<PathBuf>),
    OpenSample {
        plugin: String,
        name: String,
    },
    OpenFileDialog(FileDialogRequest),
    Save(SaveTarget, PathBuf),
    SaveWorkspace {
        prompts_for_path: bool,
        next_action: Option<CloseAction>,
    },
    /// Saves the workspace over a file that has changed on disk.
    OverwriteWorkspace(PathBuf, Option<CloseAction>),
    CloseWithoutPrompt(CloseAction),
    ExportTab(Tab),
    ConfirmInstall(Vec<PathBuf>),
    ChangePlugins(PluginChange),
    /// Reopens the paths of a run with the plugin that has this id.
    OpenWith(RunId, String),
    /// Replaces a missing path with its new location.
    Locate {
        missing_path: PathBuf,
        new_path: PathBuf,
    },
    /// Reloads each of these runs.
    Reload(Vec<RunId>),
    GroupAsRepeats(RunId, RunId),
    /// Makes a run the active one, and shows it.
    Show(RunId),
    /// Makes a run the active one without changing the page.
    Activate(RunId),
    MakeBaseline(RunId),
    /// Opens the paths of two runs as one.
    Combine(RunId, RunId),
    AddAnalysis(String),
    Edit(RunId, Edit),
    /// Sets parameters of this run only, including shared parameters.
    SetParams(RunId, Params),
    /// Cancels the run's job or discards failed parameters, and restores the spec of its result.
    Revert(RunId),
    CancelDiscovery,
    ShowTab(Tab),
    CloseTab(Tab),
    Plugin(Action),
}

impl UiCommand {
    /// Returns the label to use outside a menu, which names the command's object.
    pub fn title(self) -> &'static str {
        match self {
            Self::Rename => "Rename the run…",
            Self::Duplicate => "Duplicate the run",
            Self::Reload => "Reload the run",
            Self::Close => "Close the run",
            Self::SplitRun => "Take the run apart",
            _ => self.label(),
        }
    }

    pub fn format_shortcut(self, context: &egui::Context) -> Option<String> {
        Some(
            context
                .format_shortcut(self.shortcuts().first()?)
                .replace(Key::Questionmark.name(), "?"),
        )
    }

    /// Draws the menu item. Returns `true` if it was clicked.
    pub fn menu_item_ui(self, ui: &mut Ui) -> bool {
        let shortcut = self.format_shortcut(ui.ctx()).unwrap_or_default();
        ui.add(Button::new(self.label()).shortcut_text(shortcut))
            .accessible_name(self.label())
            .clicked()
    }

    /// Consumes a pressed shortcut and returns its command. Shortcuts that edit text are ignored
    /// while a text field has the focus.
    pub fn consume_shortcut(ui: &Ui) -> Option<Self> {
        let is_typing = ui.ctx().text_edit_focused();
        let conflicts_with_typing =
            [Self::ShowHelp, Self::Close, Self::Undo, Self::Redo, Self::ToggleDetails];
        let mut enabled_commands = Self::ALL
            .iter()
            .copied()
            .filter(|command| !is_typing || !conflicts_with_typing.contains(command));
        enabled_commands.find(|command| {
            command
                .shortcuts()
                .iter()
                .any(|shortcut| ui.input_mut(|input| input.consume_shortcut(shortcut)))
        })
    }
}
