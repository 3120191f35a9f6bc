//! The workbench under egui_kittest, driven by the names of its controls.

use egui::{Key, Modifiers, Rect, vec2};
use egui_kittest::Harness;
use egui_kittest::kittest::{NodeT, Queryable};
use runlens_engine::Config;
use runlens_shell::Workbench;
use runlens_test_support::{Sandbox, wait_until};
use std::path::PathBuf;

pub struct Driver {
    pub harness: Harness<'static, Option<Workbench>>,
}

impl Driver {
    pub fn start(sandbox: &Sandbox, paths: &[PathBuf]) -> Self {
        let config = Config {
            plugin_directories: vec![sandbox.path("plugins")],
            cache_directory: Some(sandbox.path("cache")),
            ..Config::new(sandbox.executable.clone(), runlens_test_support::bundled_plugins())
        };
        let (settings, paths) = (sandbox.path("settings.json"), paths.to_vec());
        // Fonts take effect a frame after they are set, so the first frame draws nothing.
        let frame = move |ui: &mut egui::Ui, workbench: &mut Option<Workbench>| match workbench {
            Some(workbench) => {
                let whole_window = egui::UiBuilder::new().max_rect(ui.ctx().content_rect());
                let mut ui = ui.new_child(whole_window);
                ui.set_clip_rect(ui.ctx().content_rect());
                workbench.handle_close_request(ui.ctx());
                workbench.ui(&mut ui);
            }
            None => {
                *workbench = Some(Workbench::new(
                    ui.ctx(),
                    config.clone(),
                    Some(settings.clone()),
                    paths.clone(),
                ));
            }
        };
        // egui_dock's splitters have no names.
        let builder = Harness::builder()
            .with_size(vec2(1440.0, 900.0))
            .with_accessibility_check(false)
            .with_max_steps(10_000);
        let mut driver = Self { harness: builder.build_ui_state(frame, None) };
        driver.wait_until_idle();
        driver
    }

    /// Runs frames until no job is left and the window asks for no more.
    pub fn wait_until_idle(&mut self) {
        wait_until("the workbench is idle", || {
            self.harness.run_steps(2);
            !self.harness.state().as_ref().unwrap().is_busy()
        });
        self.harness.run();
    }

    /// Returns the label or value of every accessibility node.
    pub fn texts(&self) -> Vec<String> {
        let nodes = self.harness.root().children_recursive().map(|node| node.accesskit_node());
        nodes
            .filter_map(|node| node.label().or(node.value()))
            .map(|text| text.replace('\u{2009}', ""))
            .collect()
    }

    /// Waits for a text that contains a phrase, and returns it.
    #[track_caller]
    pub fn wait_for_text(&mut self, phrase: &str) -> String {
        let find = |driver: &Self| driver.texts().into_iter().find(|text| text.contains(phrase));
        for _ in 0..3000 {
            if let Some(text) = find(self) {
                return text;
            }
            std::thread::sleep(std::time::Duration::from_millis(5));
            self.harness.step();
        }
        panic!("`{phrase}` is not among {:#?}", self.texts());
    }

    /// Returns the rectangle of the first control labelled `name`.
    #[track_caller]
    pub fn rect(&mut self, name: &str) -> Rect {
        self.wait_for_text(name);
        self.harness.get_all_by_label(name).next().unwrap().rect()
    }

    #[track_caller]
    pub fn click(&mut self, name: &str) {
        self.wait_for_text(name);
        self.harness.get_all_by_label(name).next().unwrap().click();
        self.harness.run_steps(3);
    }

    /// Replaces the text of the focused field, and presses Enter.
    pub fn enter(&mut self, text: &str) {
        self.harness.key_press_modifiers(Modifiers::COMMAND, Key::A);
        for character in text.chars() {
            self.harness.event(egui::Event::Text(character.into()));
            self.harness.step();
        }
        self.harness.key_press(Key::Enter);
        self.harness.run_steps(3);
    }
}
